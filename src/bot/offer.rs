//! Gives the sender their code of an offer.

use anyhow::Result;
use minijinja::context;

use crate::bot::template::{self, Markup};
use crate::bot::turn::Turn;
use crate::model::time::SECOND;
use crate::store::{Tx, offers};

pub struct OfferCode {
    pub code: String,
    pub link: String,
}

pub enum Claimed<'a> {
    Code(OfferCode),
    /// With the text that says so.
    SoldOut(&'a str),
    /// The next case applies.
    Unavailable,
}

impl<'a> Turn<'a, '_> {
    pub fn claim(&mut self, name: &str) -> Result<Claimed<'a>> {
        let (config, sender, wall) = (self.config, &self.message.sender, self.tx.wall);
        let Some(offer) = config.ruleset.offers.get(name) else { return Ok(Claimed::Unavailable) };
        // A sender known only by nickname could claim a new code under each name.
        if !self.message.has_official_sender()
            || !offer.is_open(wall, &config.timezone)
            || offers::has_dead_code(self.tx, name, sender)?
        {
            return Ok(Claimed::Unavailable);
        }
        let own_end = offer.valid_for_s.map(|length| wall + length.times(SECOND));
        let expires = own_end.or(offer.codes_end(&config.timezone));
        let claim = |tx: &mut Tx| offers::claim(tx, name, sender, offer.stock, expires);
        let code = if config.dry_run { self.tx.rehearse(claim)? } else { claim(self.tx)? };
        let Some(mut code) = code else {
            return Ok(offer.sold_out.as_deref().map_or(Claimed::Unavailable, Claimed::SoldOut));
        };
        // Whoever tries a message out must not see the customer's real code.
        if self.seq.is_none() {
            code = "CODE".into();
        }
        let url = offer.url.as_deref().unwrap_or_default();
        let link = template::render(url, context!(code => code.as_str()), Markup::None)?;
        Ok(Claimed::Code(OfferCode { code, link }))
    }
}
