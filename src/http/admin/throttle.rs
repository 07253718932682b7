//! Counts wrong tokens by address.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv6Addr};

use crate::model::time::{MINUTE, Millis};

const ATTEMPTS: u32 = 10;
const WINDOW: Millis = MINUTE;
/// Any further addresses share one count.
const MAX_ADDRESSES: usize = 1024;

/// When each address's window ends, and its wrong tokens in it.
#[derive(Default)]
pub struct Throttle(BTreeMap<IpAddr, (Millis, u32)>);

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
        self.0.retain(|_, (until, _)| *until > now);
        let &(until, wrong) = self.0.get(&self.key(address))?;
        (wrong >= ATTEMPTS).then_some(until - now)
    }

    /// Returns whether this was the last attempt that the address had.
    pub fn count(&mut self, address: IpAddr, now: Millis) -> bool {
        let (_, wrong) = self.0.entry(self.key(address)).or_insert((now + WINDOW, 0));
        *wrong += 1;
        *wrong == ATTEMPTS
    }
}
