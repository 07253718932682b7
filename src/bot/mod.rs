//! The stage that decides messages. It reads each new message and matches it against the rules.
//! Most match nothing, and then only the cursor moves. The others are decided inside the write
//! transaction, so that their join, cooldown, dialogue, offer and replies are one atomic step.

mod actions;
mod cases;
mod decide;
mod lines;
mod misses;
mod offer;
mod perception;
mod rulebook;
mod say;
mod template;
mod text;
mod turn;
mod values;

use std::sync::Arc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

pub use rulebook::{CurrentRulebook, LoadedModels, Rulebook};
pub use text::NewText;

use crate::channel::behavior;
use crate::config::Config;
use crate::hub::Hub;
use crate::model::message::{Kind, Message};
use crate::model::outgoing::Outgoing;
use crate::model::time::{MINUTE, Millis};
use crate::stage::{Next, Stage};
use crate::store::decisions::Trail;
use crate::store::inbox::{self, Stored};
use crate::store::{Tx, conversations};
use crate::tuning::{BURST_MESSAGES, BURST_WINDOW};
use lines::{Entry, Lines, Obstacle};
use perception::{InferenceWorkers, Perception};
use rulebook::Reading;

const READ_ROWS: usize = 2048;
/// Messages decided in one write, so that acknowledgements do not queue behind a burst.
const WRITE_ROWS: usize = 48;
/// The most messages of one conversation that one read decides. The rest wait in that
/// conversation's own queue, so a flood delays mainly its sender.
const TURN_ROWS: usize = 8;
/// How long the cursor may lag when nothing else needs writing. A crash only means reading again.
const CURSOR_LAG: Millis = 50;
/// The least time between two reviews of the waiting messages, however often the index changes.
const REVIEW_GAP: Millis = 20;

struct Item {
    stored: Stored,
    conversation: i64,
    perception: Option<Perception>,
    /// `None` while a model is at work on it, or an earlier message of its line waits.
    reading: Option<Reading>,
}

enum Progress {
    /// Holds the time until which its conversation stays open, if it does.
    Decided(Option<Millis>),
    Waits(Option<Obstacle>),
}

pub struct Bot {
    hub: Arc<Hub>,
    book: CurrentRulebook,
    inference: InferenceWorkers,
    /// `None` at start and after an error: it is then rebuilt from the database.
    state: Option<State>,
}

struct State {
    cursor: i64,
    /// When the stored cursor must catch up, if it is behind.
    cursor_due: Option<Millis>,
    lines: Lines,
    /// Conversations with an open dialogue or handover, and until when. Any message may matter there.
    open: HashMap<i64, Millis>,
    index_changes: u64,
    reviewed_at: Millis,
    review_due: Millis,
    tidied_at: Millis,
    next_read: Millis,
    /// When the current `BURST_WINDOW` began, and the cursor then.
    window: (Millis, i64),
}

impl Bot {
    pub fn new(hub: Arc<Hub>, book: CurrentRulebook) -> Self {
        Self { inference: InferenceWorkers::new(hub.clone()), hub, book, state: None }
    }

    fn load_state(&mut self, book: &Arc<Rulebook>) -> Result<State> {
        let hub = self.hub.clone();
        hub.store.read(|db| {
            let mut lines = Lines::default();
            for seq in inbox::waiting(db)? {
                let Some(stored) = inbox::get(db, seq)? else { continue };
                let perception = (!self.inference.submit(book, &stored)?).then(Perception::default);
                lines.join(stored.message.conversation(), Entry { seq, perception });
            }
            let (cursor, open) =
                (inbox::cursor(db)?, conversations::open(db)?.into_iter().collect());
            Ok(State {
                cursor,
                cursor_due: None,
                lines,
                open,
                index_changes: 0,
                reviewed_at: 0,
                review_due: Millis::MAX,
                tidied_at: 0,
                next_read: 0,
                window: (0, cursor),
            })
        })
    }

