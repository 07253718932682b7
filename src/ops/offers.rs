//! Listing offers and redeeming their codes.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Rejection, RejectionKind};
use crate::config::ruleset::Offer;
use crate::hub::Hub;
use crate::model::time::Millis;
use crate::store::offers::{self, Claim, Redemption};

#[derive(Debug, Serialize, JsonSchema)]
pub struct OfferView {
    pub name: String,
    pub stock: Option<u32>,
    pub claimed: u32,
    pub redeemed: u32,
    pub open: bool,
    pub starts_ms: Option<Millis>,
    pub ends_ms: Option<Millis>,
}

pub fn list(hub: &Hub) -> Result<Vec<OfferView>> {
    let config = hub.config();
    hub.store.read(|db| {
        let view = |(name, offer): (&String, &Offer)| {
            let (claimed, redeemed) = offers::tally(db, name)?;
            Ok(OfferView {
                name: name.clone(),
                stock: offer.stock,
                starts_ms: offer.starts.map(|starts| starts.as_start(&config.timezone)),
                ends_ms: offer.ends.map(|ends| ends.as_end(&config.timezone)),
                claimed,
                redeemed,
                open: offer.is_open(hub.clock.wall(), &config.timezone),
            })
        };
        config.ruleset.offers.iter().map(view).collect()
    })
}

pub fn redeem(hub: &Hub, code: String) -> Result<Claim> {
    let rejection = match hub.store.write(move |tx| offers::redeem(tx, &code))? {
        Redemption::Done(claim) => return Ok(claim),
        Redemption::Already => {
            Rejection::conflict("already_redeemed", "this code has been redeemed")
        }
        Redemption::Expired => {
            Rejection::new(RejectionKind::Expired, "expired", "this code has expired")
        }
        Redemption::Unknown => Rejection::not_found("code"),
        Redemption::Paused => Rejection::unavailable(
            "offers_paused",
            "offers are paused; DELETE /v1/pauses/offers lifts that",
        ),
    };
    Err(rejection.into())
}
