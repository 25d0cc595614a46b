//! The rows behind the cache, with every version that each has had.

pub type Version = usize;

#[derive(Clone, Copy, Default)]
pub struct Acknowledged {
    /// Nothing older may be served at all.
    pub any: Version,
    /// Nothing older may be served as fresh; an invalidation with `STALE` raises only this one.
    pub fresh: Version,
}

pub struct Row {
    /// Whether the row existed, by version.
    history: Vec<bool>,
    pub acknowledged: Acknowledged,
    /// A writer has committed and not yet told the cache.
    pub being_written: bool,
}

impl Row {
    pub fn new(exists: bool) -> Self {
        Self {
            history: vec![exists],
            acknowledged: Acknowledged::default(),
            being_written: false,
        }
    }

    pub fn version(&self) -> Version {
        self.history.len() - 1
    }

    /// A row's value is its version.
    pub fn read(&self) -> Option<Vec<u8>> {
        self.history[self.version()].then(|| self.version().to_le_bytes().to_vec())
    }

    pub fn commit(&mut self, exists: bool) {
        self.history.push(exists);
        self.being_written = true;
    }

    pub fn was_just_inserted(&self) -> bool {
        self.history.ends_with(&[false, true])
    }

    pub fn was_missing_since(&self, version: Version) -> bool {
        self.history[version..].contains(&false)
    }
}

pub fn version_of(value: &[u8]) -> Version {
    Version::from_le_bytes(value.try_into().unwrap())
}
