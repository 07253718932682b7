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
/// The shop, likewise.
pub const SHOP: &str = "shop";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// HTTP 200 with this `errcode`, and no effect. The bridge and the shop answer 500 instead.
    Errcode(i64),
    /// This HTTP status with a body that is not JSON, and no effect.
    Status(u16),
    /// Really waits, then goes on. If the caller hangs up meanwhile, the call has no effect.
    StallBefore(Millis),
    /// Has its effect, then really waits before answering.
    StallAfter(Millis),
    EffectThen500,
    /// A timeout without the wait: a manual clock moves on, and the connection closes unanswered.
    Silence {
        lasts: Millis,
        has_effect: bool,
    },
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

    /// A share between 0 and 1.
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
#[must_use = "dropping a gate opens it"]
pub struct Gate {
    latch: Latch,
    _closed: watch::Sender<()>,
}

#[derive(Clone)]
pub(super) struct Latch {
    arrivals: Arc<(Mutex<usize>, Condvar)>,
    closed: watch::Receiver<()>,
}

impl Gate {
    /// Whether `replies` are being held, waiting up to ten real seconds for them.
    pub fn wait_for(&self, replies: usize) -> bool {
        let (count, changed) = &*self.latch.arrivals;
        let mut count = count.lock();
        changed.wait_while_for(&mut count, |count| *count < replies, Duration::from_secs(10));
        *count >= replies
    }

    pub fn release(self) {}
}

impl Latch {
    pub async fn pass(mut self) {
        *self.arrivals.0.lock() += 1;
        self.arrivals.1.notify_all();
        // Nothing is ever sent: this returns when the gate is dropped.
        let _ = self.closed.changed().await;
    }
}

enum Action {
    Fail(Fault),
    Hold(Latch),
}

#[derive(Default)]
pub(super) struct Faults(Vec<(String, Action, When)>);

/// What is to befall one call. Stalls add up; of two refusals the earlier set wins.
#[derive(Default)]
pub(super) struct Fate {
    pub stall_before: Millis,
    pub refusal: Option<Fault>,
    pub stall_after: Millis,
    pub latches: Vec<Latch>,
    pub lose_reply: bool,
    pub silence: Option<Millis>,
}

impl Faults {
    pub fn draw(&mut self, endpoint: &str) -> Fate {
        let mut fate = Fate::default();
        for (target, action, when) in &mut self.0 {
            if (target != EVERYTHING && target != endpoint) || !when.hits() {
                continue;
            }
            match action {
                Action::Hold(latch) => fate.latches.push(latch.clone()),
                Action::Fail(Fault::StallBefore(time)) => fate.stall_before += *time,
                Action::Fail(Fault::StallAfter(time)) => fate.stall_after += *time,
                Action::Fail(Fault::EffectThen500) => fate.lose_reply = true,
                &mut Action::Fail(silence @ Fault::Silence { lasts, has_effect }) => {
                    fate.silence = Some(lasts);
                    fate.refusal = fate.refusal.or((!has_effect).then_some(silence));
                }
                Action::Fail(refusal) => fate.refusal = fate.refusal.or(Some(*refusal)),
            }
        }
        fate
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

    /// Computes the chosen replies at once, and holds them until the gate is released.
    pub fn hold(&self, target: &str, when: When) -> Gate {
        let (sender, closed) = watch::channel(());
        let latch = Latch { arrivals: Arc::default(), closed };
        self.add_fault(target, Action::Hold(latch.clone()), when);
        Gate { latch, _closed: sender }
    }

    pub fn clear_faults(&self) {
        self.state().faults.0.clear();
    }

    fn add_fault(&self, target: &str, action: Action, when: When) {
        super::endpoints::assert_known(target);
        self.state().faults.0.push((target.to_owned(), action, when));
    }
}
