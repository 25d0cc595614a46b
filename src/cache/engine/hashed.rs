//! Keys that carry their hash, since one command looks its key's flight up many times.

use std::hash::{BuildHasherDefault, Hash, Hasher};
use std::ops::Deref;

use ahash::RandomState;

use crate::cache::slot::{KeyRef, Place};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hashed<K> {
    pub hash: u64,
    plain: K,
}

pub type At<'a> = Hashed<KeyRef<'a>>;
pub type PlaceMap<V> = hashbrown::HashMap<Hashed<Place>, V, BuildHasherDefault<Carried>>;

impl<'a> At<'a> {
    #[inline]
    pub fn new(key: KeyRef<'a>, hasher: &RandomState) -> Self {
        let hash = hasher.hash_one(key);
        Self { hash, plain: key }
    }

    pub fn to_place(self) -> Hashed<Place> {
        let (hash, plain) = (self.hash, self.plain.into());
        Hashed { hash, plain }
    }
}

impl Hashed<Place> {
    pub fn to_plain(&self) -> Place {
        self.plain.clone()
    }

    #[inline]
    pub fn at(&self) -> At<'_> {
        let (hash, plain) = (self.hash, self.plain.at());
        Hashed { hash, plain }
    }
}

impl<K> Deref for Hashed<K> {
    type Target = K;

    #[inline]
    fn deref(&self) -> &K {
        &self.plain
    }
}

impl<K> Hash for Hashed<K> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

impl hashbrown::Equivalent<Hashed<Place>> for At<'_> {
    #[inline]
    fn equivalent(&self, place: &Hashed<Place>) -> bool {
        let other = place.plain.at();
        // Loads and waiters share their flight's copy of the key.
        self.db == other.db && (std::ptr::eq(self.key, other.key) || self.key == other.key)
    }
}

/// Takes the hash that a key carries as it is.
#[derive(Default)]
pub struct Carried(u64);

impl Hasher for Carried {
    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }

    #[inline]
    fn write(&mut self, hash: &[u8]) {
        self.0 = hash.try_into().map_or(0, u64::from_ne_bytes);
    }
}
