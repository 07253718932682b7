//! Recomputes the permissions of employees who are marked dirty, and stores them as snapshots.

use std::sync::Arc;

use anyhow::Result;

use super::graph_cache::GraphCache;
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
    /// Set during a sweep, which recomputes everyone: the sweep before this batch, and after it.
    /// The latter is `None` for the last batch.
    sweep: Option<(Sweep, Option<Sweep>)>,
}

impl Recomputer {
    /// Works out the next batch in one read transaction. `None` if there is nothing to do yet.
    pub fn next_batch(&self) -> Result<Option<Batch>> {
        let config = self.hub.config();
        self.hub.store.read(|db| {
            let state = state::get(db)?;
            if state.saving || state.restored || !state.follows(&config) {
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
        // If a new sweep has begun since the batch was read, its results may be stale and are
        // dropped.
        let is_current = move |tx: &Tx| state::get(tx).map(|state| state.sweep == sweep);
        store.write_each(self.results, move |tx, piece| {
            if !is_current(tx)? {
                piece.for_each(drop);
                return Ok(());
            }
            let changed = snapshots::store(tx, piece)?;
            storms::count_changes(tx, changed)?;
            wake_and_note_progress(tx)
        })?;
        let Some(rest) = rest else { return Ok(()) };
        store.write(move |tx| {
            if is_current(tx)? {
                state::amend(tx, |state| state.sweep = rest)?;
            }
            wake_and_note_progress(tx)
        })
    }
}

fn wake_and_note_progress(tx: &mut Tx) -> Result<()> {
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
                // WeCom sends no event for a new tag. If the policy names a tag that we do not
                // know, a reconcile looks for it.
                let tags = chart::tag_names(tx)?;
                let is_known = |it: &TagName| tags.iter().any(|(id, name)| it.matches(*id, name));
                if state::get(tx)?.ready
                    && !config.org.rules().flat_map(|rule| &rule.tags).all(is_known)
                {
                    state::ask_for_reconcile(tx)?;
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
