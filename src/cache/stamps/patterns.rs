//! The marks of one logical database's patterns.

use super::mark::Mark;
use crate::cache::guard::{Index, Pattern};
use crate::cache::time::Millis;

#[derive(Default)]
pub struct PatternMarks {
    marks: Vec<(Pattern, Mark)>,
    /// Leads to positions in `marks`.
    index: Index<usize>,
}

impl PatternMarks {
    pub fn record(&mut self, pattern: &Pattern, mark: Mark, now: Millis) {
        if let Some((_, known)) = self.marks.iter_mut().find(|(known, _)| known == pattern) {
            *known = known.merged(mark, now);
        } else {
            self.index.insert(pattern, self.marks.len());
            self.marks.push((pattern.clone(), mark));
        }
    }

    #[inline]
    pub fn for_each_match(&self, key: &[u8], mut visit: impl FnMut(&Pattern, Mark)) {
        self.index.for_each_match(key, |position| {
            let (pattern, mark) = &self.marks[position];
            visit(pattern, *mark);
        });
    }

    pub fn all(&self) -> &[(Pattern, Mark)] {
        &self.marks
    }
}
