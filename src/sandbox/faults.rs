//! Failures that a test switches on.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tokio::sync::watch;

use super::Sandbox;
use crate::model::time::Millis;

/// As a fault's target: every endpoint, the bridge and the shop.
pub const EVERYTHING: &str = "*";
/// The bridge's send URL, as a fault's target and in call counts.
pub const BRIDGE: &str = "bridge";
/// The company's own system, as a fault's target and in call counts.
pub const SHOP: &str = "shop";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// HTTP 200 with this `errcode`, and no effect. The bridge and the shop answer 500 instead.
    Errcode(i64),
    /// This HTTP status with a body that is not JSON, and no effect.
    Status(u16),
    /// Waits in real time, then handles the call. If the caller hangs up meanwhile, the call has no effect.
    StallBefore(Millis),
    /// Handles the call, then waits in real time before answering.
    StallAfter(Millis),
    /// Handles the call, but answers HTTP 500.
    EffectThen500,
    /// A timeout without the wait: a manual clock moves on, and the connection closes unanswered.
    Silence { lasts: Millis, has_effect: bool },
}

/// Which of the target's calls a fault hits.
#[derive(Debug, Clone)]
pub struct When {
    skip: u64,
    remaining: u64,
    share: Option<(f64, fastrand::Rng)>,
}

impl When {
    pub fn always() -> Self {
        Self::next(u64::MAX)
    }

    pub fn next(calls: u64) -> Self {
        Self { skip: 0, remaining: calls, share: None }
    }

    /// Hits each call with this probability, between 0 and 1.
    pub fn share(share: f64, seed: u64) -> Self {
        Self { share: Some((share, fastrand::Rng::with_seed(seed))), ..Self::always() }
    }

    /// Lets this many calls pass first.
    pub fn after(self, calls: u64) -> Self {
        Self { skip: calls, ..self }
    }

    fn hits(&mut self) -> bool {
        if self.skip > 0 {
            self.skip -= 1;
            return false;
        }
        let hit =
            self.remaining > 0 && self.share.as_mut().is_none_or(|(share, rng)| rng.f64() < *share);
        self.remaining -= u64::from(hit);
        hit
    }
}

/// Holds replies that are already computed, until it is released or dropped.
#[must_use = "dropping this releases the replies"]
pub struct HeldReplies {
    hold: Hold,
    _closed: watch::Sender<()>,
}

/// The server's side of a [`HeldReplies`]: a reply waits here until it is released.
#[derive(Clone)]
pub(super) struct Hold {
    arrivals: Arc<(Mutex<usize>, Condvar)>,
    closed: watch::Receiver<()>,
}

impl HeldReplies {
    /// Waits up to ten real seconds until this many replies are held, and says whether they are.
    pub fn wait_for(&self, replies: usize) -> bool {
        let (count, changed) = &*self.hold.arrivals;
        let mut count = count.lock();
        changed.wait_while_for(&mut count, |count| *count < replies, Duration::from_secs(10));
        *count >= replies
    }

    pub fn release(self) {}
}

impl Hold {
    pub async fn wait_for_release(mut self) {
        *self.arrivals.0.lock() += 1;
        self.arrivals.1.notify_all();
        // Nothing is ever sent: this returns when the sender is dropped.
        let _ = self.closed.changed().await;
    }
}

enum Action {
    Fail(Fault),
    Hold(Hold),
}

#[derive(Default)]
pub(super) struct Faults(Vec<(String, Action, When)>);

/// The faults that hit one call. Stalls add up. Of two refusals, the one that was added first wins.
#[derive(Default)]
pub(super) struct CallFaults {
    pub stall_before: Millis,
    pub refusal: Option<Fault>,
    pub stall_after: Millis,
    pub holds: Vec<Hold>,
    pub lose_reply: bool,
    pub silence: Option<Millis>,
}

impl Faults {
    pub fn for_next_call(&mut self, endpoint: &str) -> CallFaults {
        let mut faults = CallFaults::default();
        for (target, action, when) in &mut self.0 {
            if (target != EVERYTHING && target != endpoint) || !when.hits() {
                continue;
            }
            match action {
                Action::Hold(hold) => faults.holds.push(hold.clone()),
                Action::Fail(Fault::StallBefore(time)) => faults.stall_before += *time,
                Action::Fail(Fault::StallAfter(time)) => faults.stall_after += *time,
                Action::Fail(Fault::EffectThen500) => faults.lose_reply = true,
                &mut Action::Fail(silence @ Fault::Silence { lasts, has_effect }) => {
                    faults.silence = Some(lasts);
                    faults.refusal = faults.refusal.or((!has_effect).then_some(silence));
                }
                Action::Fail(refusal) => faults.refusal = faults.refusal.or(Some(*refusal)),
            }
        }
        faults
    }
}

impl Sandbox {
    /// Adds a fault for an endpoint, [`BRIDGE`], [`SHOP`] or [`EVERYTHING`].
    pub fn fail(&self, target: &str, fault: Fault, when: When) {
        self.add_fault(target, Action::Fail(fault), when);
    }

    /// Makes every call to the target take this long.
    pub fn delay(&self, target: &str, time: Millis) {
        self.fail(target, Fault::StallBefore(time), When::always());
    }

    /// Computes the chosen replies at once, and holds them until the result is released or dropped.
    pub fn hold(&self, target: &str, when: When) -> HeldReplies {
        let (sender, closed) = watch::channel(());
        let hold = Hold { arrivals: Arc::default(), closed };
        self.add_fault(target, Action::Hold(hold.clone()), when);
        HeldReplies { hold, _closed: sender }
    }

    pub fn clear_faults(&self) {
        self.state().faults.0.clear();
    }

    fn add_fault(&self, target: &str, action: Action, when: When) {
        super::endpoints::assert_known(target);
        self.state().faults.0.push((target.to_owned(), action, when));
    }
}
