//! Makes a backup safe to run from, the first time that it is opened. Since it was made, unfinished
//! work may have been done, and rights may have been revoked.

use anyhow::Result;

use crate::model::outgoing::Hold;
use crate::model::records::PauseScope;
use crate::model::time::{Millis, SECOND};
use crate::store::settings::{self, Setting};
use crate::store::sql::Sql;
use crate::store::{Store, Tx, inbox, marks, pauses, reconciles};

/// Send ids jump by a random amount from this range. It starts above any count of sends made since
/// the backup, and is so wide that two restores of one backup do not use the same ids.
const ID_GAP: std::ops::Range<i64> = 1_000_000_000..1_000_000_000_000;

/// If the file is a backup, makes it safe to run from. Returns when that was last done to this
/// file, if ever.
pub fn make_safe(store: &Store, has_offers: bool) -> Result<Option<Millis>> {
    if let Some(taken_ms) = store.read(|db| settings::get(db, Setting::BackupTaken))? {
        let id_gap = fastrand::i64(ID_GAP);
        store.write(move |tx| assume_outdated(tx, taken_ms, has_offers, id_gap))?;
        *store.published.index.write() = store.fresh_index()?;
    }
    store.read(|db| settings::get(db, Setting::RestoredAt))
}

fn assume_outdated(tx: &mut Tx, taken_ms: Millis, has_offers: bool, id_gap: i64) -> Result<()> {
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
    // The old cursor makes 微信客服 replay messages that have been answered since, so those from before
    // now get no answer. If the clock is wrong, none in the first pull gets one.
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

/// Distrusts the shadow until a new reconcile ends. One that was under way is discarded, because
/// what it listed is out of date.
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
    // A call's follow-up message is removed. Otherwise, when the held call expired, the customer
    // would be told that it failed, although it may have succeeded.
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

/// Send ids start from the clock, which keeps them unique only if the clock is ahead of every id
/// used. If it may not be, this skips `gap` ids.
fn skip_used_ids(tx: &mut Tx, clock_is_behind: bool, gap: i64) -> Result<()> {
    tx.run(
        "UPDATE sqlite_sequence SET seq = seq + ? WHERE name = 'outbox' AND (? OR seq >= ?)",
        (gap, clock_is_behind, tx.wall * 1000),
    )?;
    Ok(())
}
