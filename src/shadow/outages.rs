//! Lists the read endpoints that keep failing as problems.
//!
//! After a failure the endpoint is probed until it answers. That tells one bad record from an
//! outage, and finds the outage over even if the work that met it has been given up.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::hub::Hub;
use crate::model::time::{Millis, SECOND};
use crate::problems::{Code, Problem};
use crate::wecom::errcode::{CallError, Pause};

const LISTED_AFTER: Millis = 10 * SECOND;
const PROBE_EVERY: Millis = 5 * SECOND;
const PROBE_EVERY_ONCE_LISTED: Millis = 15 * SECOND;

/// One call that reads from WeCom.
pub trait Read: Clone + PartialEq {
    fn endpoint(&self) -> &'static str;

    /// Reads with one name fail together. It says more than the endpoint where two secrets call it.
    fn name(&self) -> &'static str {
        self.endpoint()
    }
}

struct Outage<R> {
    first_failed: R,
    since: Millis,
    probe_at: Millis,
    listed: Option<Problem>,
}

pub struct Outages<R> {
    code: Code,
    by_name: Mutex<BTreeMap<&'static str, Outage<R>>>,
}

impl<R: Read> Outages<R> {
    pub fn new(code: Code) -> Self {
        Self { code, by_name: Mutex::default() }
    }

    /// Returns whether this ended a listed problem.
    pub fn succeeded(&self, hub: &Hub, read: &R) -> bool {
        let mut by_name = self.by_name.lock();
        let was_listed = by_name.remove(read.name()).is_some_and(|outage| outage.listed.is_some());
        if was_listed {
            self.publish(hub, &by_name);
        }
        was_listed
    }

    /// For a call that began at `began`.
    pub fn failed(&self, hub: &Hub, read: &R, began: Millis, error: &CallError) {
        if matches!(error, CallError::Wait { why: Pause::Pace, .. }) {
            return;
        }
        let mut by_name = self.by_name.lock();
        let outage = by_name.entry(read.name()).or_insert_with(|| Outage {
            first_failed: read.clone(),
            since: began,
            probe_at: began + PROBE_EVERY,
            listed: None,
        });
        if *read != outage.first_failed && self.list_if_lasting(hub, outage, error) {
            self.publish(hub, &by_name);
        }
    }

    pub fn next_probe(&self) -> Millis {
        self.by_name.lock().values().map(|outage| outage.probe_at).min().unwrap_or(Millis::MAX)
    }

    /// The read that began an outage whose probe is due. The caller passes the outcome to `probed`.
    pub fn take_due_probe(&self, now: Millis) -> Option<R> {
        let mut by_name = self.by_name.lock();
        let outage = by_name.values_mut().min_by_key(|outage| outage.probe_at)?;
        if outage.probe_at > now {
            return None;
        }
        let pause = if outage.listed.is_some() { PROBE_EVERY_ONCE_LISTED } else { PROBE_EVERY };
        outage.probe_at = now + pause;
        Some(outage.first_failed.clone())
    }

    /// Returns whether this ended a listed problem.
    pub fn probed(&self, hub: &Hub, read: &R, outcome: Result<(), CallError>) -> bool {
        let Err(error) = outcome else { return self.succeeded(hub, read) };
        let mut by_name = self.by_name.lock();
        let Some(outage) = by_name.get_mut(read.name()) else { return false };
        if let CallError::Wait { until, why: Pause::Pace } = error {
            outage.probe_at = outage.probe_at.min(until);
        } else if self.list_if_lasting(hub, outage, &error) {
            self.publish(hub, &by_name);
        }
        false
    }

    fn list_if_lasting(&self, hub: &Hub, outage: &mut Outage<R>, error: &CallError) -> bool {
        if hub.clock.now() - outage.since < LISTED_AFTER {
            return false;
        }
        let remedy = match error.errcode() {
            Some(_) => {
                "follow the error's advice, or look its code up in WeCom's 全局错误码; `wecom-edge sync` then reads whatever was missed"
            }
            None => {
                "check wecom.api_base, wecom.proxy, DNS and the firewall; `wecom-edge sync` then reads whatever was missed"
            }
        };
        let read = &outage.first_failed;
        let message = format!("{} keeps failing: {error}", read.name());
        outage.listed = Some(Problem::new(self.code, read.endpoint(), message, remedy));
        true
    }

    fn publish(&self, hub: &Hub, by_name: &BTreeMap<&'static str, Outage<R>>) {
        let listed = by_name.values().filter_map(|outage| outage.listed.clone());
        hub.problems.replace(self.code, listed.collect());
    }
}

pub fn report_loop(hub: &Hub, endpoint: &str) {
    hub.problems.report(Problem::new(
        Code::ListingLoops,
        endpoint,
        format!("the cursors of {endpoint} go round in a circle, so its listing was given up"),
        "it is tried again by itself, or now by `wecom-edge sync`; if it lasts, check that nothing behind wecom.api_base or wecom.proxy caches replies, and tell WeCom's support",
    ));
}
