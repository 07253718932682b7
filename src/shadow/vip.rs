//! Maintains the `vip_level` column, which exists for people who query the database. The bot never
//! reads it: it works the level out for each message, from attributes as well as tags.

use std::sync::Arc;

use anyhow::Result;

use crate::hub::Hub;
use crate::index::TagLibrary;
use crate::model::condition::{Facts, VipLevel};
use crate::model::ids::{TagId, fingerprint};
use crate::model::join::{Join, Relation};
use crate::model::records::{Attributes, Contact};
use crate::stage::{Next, Stage};
use crate::store::customers;
use crate::store::settings::{self, Setting};

const PAGE: usize = 200;

pub fn level_from_tags(levels: &[VipLevel], library: &TagLibrary, tags: &[TagId]) -> u32 {
    if levels.is_empty() {
        return 0;
    }
    let tags = tags.iter().filter_map(|tag| library.held(tag.clone())).collect();
    let join = Join { relation: Relation::Friend, tags, ..Join::default() };
    Facts { join: &join, attributes: &Attributes::new(), levels }.vip_level()
}

/// Rewrites the column when the levels, or the tags that they name, have changed.
pub struct VipLevelUpdater {
    hub: Arc<Hub>,
    /// During a rewrite: the fingerprint that is being applied, and the last row done.
    rewrite: Option<(i64, Option<Contact>)>,
}

impl VipLevelUpdater {
    pub fn new(hub: Arc<Hub>) -> Self {
        Self { hub, rewrite: None }
    }

    /// A fingerprint of everything that the column depends on. It is `None` while tag names are in
    /// doubt. Rows written then may get too low a level, so all are rewritten afterwards.
    fn fingerprint_of_inputs(&self) -> Option<i64> {
        let (config, index) = (self.hub.config(), self.hub.store.index());
        let library = index.library();
        let named = config
            .ruleset
            .vip_levels
            .iter()
            .flat_map(|level| &level.tags)
            .map(|name| library.resolve(name));
        let live: Vec<_> = named.map(|id| id.filter(|id| !library.deleted.contains(id))).collect();
        let hash = fingerprint(&[&format!("{:?}{live:?}", config.ruleset.vip_levels)]) as i64;
        (library.in_doubt.is_empty() || config.ruleset.vip_levels.is_empty()).then_some(hash)
    }
}

impl Stage for VipLevelUpdater {
    fn step(&mut self) -> Result<Next> {
        let store = &self.hub.store;
        let stored: Option<i64> = store.read(|db| settings::get(db, Setting::VipBasis))?;
        let Some(inputs) = self.fingerprint_of_inputs() else {
            self.rewrite = None;
            if stored.is_some() {
                store.write(|tx| settings::remove(tx, Setting::VipBasis))?;
            }
            return Ok(Next::Idle);
        };
        if stored == Some(inputs) && self.rewrite.is_none() {
            return Ok(Next::Idle);
        }
        let after = self
            .rewrite
            .take()
            .filter(|(applying, _)| *applying == inputs)
            .and_then(|(_, last)| last);
        let mut page = store.read(|db| customers::page(db, after.as_ref(), PAGE))?;
        let Some(last) = page.last().map(|row| row.contact.clone()) else {
            store.write(move |tx| settings::put(tx, Setting::VipBasis, inputs))?;
            return Ok(Next::Idle);
        };
        let config = self.hub.config();
        page.retain_mut(|row| {
            let level = level_from_tags(
                &config.ruleset.vip_levels,
                store.index().library(),
                &row.contact.tags,
            );
            let has_changed = row.vip_level != level;
            row.vip_level = level;
            has_changed
        });
        store.write_each(page, |tx, piece| {
            piece.try_for_each(|row| customers::set_vip_level(tx, &row.contact, row.vip_level))
        })?;
        self.rewrite = Some((inputs, Some(last)));
        Ok(Next::Now)
    }
}
