//! Decrypts the rows of one pull, and decides how far the cursor may move over them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::record::{self, DropReason, Entry};
use crate::archive::{Error, Helper, Row};
use crate::config::archive::KeyEntry;
use crate::model::time::Millis;
use crate::store::archive::Cursor;

/// This many failures in a row under one version mean a wrong key rather than damaged records.
pub const RUN_OF_FAILURES: usize = 3;
/// A record that has ended the helper this many times counts as undecryptable.
const MAX_CRASHES: u32 = 3;

/// Why the cursor cannot pass the whole page.
pub enum Stop {
    MissingKey { version: u32 },
    WrongKey { version: u32 },
    Helper(Error),
}

pub struct Page {
    /// By `seq`, what each row that was read turned out to be.
    pub entries: Vec<(u64, Result<Entry, DropReason>)>,
    pub stop: Option<Stop>,
}

/// By `seq`, how many times the helper has ended while decrypting a record ahead of the cursor.
pub type Crashes = BTreeMap<u64, u32>;

pub struct PageReader<'a> {
    pub helper: &'a mut Helper,
    pub keys: &'a BTreeMap<u32, KeyEntry>,
    pub cursor: &'a mut Cursor,
    pub crashes: &'a mut Crashes,
    pub wall: Millis,
}

enum Decrypted {
    Record(Value),
    Skipped(DropReason),
    MissingKey,
    Failed,
}

impl PageReader<'_> {
    /// Moves the cursor as far as it may go.
    pub fn read(mut self, rows: &[Row]) -> Page {
        let mut entries = Vec::with_capacity(rows.len());
        let stop = self.read_into(rows, &mut entries).err();
        let wrong_key = self.go_back_before_a_run(rows);
        self.crashes.retain(|seq, _| *seq > self.cursor.seq);
        Page { entries, stop: stop.or(wrong_key) }
    }

    fn read_into(
        &mut self,
        rows: &[Row],
        entries: &mut Vec<(u64, Result<Entry, DropReason>)>,
    ) -> Result<(), Stop> {
        let first_start_ms = self.cursor.backlog_before_ms;
        let (backlog, rows) = rows.split_at(self.backlog_length(rows).map_err(Stop::Helper)?);
        for row in backlog {
            entries.push((row.seq, Err(DropReason::Backlog)));
            self.cursor.seq = row.seq;
        }
        // A second attempt reads on past a run of failures. If a later record decrypts, the key is
        // right after all, and the run was only damaged records.
        let is_second_attempt = self.run_of_failures().is_some();
        for row in rows {
            let entry = match self.decrypt(row).map_err(Stop::Helper)? {
                Decrypted::Record(record) => self.read_record(row, &record, first_start_ms),
                Decrypted::Skipped(reason) => Err(reason),
                Decrypted::MissingKey | Decrypted::Failed
                    if self.cursor.backlog_before_ms.is_some() =>
                {
                    Err(DropReason::Backlog)
                }
                Decrypted::MissingKey => return Err(Stop::MissingKey { version: row.key_version }),
                Decrypted::Failed => {
                    let failures = self.cursor.failures.entry(row.key_version).or_default();
                    if failures.len() < RUN_OF_FAILURES {
                        failures.insert(row.seq);
                    }
                    Err(DropReason::Undecryptable)
                }
            };
            entries.push((row.seq, entry));
            self.cursor.seq = row.seq;
            if !is_second_attempt && self.run_of_failures().is_some() {
                break;
            }
        }
        Ok(())
    }

    /// The version with a run of failures, and the run's records.
    fn run_of_failures(&self) -> Option<(&u32, &BTreeSet<u64>)> {
        self.cursor.failures.iter().find(|(_, failures)| failures.len() >= RUN_OF_FAILURES)
    }

    /// The run's first records looked like lone failures, and were passed. Going back before them
    /// means that a wrong key loses nothing.
    fn go_back_before_a_run(&mut self, rows: &[Row]) -> Option<Stop> {
        let (&version, failures) = self.run_of_failures()?;
        let first_failure = failures.first().copied().unwrap_or(self.cursor.seq);
        let is_lost = self.keys.get(&version) == Some(&KeyEntry::Lost);
        let has_expired =
            !rows.iter().any(|row| row.key_version == version && record::is_external(&row.msgid));
        if is_lost || has_expired {
            self.cursor.failures.remove(&version);
            return None;
        }
        self.cursor.seq = first_failure.saturating_sub(1);
        Some(Stop::WrongKey { version })
    }

    /// How many rows are certainly from before the first start. Rows are in order of time, so one
    /// old record near the end saves decrypting the rest, and five days pass quickly.
    fn backlog_length(&mut self, rows: &[Row]) -> Result<usize, Error> {
        let Some(first_start_ms) = self.cursor.backlog_before_ms else { return Ok(0) };
        for (position, row) in rows.iter().enumerate().rev() {
            let Decrypted::Record(record) = self.decrypt(row)? else { continue };
            match record::said_at(&record) {
                Some(at) if at >= first_start_ms => return Ok(0),
                // WeCom's own example of an image has the time 0.
                None | Some(0) => {}
                Some(_) => return Ok(position + 1),
            }
        }
        Ok(rows.len())
    }

    fn decrypt(&mut self, row: &Row) -> Result<Decrypted, Error> {
        // RSA is most of the work, and the id shows an internal chat without it.
        if !record::is_external(&row.msgid) {
            return Ok(Decrypted::Skipped(DropReason::NotExternal));
        }
        let key = match self.keys.get(&row.key_version) {
            Some(KeyEntry::Key(key)) => key,
            Some(KeyEntry::Lost) => return Ok(Decrypted::Skipped(DropReason::KeyLost)),
            None => return Ok(Decrypted::MissingKey),
        };
        if self.crashes.get(&row.seq).is_some_and(|crashes| *crashes >= MAX_CRASHES) {
            return Ok(Decrypted::Failed);
        }
        match self.helper.decrypt(row, key) {
            Ok(record) => Ok(record.map_or(Decrypted::Failed, Decrypted::Record)),
            Err(error) => {
                *self.crashes.entry(row.seq).or_default() += 1;
                Err(error)
            }
        }
    }

    fn read_record(
        &mut self,
        row: &Row,
        record: &Value,
        first_start_ms: Option<Millis>,
    ) -> Result<Entry, DropReason> {
        self.cursor.failures.remove(&row.key_version);
        let said_at = record::said_at(record).unwrap_or(0);
        if first_start_ms.is_some_and(|first_start_ms| said_at < first_start_ms) {
            return Err(DropReason::Backlog);
        }
        self.cursor.backlog_before_ms = None;
        self.cursor.read_through_ms = self.cursor.read_through_ms.max(said_at.min(self.wall));
        record::read(record)
    }
}
