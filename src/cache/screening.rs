//! Asking a guard's filter about an id.

use std::rc::Rc;

use crate::filter::{Filter, Moment, State};

/// The name of a filter's key.
pub type FilterName = Rc<[u8]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilterState {
    Missing,
    /// In a cluster, the filter's name has another hash tag than the key.
    OtherSlot,
    WrongType,
    /// A filter that belongs to a RedisBloom loaded beside us.
    RedisBloom,
    Open,
    Sealed,
    Suspect,
}

impl FilterState {
    /// Completes "the filter ...".
    pub fn why_unusable(self) -> Option<&'static str> {
        Some(match self {
            Self::Missing => "is missing: load it and BF.SEAL it",
            Self::OtherSlot => "has another hash tag than the key, and so counts as missing",
            Self::WrongType => "is a key of another type",
            Self::RedisBloom => {
                "belongs to RedisBloom: copy it with BF.SCANDUMP and CACHE.BFLOADCHUNK"
            }
            Self::Open => "is open: BF.SEAL it once it holds every id",
            Self::Sealed | Self::Suspect => return None,
        })
    }
}

impl From<State> for FilterState {
    fn from(state: State) -> Self {
        match state {
            State::Open => Self::Open,
            State::Sealed => Self::Sealed,
            State::Suspect => Self::Suspect,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub state: FilterState,
    /// Only a filter that is sealed or suspect rejects an id.
    pub rejects: bool,
}

impl From<FilterState> for Verdict {
    fn from(state: FilterState) -> Self {
        let rejects = false;
        Self { state, rejects }
    }
}

#[derive(Clone, Debug)]
pub struct Question<'k> {
    pub filter: FilterName,
    pub id: &'k [u8],
    /// The database takes the id in either letter case.
    pub either_case: bool,
    /// A filter that was declared complete before this may have missed an invalidation.
    pub fed_since: Moment,
}

impl Question<'_> {
    #[inline]
    pub fn put_to(&self, filter: &Filter) -> Verdict {
        let state = filter.state(self.fed_since);
        let rejects = state != State::Open
            && !filter.contains(self.id)
            && !(self.either_case && has_other_case(filter, self.id));
        let state = state.into();
        Verdict { state, rejects }
    }
}

fn has_other_case(filter: &Filter, id: &[u8]) -> bool {
    let text = String::from_utf8_lossy(id);
    let has = |other: String| other.as_bytes() != id && filter.contains(other.as_bytes());
    has(text.to_lowercase()) || has(text.to_uppercase())
}
