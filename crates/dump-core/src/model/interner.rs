//! String interning. A million records typically share a few thousand names.

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::{
    hash::BuildHasher,
    num::NonZeroU32,
    ops::{Index, Range},
    sync::LazyLock,
};

/// Shared by all interners, so that a string keeps its hash when it is copied to another.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// Identifies a string in one [`StringInterner`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Symbol(NonZeroU32);

impl Symbol {
    /// The string's index in its [`StringInterner`], from 0.
    #[inline]
    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }

    #[inline]
    pub fn from_index(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }
}

/// A set of strings, each stored once.
#[derive(Clone, Debug, Default)]
pub struct StringInterner {
    bytes: String,
    ends: Vec<usize>,
    /// The hashes of the first strings, which `lookup` indexes. `intern` fills both lazily, because
    /// most deserialised interners are never modified.
    hashes: Vec<u64>,
    lookup: HashTable<Symbol>,
}

impl StringInterner {
    pub fn intern(&mut self, string: &str) -> Symbol {
        self.intern_hashed(string, HASHER.hash_one(string))
    }

    /// Interns the string that `symbol` identifies in `source`.
    fn intern_from(&mut self, source: &Self, symbol: Symbol) -> Symbol {
        match source.hashes.get(symbol.index()) {
            Some(&hash) => self.intern_hashed(&source[symbol], hash),
            None => self.intern(&source[symbol]),
        }
    }

    fn intern_hashed(&mut self, string: &str, hash: u64) -> Symbol {
        let Self { bytes, ends, hashes, lookup } = self;
        for symbol in (hashes.len()..ends.len()).map(Symbol::from_index) {
            hashes.push(HASHER.hash_one(resolve_symbol(bytes, ends, symbol)));
            lookup.insert_unique(hashes[symbol.index()], symbol, |other| hashes[other.index()]);
        }
        if let Some(&symbol) =
            lookup.find(hash, |&symbol| resolve_symbol(bytes, ends, symbol) == string)
        {
            return symbol;
        }
        let symbol = Symbol::from_index(ends.len());
        lookup.insert_unique(hash, symbol, |other| hashes[other.index()]);
        hashes.push(hash);
        bytes.push_str(string);
        ends.push(bytes.len());
        symbol
    }

    /// Interns every string of `source`, and returns the new symbols by their old index.
    pub(super) fn intern_all(&mut self, source: &Self) -> Vec<Symbol> {
        (0..source.len()).map(|index| self.intern_from(source, Symbol::from_index(index))).collect()
    }

    /// Returns the symbol of `string`, if it is interned.
    pub(super) fn find_symbol(&self, string: &str) -> Option<Symbol> {
        let hash = HASHER.hash_one(string);
        if let Some(&symbol) = self.lookup.find(hash, |&symbol| &self[symbol] == string) {
            return Some(symbol);
        }
        // Comparing lengths first avoids loading the bytes of most strings outside `lookup`.
        (self.lookup.len()..self.len()).map(Symbol::from_index).find(|&symbol| {
            let range = get_byte_range(&self.ends, symbol);
            range.len() == string.len() && &self.bytes[range] == string
        })
    }

    /// Interns a shape as comma-separated lengths: `2,3`, or an empty string for a scalar.
    pub fn intern_shape(&mut self, shape: &[u64]) -> Symbol {
        self.intern(&itertools::join(shape, ","))
    }

    /// Parses a shape that [`intern_shape`](Self::intern_shape) stored.
    pub(super) fn iter_shape(&self, symbol: Symbol) -> impl Iterator<Item = u64> {
        self[symbol].split(',').filter_map(|len| len.parse().ok())
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// Every string, in the order of [`Symbol::index`].
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|index| &self[Symbol::from_index(index)])
    }

    pub fn memory_bytes(&self) -> usize {
        let word_count = self.ends.capacity() + self.hashes.capacity();
        self.bytes.capacity() + word_count * 8 + self.lookup.allocation_size()
    }
}

#[inline]
fn resolve_symbol<'a>(bytes: &'a str, ends: &[usize], symbol: Symbol) -> &'a str {
    &bytes[get_byte_range(ends, symbol)]
}

#[inline]
fn get_byte_range(ends: &[usize], symbol: Symbol) -> Range<usize> {
    let index = symbol.index();
    let start = if index == 0 { 0 } else { ends[index - 1] };
    start..ends[index]
}

/// Returns a function that maps a symbol of `source` to one of `destination`, and interns the
/// string on first use.
pub(super) fn create_symbol_mapper<'a>(
    source: &'a StringInterner,
    destination: &'a mut StringInterner,
) -> impl FnMut(Symbol) -> Symbol + 'a {
    let mut cache = foldhash::HashMap::default();
    move |symbol| *cache.entry(symbol).or_insert_with(|| destination.intern_from(source, symbol))
}

impl Index<Symbol> for StringInterner {
    type Output = str;

    #[inline]
    fn index(&self, symbol: Symbol) -> &str {
        resolve_symbol(&self.bytes, &self.ends, symbol)
    }
}

impl Serialize for StringInterner {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.bytes, &self.ends).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for StringInterner {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (bytes, ends) = Deserialize::deserialize(deserializer)?;
        Ok(Self { bytes, ends, ..Self::default() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn find_symbol_works_before_and_after_deserialisation() {
        let mut original = StringInterner::default();
        let strings = ["ab", "", "cd", "abc"];
        let symbols = strings.map(|string| Some(original.intern(string)));
        let json = serde_json::to_string(&original).unwrap();
        for interner in [original, serde_json::from_str(&json).unwrap()] {
            assert_eq!(strings.map(|string| interner.find_symbol(string)), symbols);
            assert_eq!(interner.find_symbol("ef"), None);
        }
    }
}
