//! Messages that wait, in a line for each conversation: a sender's later message never overtakes
//! their earlier one, and holds up nobody else's.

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
    /// It is tried again when the join is no longer this, or at `until`.
    pub join: Join,
    pub until: Millis,
}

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
    /// It is in `Lines::clear`.
    is_listed: bool,
}

#[derive(Default)]
pub struct Lines {
    lines: HashMap<i64, Line>,
    /// Lines whose first message may be tried now, in the order of their turns.
    clear: VecDeque<i64>,
}

impl Lines {
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn has(&self, conversation: i64) -> bool {
        self.lines.contains_key(&conversation)
    }

    pub fn has_clear(&self) -> bool {
        !self.clear.is_empty()
    }

    /// Gives the line a turn, unless it has one coming.
    fn list(&mut self, conversation: i64) {
        if let Some(line) = self.lines.get_mut(&conversation).filter(|line| !line.is_listed) {
            line.is_listed = true;
            self.clear.push_back(conversation);
        }
    }

    /// Does nothing for an entry that is in line already.
    pub fn join(&mut self, conversation: i64, entry: Entry) {
        let line = self.lines.entry(conversation).or_default();
        let was_empty = line.entries.is_empty();
        if line.entries.back().is_none_or(|last| last.seq < entry.seq) {
            line.entries.push_back(entry);
        }
        if was_empty {
            self.list(conversation);
        }
    }

    pub fn block(&mut self, conversation: i64, obstacle: Obstacle) {
        self.lines.entry(conversation).or_default().obstacle = Some(obstacle);
    }

    pub fn leave(&mut self, conversation: i64, seq: i64) {
        let Some(line) = self.lines.get_mut(&conversation) else { return };
        line.entries.pop_front_if(|first| first.seq == seq);
        match line.entries.is_empty() {
            true => drop(self.lines.remove(&conversation)),
            false => self.list(conversation),
        }
    }

    pub fn perceive(&mut self, Perceived { conversation, seq, perception }: Perceived) {
        let entries = self.lines.get_mut(&conversation).map(|line| &mut line.entries);
        if let Some(entry) =
            entries.and_then(|entries| entries.iter_mut().find(|entry| entry.seq == seq))
        {
            entry.perception = Some(perception);
            self.list(conversation);
        }
    }

    /// Lifts the obstacles that may be gone, and returns when the first of the rest runs out.
    pub fn review(&mut self, index: &Index, now: Millis) -> Millis {
        let (mut soonest, mut lifted) = (Millis::MAX, Vec::new());
        for (conversation, line) in &mut self.lines {
            match line
                .obstacle
                .take_if(|old| old.until <= now || index.join(&old.speaker) != old.join)
            {
                Some(_) => {
                    lifted.push((line.entries.front().map(|first| first.seq), *conversation))
                }
                None => {
                    soonest = soonest
                        .min(line.obstacle.as_ref().map_or(Millis::MAX, |obstacle| obstacle.until))
                }
            }
        }
        // Whoever asked first gets the last of an offer's stock.
        lifted.sort_unstable();
        for (_, conversation) in lifted {
            self.list(conversation);
        }
        soonest
    }

    /// Up to `limit` entries to try, in order within each line. They stay until they `leave`.
    pub fn take_clear(&mut self, limit: usize) -> Vec<(i64, Entry)> {
        let mut taken: Vec<(i64, Entry)> = Vec::new();
        let share = (limit / self.clear.len().max(1)).max(1);
        while taken.len() < limit {
            let Some(conversation) = self.clear.pop_front() else { break };
            let Some(line) = self.lines.get_mut(&conversation).filter(|line| line.is_listed) else {
                continue;
            };
            line.is_listed = false;
            if line.obstacle.is_none() {
                let perceived = line.entries.iter().take_while(|entry| entry.perception.is_some());
                taken.extend(perceived.take(share).map(|entry| (conversation, entry.clone())));
            }
        }
        taken
    }
}
