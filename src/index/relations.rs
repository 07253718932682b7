//! A million relations in about 50 MB: a customer is a 16-byte digest, and the rest is small numbers.

use hashbrown::HashTable;
use indexmap::IndexSet;
use sha2::{Digest, Sha256};
use smallvec::SmallVec;

use crate::model::ids::{StaffId, TagId};

/// Set on a word that names a salesperson. The words after it are that relation's tags.
const SALES: u32 = 1 << 31;

/// Half of an id's SHA-256: a third of the id's room, and no more to be forged than the id.
#[derive(Clone, Copy, PartialEq)]
struct Key([u64; 2]);

impl Key {
    fn of(customer: &str) -> Self {
        let digest = Sha256::digest(customer);
        let (halves, _) = digest.as_chunks();
        Self([halves[0], halves[1]].map(u64::from_le_bytes))
    }

    fn hash(self) -> u64 {
        self.0[0]
    }
}

struct Customer {
    key: Key,
    /// One salesperson with up to three tags needs no allocation.
    words: SmallVec<[u32; 4]>,
}

#[derive(Default)]
pub struct Relations {
    /// Places in `customers`. A table is up to half empty, so its slots are kept small.
    places: HashTable<u32>,
    customers: Vec<Customer>,
    /// Salespeople (in lower case) and tags.
    names: IndexSet<Box<str>, foldhash::fast::RandomState>,
    count: usize,
}

impl Relations {
    /// Growing by doubling would leave as much again behind in the allocator.
    pub fn with_room_for(customers: usize) -> Self {
        let room = customers + customers / 8;
        let (places, customers) = (HashTable::with_capacity(room), Vec::with_capacity(room));
        Self { places, customers, ..Self::default() }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn has_seen(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    fn place(&self, key: Key) -> Option<usize> {
        let found = self.places.find(key.hash(), |&at| self.customers[at as usize].key == key);
        found.map(|&at| at as usize)
    }

    pub fn add(&mut self, customer: &str, sales: &StaffId, tags: &[TagId]) {
        let key = Key::of(customer);
        let at = self.place(key).unwrap_or_else(|| {
            let at = self.customers.len();
            self.customers.push(Customer { key, words: SmallVec::new() });
            let rehash = |&at: &u32| self.customers[at as usize].key.hash();
            self.places.insert_unique(key.hash(), at as u32, rehash);
            at
        });
        let mut word = |name: &str| {
            let known = self.names.get_index_of(name);
            known.unwrap_or_else(|| self.names.insert_full(name.into()).0) as u32
        };
        let words = &mut self.customers[at].words;
        words.reserve_exact(1 + tags.len());
        words.push(SALES | word(&sales.folded()));
        words.extend(tags.iter().map(|tag| word(tag)));
        self.count += 1;
    }

    pub fn clear(&mut self, customer: &str) {
        if let Some(at) = self.place(Key::of(customer)) {
            let words = std::mem::take(&mut self.customers[at].words);
            self.count -= words.iter().filter(|&word| word & SALES != 0).count();
        }
    }

    /// Each of the customer's salespeople, with the tags that they gave.
    pub fn of(
        &self,
        customer: &str,
    ) -> impl Iterator<Item = (StaffId, impl Iterator<Item = &str>)> {
        self.ties(Key::of(customer))
    }

    fn ties(&self, key: Key) -> impl Iterator<Item = (StaffId, impl Iterator<Item = &str>)> {
        let words = self.place(key).map_or(&[][..], |at| &self.customers[at].words);
        words.chunk_by(|_, next| next & SALES == 0).map(|tie| {
            (self.name(tie[0] & !SALES).into(), tie[1..].iter().map(|&word| self.name(word)))
        })
    }

    fn name(&self, word: u32) -> &str {
        &self.names[word as usize]
    }
}

/// By content: the numbers depend on the order in which ids were met.
impl PartialEq for Relations {
    fn eq(&self, other: &Self) -> bool {
        let spell = |relations: &Self, key: Key| -> Vec<(StaffId, Vec<TagId>)> {
            let ties = relations.ties(key);
            ties.map(|(sales, tags)| (sales, tags.map(TagId::from).collect())).collect()
        };
        self.count == other.count
            && self
                .customers
                .iter()
                .all(|&Customer { key, .. }| spell(self, key) == spell(other, key))
    }
}
