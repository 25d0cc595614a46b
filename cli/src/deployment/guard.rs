//! A guard as `CACHE.GUARDS` lists it, and where its ids are kept.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use cacheguard_ids::cluster::{hashed_part, part_name, slot_of};
use cacheguard_ids::pattern::{fixed_hash_tag, with_hash_tag};
use cacheguard_ids::{IdRule, Quoted};
use memchr::memchr;
use redis::cmd;

use super::Node;

#[derive(Clone, PartialEq)]
pub struct Guard {
    pub pattern: Vec<u8>,
    options: BTreeMap<String, Vec<u8>>,
}

pub enum Placement {
    /// This key holds every id.
    Whole(Vec<u8>),
    /// There is a filter for each hash tag of the keys.
    ByBucket,
    /// There is a part in each slot of the cluster.
    BySlot,
}

impl Guard {
    pub fn all_on(node: &mut Node) -> Result<Vec<Self>> {
        let guards: BTreeMap<_, _> = node.ask(&cmd("CACHE.GUARDS"))?;
        let guard = |(pattern, options)| Self { pattern, options };
        Ok(guards.into_iter().map(guard).collect())
    }

    /// `None` also if the user's ACL hides the filter's key.
    pub fn filter(&self) -> Option<&[u8]> {
        self.options.get("filter").map(Vec::as_slice)
    }

    pub fn rule(&self) -> Result<IdRule> {
        let name = self.options.get("id").map_or(&b"any"[..], Vec::as_slice);
        let known = IdRule::NAMED.iter().find(|it| it.0.as_bytes() == name);
        let unknown = || {
            format!(
                "this version of the tool lacks the rule ID {}",
                Quoted::new(name)
            )
        };
        Ok(known.with_context(unknown)?.1)
    }

    /// Do its keys have a hash tag of the application's choosing?
    pub fn has_buckets(&self) -> bool {
        placeholder_in(&self.pattern).is_some()
    }

    /// Writes the key of an id into `key`.
    pub fn write_key(&self, id: &[u8], bucket: &[u8], key: &mut Vec<u8>) {
        let star = memchr(b'*', &self.pattern).unwrap_or(0);
        key.clear();
        extend_with_tag(key, &self.pattern[..star], bucket);
        key.extend_from_slice(id);
        extend_with_tag(key, &self.pattern[star + 1..], bucket);
    }

    pub fn bucket_filter(&self, bucket: &[u8]) -> Vec<u8> {
        let mut name = Vec::new();
        extend_with_tag(&mut name, self.filter().unwrap_or_default(), bucket);
        name
    }

    pub fn slot_part(&self, slot: u16) -> Vec<u8> {
        part_name(self.filter().unwrap_or_default(), &self.pattern, slot)
    }

    pub fn placement(&self, in_cluster: bool) -> Result<Placement> {
        let pattern = Quoted::new(&self.pattern);
        let Some(filter) = self.filter() else {
            bail!(
                "the guard {pattern} has no filter that this user may read: set one with CACHE.GUARD {pattern} FILTER name"
            );
        };
        Ok(if placeholder_in(filter).is_some() {
            Placement::ByBucket
        } else if !in_cluster || self.keys_have_tag(hashed_part(filter)) {
            Placement::Whole(filter.into())
        } else if filter.contains(&b'{') {
            bail!(
                "the filter {} has another hash tag than the keys {pattern}, so a cluster never consults it: name one without braces",
                Quoted::new(filter)
            );
        } else if let Some(tag) = fixed_hash_tag(&self.pattern) {
            Placement::Whole(self.slot_part(slot_of(tag)))
        } else {
            Placement::BySlot
        })
    }

    /// Does the pattern spell out this hash tag, before the id or after it?
    fn keys_have_tag(&self, tag: &[u8]) -> bool {
        let mut key = Vec::new();
        [b"1", b"2"].into_iter().all(|sample| {
            self.write_key(sample, sample, &mut key);
            hashed_part(&key) == tag
        })
    }
}

fn placeholder_in(text: &[u8]) -> Option<usize> {
    text.windows(2).position(|pair| pair == b"{}")
}

/// Appends `text`, with `tag` between the braces of any `{}`.
fn extend_with_tag(out: &mut Vec<u8>, text: &[u8], tag: &[u8]) {
    match placeholder_in(text) {
        Some(at) => out.extend(with_hash_tag(text, at, tag).into_iter().flatten()),
        None => out.extend_from_slice(text),
    }
}
