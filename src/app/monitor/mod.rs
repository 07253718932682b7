//! Finds the problems that no stage meets by itself, and keeps them in the one list.

mod assumptions;
mod names;
mod outages;
mod vitals;

use std::sync::Arc;

use anyhow::Result;

use crate::hub::Hub;
use crate::model::time::{Millis, SECOND};
use crate::stage::{Next, Stage};

/// With the patience of each check on top, a problem is listed within 20 s.
const LOOK_EVERY: Millis = 5 * SECOND;
/// For the checks that read much of the database.
const LOOK_DEEPLY_EVERY: Millis = 15 * SECOND;

pub struct Monitor {
    hub: Arc<Hub>,
    due: Millis,
    deep_due: Millis,
    traffic: assumptions::TrafficReader,
    names: names::NameChecker,
    vitals: vitals::VitalsChecker,
}

impl Monitor {
    pub fn new(hub: Arc<Hub>) -> Self {
        let (traffic, names, vitals) = Default::default();
        Self { hub, due: 0, deep_due: 0, traffic, names, vitals }
    }
}

impl Stage for Monitor {
    fn step(&mut self) -> Result<Next> {
        let (hub, now) = (&*self.hub, self.hub.clock.now());
        if now >= self.due {
            self.due = now + LOOK_EVERY;
            outages::check(hub)?;
            self.traffic.check(hub)?;
            self.names.check(hub)?;
        }
        if now >= self.deep_due {
            self.deep_due = now + LOOK_DEEPLY_EVERY;
            self.vitals.check(hub)?;
        }
        Ok(Next::At(self.due.min(self.deep_due)))
    }
}
