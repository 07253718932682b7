//! Counts wrong tokens for each address, to slow down guessing.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv6Addr};

use crate::model::time::{MINUTE, Millis};

const ATTEMPTS: u32 = 10;
const WINDOW: Millis = MINUTE;
/// Any further addresses share one count.
const MAX_ADDRESSES: usize = 1024;

#[derive(Default)]
pub struct Throttle(BTreeMap<IpAddr, Window>);

struct Window {
    ends_ms: Millis,
    wrong_tokens: u32,
}

impl Throttle {
    fn key(&self, address: IpAddr) -> IpAddr {
        let key = match address {
            // One machine may have a whole /64.
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        };
        let has_room = self.0.len() < MAX_ADDRESSES || self.0.contains_key(&key);
        if has_room { key } else { IpAddr::from([0; 4]) }
    }

    /// How long the address must wait, if it must.
    pub fn wait(&mut self, address: IpAddr, now: Millis) -> Option<Millis> {
        self.0.retain(|_, window| window.ends_ms > now);
        let window = self.0.get(&self.key(address))?;
        (window.wrong_tokens >= ATTEMPTS).then_some(window.ends_ms - now)
    }

    /// Returns whether this was the last attempt that the address had.
    pub fn count_wrong_token(&mut self, address: IpAddr, now: Millis) -> bool {
        let new_window = Window { ends_ms: now + WINDOW, wrong_tokens: 0 };
        let window = self.0.entry(self.key(address)).or_insert(new_window);
        window.wrong_tokens += 1;
        window.wrong_tokens == ATTEMPTS
    }
}
