//! The first opening of a stamped file. The world has moved on since the stamp: whatever was
//! unfinished may have been done, and whatever was granted may have been revoked.

use anyhow::Result;

use crate::model::outgoing::Hold;
use crate::model::records::PauseScope;
use crate::model::time::{Millis, SECOND};
use crate::store::settings::{self, Setting};
use crate::store::sql::Sql;
use crate::store::{Store, Tx, inbox, marks, pauses, reconciles};

/// More sends than a lost box can have made, then a range so wide that two boxes do not meet.
const ID_GAP: std::ops::Range<i64> = 1_000_000_000..1_000_000_000_000;

/// Makes a stamped file safe, once. Returns when this file was last taken up, if ever.
pub fn take_up(store: &Store, has_offers: bool) -> Result<Option<Millis>> {
    if let Some(taken_ms) = store.read(|db| settings::get(db, Setting::BackupTaken))? {
        let id_gap = fastrand::i64(ID_GAP);
        store.write(move |tx| distrust(tx, taken_ms, has_offers, id_gap))?;
        *store.published.index.write() = store.fresh_index()?;
    }
    store.read(|db| settings::get(db, Setting::RestoredAt))
}

fn distrust(tx: &mut Tx, taken_ms: Millis, has_offers: bool, id_gap: i64) -> Result<()> {
    settings::remove(tx, Setting::BackupTaken)?;
    settings::put(tx, Setting::RestoredAt, tx.wall)?;
    start_shadow_afresh(tx)?;
    let held = hold_sends(tx)?;
    let skipped = skip_messages(tx)?;
    let clock_is_behind = tx.wall < taken_ms;
    if clock_is_behind {
        tracing::warn!("the clock is earlier than the backup; set it");
    }
    skip_used_ids(tx, clock_is_behind, id_gap)?;
    // The old cursor replays messages that were answered since. Without a clock to tell which,
    // the whole first pull is backlog.
    let backlog_s = if clock_is_behind { i64::MAX } else { tx.wall / SECOND + 1 };
    tx.run("UPDATE kf_account SET backlog_s = ?, token = NULL", [backlog_s])?;
    if has_offers || tx.any("SELECT 1 FROM offer_claim", [])? {
        pauses::set(tx, PauseScope::Offers, "", true)?;
        tracing::warn!(
            "offers are paused, since codes may have been claimed or redeemed after the backup; \
             DELETE /v1/pauses/offers resumes them"
        );
    }
    tracing::warn!(held, skipped, "this database comes from a backup");
    Ok(())
}

/// A reconcile that was under way listed the past, so its end must not restore trust.
fn start_shadow_afresh(tx: &mut Tx) -> Result<()> {
    settings::put(tx, Setting::Restored, tx.now)?;
    tx.execute_batch(
        "DELETE FROM refetched;
         DELETE FROM sync_task;
         DELETE FROM sync_seen;
         DELETE FROM sync_overtaken;
         DELETE FROM sync_run WHERE finished_ms IS NULL;",
    )?;
    marks::doubt_tag_names(tx)?;
    reconciles::request(tx)
}

fn hold_sends(tx: &mut Tx) -> Result<usize> {
    // A call loses its sequel, or its expiry would tell the customer of a failure that may be none.
    tx.run(
        "UPDATE outbox SET state = 'held', hold = ?, maybe_sent = 1,
                           rich = json_replace(rich, '$.call.then', NULL)
         WHERE state IN ('queued', 'sending', 'held')",
        [Hold::Restore],
    )
}

fn skip_messages(tx: &mut Tx) -> Result<i64> {
    let skipped = inbox::undecided(tx)?;
    for seq in inbox::waiting(tx)? {
        tx.run(
            "UPDATE decision SET trail = json_set(trail, '$.outcome', 'expired') WHERE seq = ?",
            [seq],
        )?;
        inbox::set_waiting(tx, seq, false)?;
    }
    let head = inbox::head(tx)?;
    inbox::advance_cursor(tx, head)?;
    tx.run("DELETE FROM conversation WHERE state ->> 'dialogue' IS NOT NULL", [])?;
    Ok(skipped)
}

/// Ids start from the clock, which protects them only while the clock is ahead of them.
fn skip_used_ids(tx: &mut Tx, clock_is_behind: bool, gap: i64) -> Result<()> {
    tx.run(
        "UPDATE sqlite_sequence SET seq = seq + ? WHERE name = 'outbox' AND (? OR seq >= ?)",
        (gap, clock_is_behind, tx.wall * 1000),
    )
    .map(drop)
}
