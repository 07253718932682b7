//! A million relations in about 85 MB: each id is stored once, and the rest is small numbers.

use smallvec::SmallVec;
use string_interner::backend::BucketBackend;
use string_interner::symbol::SymbolU32;
use string_interner::{StringInterner, Symbol};

use crate::model::ids::{StaffId, TagId};

type Names = StringInterner<BucketBackend<SymbolU32>, foldhash::fast::RandomState>;

/// Set on a word that names a salesperson. The words after it are that relation's tags.
const SALES: u32 = 1 << 31;

pub struct Relations {
    customers: Names,
    /// Salespeople (in lower case) and tags.
    names: Names,
    /// By customer number. One salesperson with up to three tags needs no allocation.
    words: Vec<SmallVec<[u32; 4]>>,
    count: usize,
}

impl Default for Relations {
    fn default() -> Self {
        Self::with_room_for(0)
    }
}

impl Relations {
    /// Growing by doubling would leave as much again behind in the allocator.
    pub fn with_room_for(customers: usize) -> Self {
        let room = customers + customers / 8;
        Self {
            customers: Names::with_capacity(room),
            names: Names::new(),
            words: Vec::with_capacity(room),
            count: 0,
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn add(&mut self, customer: &str, sales: &StaffId, tags: &[TagId]) {
        let number = self.customers.get_or_intern(customer).to_usize();
        if number == self.words.len() {
            self.words.push(SmallVec::new());
        }
        let mut word = |name: &str| self.names.get_or_intern(name).to_usize() as u32;
        let words = &mut self.words[number];
        words.reserve_exact(1 + tags.len());
        words.push(SALES | word(&sales.folded()));
        words.extend(tags.iter().map(|tag| word(tag)));
        self.count += 1;
    }

    pub fn clear(&mut self, customer: &str) {
        if let Some(symbol) = self.customers.get(customer) {
            let words = std::mem::take(&mut self.words[symbol.to_usize()]);
            self.count -= words.iter().filter(|&word| word & SALES != 0).count();
        }
    }

    /// Each of the customer's salespeople, with the tags that they gave.
    pub fn of(
        &self,
        customer: &str,
    ) -> impl Iterator<Item = (StaffId, impl Iterator<Item = &str>)> {
        let words = self.customers.get(customer).map_or(&[][..], |at| &self.words[at.to_usize()]);
        words.chunk_by(|_, next| next & SALES == 0).map(|tie| {
            (self.name(tie[0] & !SALES).into(), tie[1..].iter().map(|&word| self.name(word)))
        })
    }

    fn name(&self, word: u32) -> &str {
        let symbol = SymbolU32::try_from_usize(word as usize);
        symbol.and_then(|symbol| self.names.resolve(symbol)).unwrap_or_default()
    }
}

/// By content: the numbers depend on the order in which ids were met.
impl PartialEq for Relations {
    fn eq(&self, other: &Self) -> bool {
        let spell = |relations: &Self, customer: &str| -> Vec<(StaffId, Vec<TagId>)> {
            let ties = relations.of(customer);
            ties.map(|(sales, tags)| (sales, tags.map(TagId::from).collect())).collect()
        };
        self.count == other.count
            && self.customers.iter().all(|(_, id)| spell(self, id) == spell(other, id))
    }
}