    /// Returns the waiting messages that may be decided now.
    fn retry_waiting(
        &mut self,
        state: &mut State,
        book: &Rulebook,
        now: Millis,
    ) -> Result<Vec<Item>> {
        while let Some(perceived) = self.inference.next_result() {
            state.lines.perceive(perceived);
        }
        let changes = self.hub.store.index_changes();
        if changes != state.index_changes && !state.lines.is_empty() {
            state.review_due = state.review_due.min(state.reviewed_at + REVIEW_GAP);
        }
        if state.review_due <= now {
            state.index_changes = changes;
            state.reviewed_at = now;
            state.review_due = state.lines.review(&self.hub.store.index(), now);
        }
        let mut items = Vec::new();
        for (conversation, Entry { seq, perception }) in state.lines.take_ready(WRITE_ROWS) {
            let stored = self.hub.store.read(|db| inbox::get(db, seq))?;
            let stored = stored.unwrap_or_else(|| Stored { seq, message: Message::default() });
            let reading = perception
                .as_ref()
                .map(|seen| book.understand(&stored.message, seen, self.hub.clock.wall()));
            items.push(Item { stored, conversation, perception, reading });
        }
        Ok(items)
    }

    /// Moves the cursor over new messages and returns those that matter.
    fn read_new(&mut self, state: &mut State, book: &Arc<Rulebook>) -> Result<Vec<Item>> {
        let batch = self.hub.store.read(|db| inbox::after(db, state.cursor, READ_ROWS))?;
        let (wall, config) = (self.hub.clock.wall(), &book.config);
        let remembers = !config.ruleset.dialogues.is_empty() || config.handover.is_some();
        let mut items: Vec<Item> = Vec::new();
        let mut per_conversation: HashMap<i64, usize> = HashMap::default();
        let mut to_decide = 0;
        for stored in batch {
            if to_decide == WRITE_ROWS {
                break;
            }
            state.cursor = stored.seq;
            let (message, conversation) = (&stored.message, stored.message.conversation());
            let perception = (!self.inference.submit(book, &stored)?).then(Perception::default);
            let reading = perception.as_ref().map(|seen| book.understand(message, seen, wall));
            let in_line = state.lines.has(conversation);
            let earlier = per_conversation.get(&conversation).copied().unwrap_or(0);
            let is_open = |until: &Millis| *until > message.received_ms;
            let may_continue = remembers
                && (in_line || earlier > 0 || state.open.get(&conversation).is_some_and(is_open));
            let is_wanted = |reading: &Reading| reading.hit.is_some() || reading.asks_for_person;
            if reading.as_ref().is_none_or(is_wanted)
                || may_continue
                || always_matters(config, message)
            {
                per_conversation.insert(conversation, earlier + 1);
                let reading = reading.filter(|_| !in_line && earlier < TURN_ROWS);
                to_decide += usize::from(reading.is_some());
                items.push(Item { reading, stored, conversation, perception });
            }
        }
        Ok(items)
    }

    fn commit(&self, state: &mut State, book: Arc<Rulebook>, items: Vec<Item>) -> Result<()> {
        let (hub, cursor) = (self.hub.clone(), state.cursor);
        let results = self.hub.store.write(move |tx| {
            inbox::advance_cursor(tx, cursor)?;
            decide_all(tx, &hub, &book, items)
        })?;
        state.cursor_due = None;
        for (item, progress) in results {
            let (conversation, seq) = (item.conversation, item.stored.seq);
            match progress {
                Progress::Decided(until) => {
                    state.lines.leave(conversation, seq);
                    state.open.extend(until.map(|until| (conversation, until)));
                }
                Progress::Waits(obstacle) => {
                    state.lines.join(conversation, Entry { seq, perception: item.perception });
                    if let Some(obstacle) = obstacle {
                        // The index may have changed in the very commit that set it aside.
                        state.review_due = state.review_due.min(state.reviewed_at + REVIEW_GAP);
                        state.lines.block(conversation, obstacle);
                    }
                }
            }
        }
        Ok(())
    }

