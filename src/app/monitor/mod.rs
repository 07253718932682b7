//! Finds the problems that no stage meets by itself, and keeps them in the one list.

mod assumptions;
mod measurements;
mod names;
mod outages;

use std::sync::Arc;

use anyhow::Result;

use crate::hub::Hub;
use crate::model::time::{Millis, SECOND};
use crate::stage::{Next, Stage};

/// Some checks first let a failure last a few seconds. Together, a problem is listed within 20 s.
const CHECK_EVERY: Millis = 5 * SECOND;
/// For the checks that read much of the database.
const SLOW_CHECKS_EVERY: Millis = 15 * SECOND;

pub struct Monitor {
    hub: Arc<Hub>,
    due: Millis,
    slow_due: Millis,
    traffic: assumptions::TrafficReader,
    names: names::NameChecker,
    measurements: measurements::MeasurementChecker,
}

impl Monitor {
    pub fn new(hub: Arc<Hub>) -> Self {
        let (traffic, names, measurements) = Default::default();
        Self { hub, due: 0, slow_due: 0, traffic, names, measurements }
    }
}

impl Stage for Monitor {
    fn step(&mut self) -> Result<Next> {
        let (hub, now) = (&*self.hub, self.hub.clock.now());
        if now >= self.due {
            self.due = now + CHECK_EVERY;
            outages::check(hub)?;
            self.traffic.check(hub)?;
            self.names.check(hub)?;
        }
        if now >= self.slow_due {
            self.slow_due = now + SLOW_CHECKS_EVERY;
            self.measurements.check(hub)?;
        }
        Ok(Next::At(self.due.min(self.slow_due)))
    }
}
