//! Queues the messages that cannot be decided yet. Each conversation has its own queue, called a
//! line, so a sender's messages stay in order and delay nobody else's.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::perception::{Perceived, Perception};
use crate::index::Index;
use crate::model::join::{Join, Speaker};
use crate::model::time::Millis;

/// Why the first message of a line could not be decided.
#[derive(Debug, Clone)]
pub struct Obstacle {
    pub speaker: Speaker,
    /// The speaker's join at the time. The message is tried again when it changes, or at `until`.
    pub join: Join,
    pub until: Millis,
}

/// One waiting message.
#[derive(Debug, Clone)]
pub struct Entry {
    pub seq: i64,
    /// `None` while a model is at work on it.
    pub perception: Option<Perception>,
}

#[derive(Default)]
struct Line {
    entries: VecDeque<Entry>,
    obstacle: Option<Obstacle>,
    /// It is in `Lines::ready`.
    is_ready: bool,
}

#[derive(Default)]
pub struct Lines {
    /// By conversation.
    lines: HashMap<i64, Line>,
    /// The conversations whose first message may be tried now, in the order to try them.
    ready: VecDeque<i64>,
}

impl Lines {
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn has(&self, conversation: i64) -> bool {
        self.lines.contains_key(&conversation)
    }

    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    /// Adds the conversation to `ready`, unless it is there already.
    fn mark_ready(&mut self, conversation: i64) {
        if let Some(line) = self.lines.get_mut(&conversation).filter(|line| !line.is_ready) {
            line.is_ready = true;
            self.ready.push_back(conversation);
        }
    }

    /// Adds the message to the end of its line, unless it is in the line already.
    pub fn join(&mut self, conversation: i64, entry: Entry) {
        let line = self.lines.entry(conversation).or_default();
        let was_empty = line.entries.is_empty();
        if line.entries.back().is_none_or(|last| last.seq < entry.seq) {
            line.entries.push_back(entry);
        }
        if was_empty {
            self.mark_ready(conversation);
        }
    }

    /// Stops the line until [`Self::review`] removes the obstacle.
    pub fn block(&mut self, conversation: i64, obstacle: Obstacle) {
        self.lines.entry(conversation).or_default().obstacle = Some(obstacle);
    }

    /// Removes a message that has been decided.
    pub fn leave(&mut self, conversation: i64, seq: i64) {
        let Some(line) = self.lines.get_mut(&conversation) else { return };
        line.entries.pop_front_if(|first| first.seq == seq);
        if line.entries.is_empty() {
            self.lines.remove(&conversation);
        } else {
            self.mark_ready(conversation);
        }
    }

    /// Stores what a model found in a waiting message.
    pub fn perceive(&mut self, Perceived { conversation, seq, perception }: Perceived) {
        let Some(line) = self.lines.get_mut(&conversation) else { return };
        if let Some(entry) = line.entries.iter_mut().find(|entry| entry.seq == seq) {
            entry.perception = Some(perception);
            self.mark_ready(conversation);
        }
    }

    /// Removes each obstacle whose join has changed or whose time is up. Returns the earliest time
    /// at which one of the others is up.
    pub fn review(&mut self, index: &Index, now: Millis) -> Millis {
        let mut soonest = Millis::MAX;
        let mut unblocked = Vec::new();
        for (conversation, line) in &mut self.lines {
            let Some(obstacle) = &line.obstacle else { continue };
            if obstacle.until <= now || index.join(&obstacle.speaker) != obstacle.join {
                line.obstacle = None;
                unblocked.push((line.entries.front().map(|first| first.seq), *conversation));
            } else {
                soonest = soonest.min(obstacle.until);
            }
        }
        // Oldest first, so that an offer's last code goes to whoever asked first.
        unblocked.sort_unstable();
        for (_, conversation) in unblocked {
            self.mark_ready(conversation);
        }
        soonest
    }

    /// About `limit` messages to try, with their conversations, shared evenly among the ready lines.
    /// Each stays in its line until [`Self::leave`] removes it.
    pub fn take_ready(&mut self, limit: usize) -> Vec<(i64, Entry)> {
        let mut taken: Vec<(i64, Entry)> = Vec::new();
        let share = (limit / self.ready.len().max(1)).max(1);
        while taken.len() < limit {
            let Some(conversation) = self.ready.pop_front() else { break };
            let Some(line) = self.lines.get_mut(&conversation).filter(|line| line.is_ready) else {
                continue;
            };
            line.is_ready = false;
            if line.obstacle.is_none() {
                let perceived = line.entries.iter().take_while(|entry| entry.perception.is_some());
                taken.extend(perceived.take(share).map(|entry| (conversation, entry.clone())));
            }
        }
        taken
    }
}
