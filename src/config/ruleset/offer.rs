//! An offer: a stock of codes, one for each customer.

use serde::{Deserialize, Serialize};

use crate::config::values::{Moment, Positive, Zone, is_within};
use crate::model::time::Millis;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Offer {
    pub url: Option<String>,
    pub stock: Option<u32>,
    pub starts: Option<Moment>,
    pub ends: Option<Moment>,
    pub valid_for_s: Option<Positive>,
    /// Said once the stock is gone. Without it the next case applies.
    pub sold_out: Option<String>,
}

impl Offer {
    /// When its codes expire, unless each has a life of its own.
    pub fn codes_end(&self, zone: &Zone) -> Option<Millis> {
        self.ends.map(|ends| ends.as_end(zone))
    }

    pub fn is_open(&self, wall: Millis, zone: &Zone) -> bool {
        is_within(self.starts, self.ends, wall, zone)
    }
}
