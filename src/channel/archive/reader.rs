//! The stage that polls the archive. The cursor is committed with its messages, so the end of
//! either process neither loses nor repeats one.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::gap;
use super::page::{Crashes, Page, PageReader, RUN_OF_FAILURES, Stop};
use super::record::{DropReason, Entry};
use crate::archive::{Error, Helper, Row, codes};
use crate::channel::arrival::stamp;
use crate::config::Config;
use crate::hub::Hub;
use crate::index::Index;
use crate::model::join::Relation;
use crate::model::message::{Message, channels};
use crate::model::records::GroupStatus;
use crate::model::time::{MINUTE, Millis, SECOND, backoff};
use crate::problems::{Code, Problem};
use crate::stage::{Next, Stage};
use crate::store::archive::{self, Cursor};
use crate::store::{Tx, inbox};

/// WeCom's own notice of new records comes only every 15 s, so the reader polls.
const POLL: Millis = SECOND;
/// After a page that was not full. It keeps well under WeCom's 4,000 calls a minute.
const BUSY_POLL: Millis = 100;
const LONGEST_BACKOFF: Millis = 10 * SECOND;
/// Half of WeCom's limit, so that decrypting a page takes a fraction of a second.
const PAGE_ROWS: u32 = 500;
/// How often a quiet archive's cursor is written, to note that nothing was missed.
const IDLE_WRITE_GAP: Millis = 10 * MINUTE;
const CUSTOMER_PREFIXES: [&str; 2] = ["wm", "wo"];

pub struct Reader {
    hub: Arc<Hub>,
    helper: Option<Helper>,
    /// As stored. `None` until the first step.
    cursor: Option<Cursor>,
    started_ms: Millis,
    next_pull: Millis,
    /// Halved when a page is too large, and raised again with each page that is not.
    page_rows: u32,
    failures: u32,
    crashes: Crashes,
    /// Drops are counted up to this record, so that reading one again does not count it again.
    counted_through: u64,
}

impl Reader {
    pub fn new(hub: Arc<Hub>) -> Self {
        Self {
            started_ms: hub.clock.wall(),
            hub,
            helper: None,
            cursor: None,
            next_pull: 0,
            page_rows: PAGE_ROWS,
            failures: 0,
            crashes: Crashes::new(),
            counted_through: 0,
        }
    }

    /// A first start is stored before any pull, so that what is said from then on is not backlog.
    fn load_cursor(&self) -> Result<Cursor> {
        if let Some(cursor) = self.hub.store.read(archive::cursor)? {
            return Ok(cursor);
        }
        let cursor = Cursor {
            backlog_before_ms: Some(self.started_ms),
            read_through_ms: self.started_ms,
            ..Cursor::default()
        };
        self.hub.store.write(move |tx| archive::put_cursor(tx, &cursor).map(|()| cursor))
    }

    fn pull(&mut self, config: &Config, after: u64, limit: u32) -> Result<Vec<Row>, Error> {
        let helper = match &mut self.helper {
            Some(helper) => helper,
            none => none.insert(self.hub.archive.start(config)?),
        };
        match helper.pull(after, limit) {
            // The cursor's record is gone, so start at the oldest that is left.
            Err(expired @ Error::Code(codes::EXPIRED)) => {
                let rows = helper.pull(0, limit)?;
                if rows.iter().all(|row| row.seq > after) { Ok(rows) } else { Err(expired) }
            }
            pulled => pulled,
        }
    }

    /// Pulls one page and stores it. Returns how long to wait before the next.
    fn read_page(&mut self, config: &Config, stored: Cursor, limit: u32) -> Result<Millis> {
        let wall = self.hub.clock.wall();
        let rows = match self.pull(config, stored.seq, limit) {
            Ok(rows) => rows,
            Err(error) => return Ok(self.pull_failed(error, limit)),
        };
        self.page_rows = (self.page_rows + self.page_rows.div_ceil(4)).min(PAGE_ROWS);

        let mut cursor = stored.clone();
        gap::detect(&mut cursor, &rows, wall);
        let Page { entries, stop } = PageReader {
            helper: self.helper.as_mut().context("the helper is not running")?,
            keys: &config.archive.as_ref().ok_or(Error::NotConfigured)?.private_keys,
            cursor: &mut cursor,
            crashes: &mut self.crashes,
            wall,
        }
        .read(&rows);
        if rows.is_empty() {
            cursor.backlog_before_ms = None;
            if (wall - cursor.read_through_ms).abs() >= IDLE_WRITE_GAP {
                cursor.read_through_ms = wall;
            }
        }
        let has_more = rows.len() >= limit as usize || cursor.backlog_before_ms.is_some();
        if cursor != stored || !entries.is_empty() {
            self.commit(cursor, entries)?;
        }

        let key_problem = match stop {
            Some(Stop::Helper(error)) => return Ok(self.report_failure(&error)),
            Some(Stop::MissingKey { version }) => Some(missing_key(version)),
            Some(Stop::WrongKey { version }) => Some(wrong_key(version)),
            None => None,
        };
        let wait = match &key_problem {
            Some(_) => LONGEST_BACKOFF,
            None if has_more => 0,
            None if rows.is_empty() => POLL,
            None => BUSY_POLL,
        };
        self.failures = 0;
        self.hub.problems.clear(Code::ArchiveFailing, channels::ARCHIVE);
        self.hub.problems.replace(Code::ArchiveKey, Vec::from_iter(key_problem));
        Ok(wait)
    }

