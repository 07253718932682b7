//! Reports a problem for each WeCom endpoint whose reads keep failing.
//!
//! After a failure we probe the endpoint until it answers. The probes show whether one record or
//! the whole endpoint is at fault. They also notice the end of an outage after the work that first
//! failed has been given up.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::hub::Hub;
use crate::model::time::{Millis, SECOND};
use crate::problems::{Code, Problem};
use crate::wecom::errcode::{CallError, Pause};

/// An outage becomes a problem once it has lasted this long.
const LISTED_AFTER: Millis = 10 * SECOND;
const PROBE_EVERY: Millis = 5 * SECOND;
const PROBE_EVERY_ONCE_LISTED: Millis = 15 * SECOND;

/// One call that reads from WeCom.
pub trait Read: Clone + PartialEq {
    fn endpoint(&self) -> &'static str;

    /// Outages are tracked by this name. It differs from the endpoint when the endpoint can be
    /// called with two secrets, since only one of them may be failing.
    fn name(&self) -> &'static str {
        self.endpoint()
    }
}

struct Outage<R> {
    first_failed: R,
    since: Millis,
    probe_at: Millis,
    /// Set once the outage has lasted long enough to be reported.
    listed: Option<Problem>,
}

/// The outages in progress, which are reported under `code`.
pub struct Outages<R> {
    code: Code,
    by_name: Mutex<BTreeMap<&'static str, Outage<R>>>,
}

impl<R: Read> Outages<R> {
    pub fn new(code: Code) -> Self {
        Self { code, by_name: Mutex::default() }
    }

    /// Ends the read's outage, if there is one. Returns whether that removed a problem.
    pub fn succeeded(&self, hub: &Hub, read: &R) -> bool {
        let mut by_name = self.by_name.lock();
        let was_listed = by_name.remove(read.name()).is_some_and(|outage| outage.listed.is_some());
        if was_listed {
            self.publish(hub, &by_name);
        }
        was_listed
    }

    /// Records a failed call that began at `began`.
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
        // If only the same read fails again, one record may be at fault, so the probes decide.
        if *read != outage.first_failed && self.list_if_lasting(hub, outage, error) {
            self.publish(hub, &by_name);
        }
    }

    pub fn next_probe(&self) -> Millis {
        self.by_name.lock().values().map(|outage| outage.probe_at).min().unwrap_or(Millis::MAX)
    }

    /// If a probe is due, returns the read that started that outage. The caller makes the probe and
    /// passes the result to [`Self::probed`].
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

    /// Records the result of a probe. Returns whether that removed a problem.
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

    /// Gives the outage a problem if it has lasted long enough, and returns whether it did.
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

/// Reports that a paged listing never reaches its last page.
pub fn report_loop(hub: &Hub, endpoint: &str) {
    hub.problems.report(Problem::new(
        Code::ListingLoops,
        endpoint,
        format!("the cursors of {endpoint} go round in a circle, so its listing was given up"),
        "it is tried again by itself, or now by `wecom-edge sync`; if it lasts, check that nothing behind wecom.api_base or wecom.proxy caches replies, and tell WeCom's support",
    ));
}
