//! A compact table of relations, which holds a million in about 50 MB.
//!
//! A customer is identified by 16 bytes of their id's digest. Salespeople and tags are numbered,
//! and a customer's relations are one list of those numbers: a salesperson, then that relation's
//! tags, then the next salesperson.

use hashbrown::HashTable;
use indexmap::IndexSet;
use sha2::{Digest, Sha256};
use smallvec::SmallVec;

use crate::model::ids::{StaffId, TagId};

/// Set on a number that stands for a salesperson rather than a tag.
const SALES: u32 = 1 << 31;

/// Half of the id's SHA-256. It takes a third of the id's memory, and a collision is still
/// infeasible.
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
    numbers: SmallVec<[u32; 4]>,
}

#[derive(Default)]
pub struct Relations {
    /// Indexes into `customers`. A hash table can be half empty, so its entries are kept small.
    positions: HashTable<u32>,
    customers: Vec<Customer>,
    /// The ids of salespeople (in lower case) and tags. An id's position here is its number.
    names: IndexSet<Box<str>, foldhash::fast::RandomState>,
    count: usize,
}

impl Relations {
    /// Allocates once, with an eighth to spare. Growing by doubling would leave the allocator
    /// holding as much freed memory again.
    pub fn with_capacity(customers: usize) -> Self {
        let capacity = customers + customers / 8;
        let (positions, customers) =
            (HashTable::with_capacity(capacity), Vec::with_capacity(capacity));
        Self { positions, customers, ..Self::default() }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn has_seen(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    fn position(&self, key: Key) -> Option<usize> {
        let found = self.positions.find(key.hash(), |&at| self.customers[at as usize].key == key);
        found.map(|&at| at as usize)
    }

    pub fn add(&mut self, customer: &str, sales: &StaffId, tags: &[TagId]) {
        let key = Key::of(customer);
        let at = self.position(key).unwrap_or_else(|| {
            let at = self.customers.len();
            self.customers.push(Customer { key, numbers: SmallVec::new() });
            let rehash = |&at: &u32| self.customers[at as usize].key.hash();
            self.positions.insert_unique(key.hash(), at as u32, rehash);
            at
        });
        let mut number = |name: &str| {
            let known = self.names.get_index_of(name);
            known.unwrap_or_else(|| self.names.insert_full(name.into()).0) as u32
        };
        let numbers = &mut self.customers[at].numbers;
        numbers.reserve_exact(1 + tags.len());
        numbers.push(SALES | number(&sales.folded()));
        numbers.extend(tags.iter().map(|tag| number(tag)));
        self.count += 1;
    }

    pub fn clear(&mut self, customer: &str) {
        if let Some(at) = self.position(Key::of(customer)) {
            let numbers = std::mem::take(&mut self.customers[at].numbers);
            self.count -= numbers.iter().filter(|&number| number & SALES != 0).count();
        }
    }

    /// Each of the customer's salespeople, with the tags that they gave.
    pub fn of(
        &self,
        customer: &str,
    ) -> impl Iterator<Item = (StaffId, impl Iterator<Item = &str>)> {
        self.by_key(Key::of(customer))
    }

    fn by_key(&self, key: Key) -> impl Iterator<Item = (StaffId, impl Iterator<Item = &str>)> {
        let numbers = self.position(key).map_or(&[][..], |at| &self.customers[at].numbers);
        numbers.chunk_by(|_, next| next & SALES == 0).map(|relation| {
            (
                self.name(relation[0] & !SALES).into(),
                relation[1..].iter().map(|&number| self.name(number)),
            )
        })
    }

    fn name(&self, number: u32) -> &str {
        &self.names[number as usize]
    }
}

/// Compares ids rather than numbers, which depend on the order of insertion.
impl PartialEq for Relations {
    fn eq(&self, other: &Self) -> bool {
        let with_ids = |relations: &Self, key: Key| -> Vec<(StaffId, Vec<TagId>)> {
            let by_key = relations.by_key(key);
            by_key.map(|(sales, tags)| (sales, tags.map(TagId::from).collect())).collect()
        };
        self.count == other.count
            && self
                .customers
                .iter()
                .all(|&Customer { key, .. }| with_ids(self, key) == with_ids(other, key))
    }
}
