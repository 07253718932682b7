//! A sorted map whose writes reach pulls only after a delay, since WeCom's API lags behind its events.

use std::borrow::Borrow;
use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeBounds;

use crate::model::time::Millis;

#[derive(Clone, Copy)]
pub enum View {
    /// With every change so far.
    Actual,
    /// What pulls see, which lacks the changes that are still within the lag.
    Served,
}

pub struct Lagged<K, V> {
    /// What pulls see.
    pub served: BTreeMap<K, V>,
    /// The latest value of every key in `queue`; `None` is a removal.
    ahead: BTreeMap<K, Option<V>>,
    /// The writes that pulls do not see yet, each with when it is due.
    queue: VecDeque<(Millis, K, Option<V>)>,
    /// When a write made now gets served; `None` for at once.
    due: Option<Millis>,
}

impl<K, V> Default for Lagged<K, V> {
    fn default() -> Self {
        Self { served: BTreeMap::new(), ahead: BTreeMap::new(), queue: VecDeque::new(), due: None }
    }
}

impl<K: Ord + Clone, V: Clone> Lagged<K, V> {
    /// Serves the writes that are due, which is all of them if there is no lag.
    pub fn tick(&mut self, now: Millis, lag: Millis) {
        self.due = (lag > 0).then_some(now + lag);
        while let Some((_, key, value)) =
            self.queue.pop_front_if(|(due, ..)| lag <= 0 || *due <= now)
        {
            self.serve(key, value);
        }
        if self.queue.is_empty() {
            self.ahead.clear();
        }
    }

    /// The actual value.
    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.ahead.get(key).map_or_else(|| self.served.get(key), Option::as_ref)
    }

    pub fn at<Q: Ord + ?Sized>(&self, view: View, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        match view {
            View::Actual => self.get(key),
            View::Served => self.served.get(key),
        }
    }

    /// The actual entries in `range`, sorted.
    pub fn entries(&self, range: impl RangeBounds<K> + Clone) -> Vec<(&K, &V)> {
        let settled =
            self.served.range(range.clone()).filter(|(key, _)| !self.ahead.contains_key(key));
        let ahead = self.ahead.range(range).filter_map(|(key, value)| Some((key, value.as_ref()?)));
        let mut entries: Vec<_> = settled.chain(ahead).collect();
        entries.sort_by_key(|&(key, _)| key);
        entries
    }

    pub fn insert(&mut self, key: K, value: V) {
        self.write(key, Some(value));
    }

    pub fn remove(&mut self, key: K) {
        self.write(key, None);
    }

    /// Edits the actual value, if there is one.
    pub fn update<T>(&mut self, key: K, edit: impl FnOnce(&mut V) -> T) -> Option<T> {
        if self.due.is_none() {
            return self.served.get_mut(&key).map(edit);
        }
        let mut value = self.get(&key)?.clone();
        let result = edit(&mut value);
        self.insert(key, value);
        Some(result)
    }

    fn write(&mut self, key: K, value: Option<V>) {
        let Some(due) = self.due else { return self.serve(key, value) };
        self.ahead.insert(key.clone(), value.clone());
        self.queue.push_back((due, key, value));
    }

    fn serve(&mut self, key: K, value: Option<V>) {
        match value {
            Some(value) => self.served.insert(key, value),
            None => self.served.remove(&key),
        };
    }
}