    fn advance(&mut self, state: &mut State, book: Arc<Rulebook>) -> Result<Next> {
        let (now, before) = (self.hub.clock.now(), state.cursor);
        if now - state.tidied_at > MINUTE && self.hub.store.undecided() == 0 {
            state.open.retain(|_, until| *until > now);
            state.tidied_at = now;
        }
        let mut items = self.retry_waiting(state, &book, now)?;
        let head = self.hub.store.inbox_head();
        if head > state.cursor && now >= state.next_read {
            if now >= state.window.0 + BURST_WINDOW {
                state.window = (now, before);
            }
            items.extend(self.read_new(state, &book)?);
            if state.cursor >= head && state.cursor - state.window.1 >= BURST_MESSAGES {
                state.next_read = state.window.0 + BURST_WINDOW;
            }
        }
        if state.cursor > before {
            state.cursor_due.get_or_insert(now + CURSOR_LAG);
        }
        if !items.is_empty() || state.cursor_due.is_some_and(|due| due <= now) {
            self.commit(state, book, items)?;
            return Ok(Next::Now);
        }
        let at = state.review_due.min(state.cursor_due.unwrap_or(Millis::MAX));
        if now < state.next_read {
            return Ok(Next::At(at.min(state.next_read)));
        }
        let has_more = self.hub.store.inbox_head() > state.cursor;
        Ok(match (has_more || state.lines.has_ready(), self.inference.working) {
            (true, _) => Next::Now,
            (false, 0) => Next::At(at),
            (false, _) => Next::Awaiting(at),
        })
    }
}

impl Stage for Bot {
    fn step(&mut self) -> Result<Next> {
        let book = self.book.read().clone();
        let mut state = match self.state.take() {
            Some(state) => state,
            None => self.load_state(&book)?,
        };
        let next = self.advance(&mut state, book)?;
        self.state = Some(state);
        Ok(next)
    }
}

/// Whether a message needs a decision even though no rule wants it.
fn always_matters(config: &Config, message: &Message) -> bool {
    if message.chat.is_some() {
        return message.kind == Kind::CallResult;
    }
    let counts_misses = config.handover.as_ref().is_some_and(|handover| handover.misses > 0);
    let behavior = behavior(config, &message.channel);
    message.kind == Kind::CallResult
        || behavior.service_desk().is_some()
        || ((counts_misses || message.kind != Kind::Text)
            && behavior.is_said_to_bot(config, message))
}

fn decide_all(
    tx: &mut Tx,
    hub: &Hub,
    book: &Rulebook,
    items: Vec<Item>,
) -> Result<Vec<(Item, Progress)>> {
    let mut held_up = HashSet::default();
    let mut results = Vec::with_capacity(items.len());
    for item in items {
        let progress = match item.reading.as_ref().filter(|_| !held_up.contains(&item.conversation))
        {
            None => Progress::Waits(None),
            Some(reading) => {
                let Stored { seq, message } = &item.stored;
                let decision = decide::decide(tx, book, Some(*seq), message, reading)?;
                decision.report(hub);
                match decision.obstacle {
                    Some(obstacle) => Progress::Waits(Some(obstacle)),
                    None => Progress::Decided(decision.open_until),
                }
            }
        };
        let waits = matches!(progress, Progress::Waits(_));
        inbox::set_waiting(tx, item.stored.seq, waits)?;
        if waits {
            held_up.insert(item.conversation);
        }
        results.push((item, progress));
    }
    Ok(results)
}

/// Decides a message by the same code as any other, and keeps and sends nothing.
pub fn rehearse(
    hub: &Hub,
    book: Arc<Rulebook>,
    message: Message,
) -> Result<(Trail, Vec<Outgoing>)> {
    let reading =
        book.understand(&message, &perception::perceive(hub, &book, &message), hub.clock.wall());
    hub.store.write(move |tx| {
        tx.rehearse(|tx| {
            let decision = decide::decide(tx, &book, None, &message, &reading)?;
            Ok((decision.trail, decision.sent))
        })
    })
}
