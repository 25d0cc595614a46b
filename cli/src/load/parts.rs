//! The keys that together hold a guard's ids, and which of them takes which id.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use cacheguard_ids::Quoted;
use cacheguard_ids::cluster::{SLOTS, slot_of};

use crate::deployment::{Guard, Placement};

/// Each takes memory here and in Redis, so a column of the wrong values is refused early.
pub const MAX_BUCKETS: u32 = 100_000;

pub struct Part {
    pub name: Vec<u8>,
    /// How many ids the first reading found for it.
    pub ids: u64,
    /// The id of our build, once it is under way.
    pub build: Option<u64>,
}

impl Part {
    fn named(name: Vec<u8>) -> Self {
        Self {
            name,
            ids: 0,
            build: None,
        }
    }
}

/// How the application chooses a key's hash tag.
#[derive(Clone, Copy)]
pub enum Buckets {
    Unused,
    /// The id modulo this number.
    Modulo(u32),
    /// The source gives it.
    Column,
}

pub struct Parts {
    pub all: Vec<Part>,
    guard: Guard,
    placement: Placement,
    buckets: Buckets,
    /// Indexes into `all`.
    by_bucket: HashMap<Vec<u8>, usize>,
    scratch_key: Vec<u8>,
}

impl Parts {
    /// Empty parts are among them, since only a sealed filter can say that its ids are absent.
    pub fn of(guard: Guard, in_cluster: bool, buckets: Buckets) -> Result<Self> {
        let (pattern, placement) = (Quoted::new(&guard.pattern), guard.placement(in_cluster)?);
        match (buckets, guard.has_buckets(), &placement) {
            (Buckets::Unused, true, Placement::ByBucket | Placement::BySlot) => bail!(
                "say what stands for the {{}} in {pattern}: --buckets N for the id modulo N, or --bucket-column"
            ),
            (Buckets::Modulo(_) | Buckets::Column, false, _) => {
                bail!("the pattern {pattern} has no {{}}, and so no buckets")
            }
            _ => {}
        }
        let all = match &placement {
            Placement::Whole(name) => vec![Part::named(name.clone())],
            Placement::BySlot => (0..SLOTS)
                .map(|slot| Part::named(guard.slot_part(slot)))
                .collect(),
            Placement::ByBucket => Vec::new(),
        };
        let mut parts = Self {
            all,
            guard,
            placement,
            buckets,
            by_bucket: HashMap::new(),
            scratch_key: Vec::new(),
        };
        if let (Placement::ByBucket, Buckets::Modulo(count)) = (&parts.placement, buckets) {
            for bucket in 0..count {
                parts.of_bucket(bucket.to_string().as_bytes())?;
            }
        }
        Ok(parts)
    }

    /// The index of the part that takes an id.
    #[inline]
    pub fn place(&mut self, id: &[u8], given_bucket: Option<&[u8]>) -> Result<usize> {
        match self.placement {
            Placement::Whole(_) => Ok(0),
            _ => self.place_among_several(id, given_bucket),
        }
    }

    fn place_among_several(&mut self, id: &[u8], given_bucket: Option<&[u8]>) -> Result<usize> {
        let mut digits = itoa::Buffer::new();
        let bucket = match self.buckets {
            Buckets::Unused => &[][..],
            Buckets::Modulo(count) => {
                let number = str::from_utf8(id)
                    .ok()
                    .and_then(|id| id.parse::<u64>().ok());
                let number = number.with_context(|| {
                    let id = Quoted::new(id);
                    format!("the id {id} is no number, so --buckets cannot place it: use --bucket-column")
                })?;
                digits.format(number % u64::from(count)).as_bytes()
            }
            Buckets::Column => given_bucket
                .filter(|bucket| !bucket.is_empty() && !bucket.contains(&b'}'))
                .with_context(|| {
                    format!(
                        "the bucket of the id {} is empty or has a }}",
                        Quoted::new(id)
                    )
                })?,
        };
        if let Placement::ByBucket = self.placement {
            return self.of_bucket(bucket);
        }
        self.guard.write_key(id, bucket, &mut self.scratch_key);
        Ok(slot_of(&self.scratch_key).into())
    }

    fn of_bucket(&mut self, bucket: &[u8]) -> Result<usize> {
        if let Some(&index) = self.by_bucket.get(bucket) {
            return Ok(index);
        }
        let index = self.all.len();
        ensure!(
            index < MAX_BUCKETS as usize,
            "there are over {MAX_BUCKETS} buckets"
        );
        self.all.push(Part::named(self.guard.bucket_filter(bucket)));
        self.by_bucket.insert(bucket.into(), index);
        Ok(index)
    }
}
