//! Turns dirty marks into snapshots, a batch at a time.

use std::sync::Arc;

use anyhow::Result;

use super::GraphCache;
use crate::config::org::TagName;
use crate::hub::Hub;
use crate::stage::{Next, Stage, Wakeup};
use crate::store::org::snapshots::{self, Recomputed};
use crate::store::org::state::{self, Sweep};
use crate::store::org::{chart, note_if_settled, storms};
use crate::store::{Store, Tx};

const BATCH: usize = 1000;

pub struct Recomputer {
    pub hub: Arc<Hub>,
    pub graphs: Arc<GraphCache>,
}

/// Results that are worked out and not yet stored.
pub struct Batch {
    results: Vec<Recomputed>,
    /// The sweep that it is part of, and what is left of that afterwards.
    sweep: Option<(Sweep, Option<Sweep>)>,
}

impl Recomputer {
    /// Reads the marks, the people and the chart from one snapshot.
    pub fn next_batch(&self) -> Result<Option<Batch>> {
        let config = self.hub.config();
        self.hub.store.read(|db| {
            let state = state::get(db)?;
            if state.landing || state.restored || !state.follows(&config) {
                return Ok(None);
            }
            let stale = match state.sweep {
                Some(sweep) => snapshots::from_row(db, sweep.from_row, BATCH)?,
                None => snapshots::marked(db, BATCH)?,
            };
            if stale.is_empty() && state.sweep.is_none() {
                return Ok(None);
            }
            let last = stale.last().filter(|_| stale.len() == BATCH);
            let sweep = (state.sweep)
                .map(|sweep| (sweep, last.map(|last| Sweep { from_row: last.row + 1, ..sweep })));
            let graph = self.graphs.get(db, &state, &config)?;
            let mut results = Vec::with_capacity(stale.len());
            for old in stale {
                let new = Some(serde_json::to_string(&graph.permissions(&old.person))?);
                let permissions = if new == old.permissions { None } else { new };
                if permissions.is_some() || old.mark != 0 {
                    results.push(Recomputed { row: old.row, mark: old.mark, permissions });
                }
            }
            Ok(Some(Batch { results, sweep }))
        })
    }
}

impl Batch {
    pub fn store(self, store: &Store) -> Result<()> {
        let (sweep, rest) = self.sweep.unzip();
        // A sweep that began since the read is a newer mark on everyone.
        let is_current = move |tx: &Tx| state::get(tx).map(|state| state.sweep == sweep);
        store.write_each(self.results, move |tx, piece| {
            if !is_current(tx)? {
                piece.for_each(drop);
                return Ok(());
            }
            let changed = snapshots::store(tx, piece)?;
            storms::count_changes(tx, changed)?;
            announce(tx)
        })?;
        let Some(rest) = rest else { return Ok(()) };
        store.write(move |tx| {
            if is_current(tx)? {
                state::amend(tx, |state| state.sweep = rest)?;
            }
            announce(tx)
        })
    }
}

fn announce(tx: &mut Tx) -> Result<()> {
    tx.wake(Wakeup::Org);
    note_if_settled(tx)
}

impl Stage for Recomputer {
    fn step(&mut self) -> Result<Next> {
        let (store, config) = (&self.hub.store, self.hub.config());
        if !store.read(state::get)?.follows(&config) {
            store.write(move |tx| {
                tx.wake(Wakeup::Org);
                chart::follow_denied_tags(tx, &config.org)?;
                // WeCom announces no new tag, so the policy may be the first to tell of one.
                let tags = chart::tag_names(tx)?;
                let is_known = |it: &TagName| tags.iter().any(|(id, name)| it.matches(*id, name));
                if state::get(tx)?.ready
                    && !config.org.rules().flat_map(|rule| &rule.tags).all(is_known)
                {
                    state::ask_for_survey(tx)?;
                }
                state::amend(tx, |state| state.follow(&config))
            })?;
            return Ok(Next::Now);
        }
        match self.next_batch()? {
            Some(batch) => batch.store(store).map(|()| Next::Now),
            None => Ok(Next::Idle),
        }
    }
}