    fn commit(
        &mut self,
        cursor: Cursor,
        entries: Vec<(u64, Result<Entry, DropReason>)>,
    ) -> Result<()> {
        let hub = self.hub.clone();
        let (cursor, dropped) = self.hub.store.write(move |tx| {
            let mut dropped = Vec::new();
            for (seq, entry) in entries {
                let reason = match entry {
                    Ok(entry) => store_entry(tx, &hub, entry)?,
                    Err(reason) => Some(reason),
                };
                dropped.extend(reason.map(|reason| (seq, reason)));
            }
            archive::put_cursor(tx, &cursor)?;
            Ok((cursor, dropped))
        })?;
        for (seq, reason) in dropped {
            if seq > self.counted_through && seq <= cursor.seq {
                self.hub.metrics.count_dropped(channels::ARCHIVE, reason.into());
            }
        }
        self.counted_through = self.counted_through.max(cursor.seq);
        self.cursor = Some(cursor);
        Ok(())
    }

    /// Returns how long to wait.
    fn pull_failed(&mut self, error: Error, limit: u32) -> Millis {
        let is_too_large = matches!(error, Error::TooLarge | Error::Code(codes::LOWER_THE_LIMIT));
        // On a slow connection a large page looks like a network failure.
        if is_too_large || matches!(error, Error::Code(codes::NETWORK)) {
            self.page_rows = limit.div_ceil(2);
        }
        if is_too_large && limit > 1 { 0 } else { self.report_failure(&error) }
    }

    /// Returns how long to wait.
    fn report_failure(&mut self, error: &Error) -> Millis {
        // A new helper also initialises the library anew, which gets it a new token.
        if !error.is_transient() || self.failures > 0 {
            self.helper = None;
        }
        self.failures = self.failures.saturating_add(1);
        self.hub.problems.report(Problem::new(
            Code::ArchiveFailing,
            channels::ARCHIVE,
            format!("the archive cannot be read: {error}"),
            error.remedy(),
        ));
        match error.code() {
            // WeCom blocks an address that keeps trying wrong credentials.
            Some(codes::WRONG_SECRET | codes::WRONG_CORP_ID) => backoff(self.failures, MINUTE),
            _ => backoff(self.failures, LONGEST_BACKOFF),
        }
    }
}

impl Stage for Reader {
    fn step(&mut self) -> Result<Next> {
        let (now, config) = (self.hub.clock.now(), self.hub.config());
        let cursor = match &self.cursor {
            Some(cursor) => cursor.clone(),
            None => self.cursor.insert(self.load_cursor()?).clone(),
        };
        if now < self.next_pull {
            return Ok(Next::At(self.next_pull));
        }
        // What does not fit stays with WeCom until the bot has caught up.
        let room = config.messages.max_backlog.0 - self.hub.store.undecided() as f64;
        if room <= 0.0 {
            return Ok(Next::At(now + BUSY_POLL));
        }
        let wait = self.read_page(&config, cursor, self.page_rows.min(room.ceil() as u32))?;
        self.next_pull = self.hub.clock.now() + wait;

        let wall = self.hub.clock.wall();
        let gap = self.cursor.as_ref().and_then(|at| gap::problem(at, wall, &config.timezone));
        self.hub.problems.replace(Code::ArchiveGap, Vec::from_iter(gap));
        Ok(Next::Now)
    }
}

/// Returns the reason if the entry was dropped.
fn store_entry(tx: &mut Tx, hub: &Hub, entry: Entry) -> Result<Option<DropReason>> {
    match entry {
        Entry::Recalled { ids } => {
            ids.iter().try_for_each(|id| inbox::recall(tx, channels::ARCHIVE, id))?;
            Ok(None)
        }
        Entry::Said { message, at } => {
            if let Some(reason) = reason_to_drop(&tx.index(), &message) {
                return Ok(Some(reason));
            }
            let message = stamp(hub, Message { channel: channels::ARCHIVE.into(), ..message }, at);
            Ok((!inbox::append(tx, &message)?).then_some(DropReason::RepeatOrErased))
        }
    }
}

/// `None` for what a customer says in a customer group. A group that is not known yet may be new.
fn reason_to_drop(index: &Index, message: &Message) -> Option<DropReason> {
    let Some(chat) = &message.chat else { return Some(DropReason::OneToOne) };
    if index.group_status(chat) == Some(GroupStatus::Unreadable) {
        return Some(DropReason::NotCustomerGroup);
    }
    // The prefix alone would take an employee called `wong` for a customer.
    let is_customer = CUSTOMER_PREFIXES.iter().any(|prefix| message.sender.starts_with(prefix))
        && index.join(&message.speaker()).relation != Relation::Staff;
    (!is_customer).then_some(DropReason::Staff)
}

fn missing_key(version: u32) -> Problem {
    key_problem(version, format!("the config has no private key with version {version}"))
}

fn wrong_key(version: u32) -> Problem {
    key_problem(version, format!("key {version} fails on {RUN_OF_FAILURES} records in a row"))
}

fn key_problem(version: u32, cause: String) -> Problem {
    Problem::new(
        Code::ArchiveKey,
        format!("archive.private_keys.{version}"),
        format!("the archive is not being read, because {cause}"),
        format!(
            "give the private half of public key {version} and reload, within the five days that \
             WeCom keeps the records; if it is gone, upload a new key and write {version} = \"lost\""
        ),
    )
}
