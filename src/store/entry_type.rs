//! The data type of cached values and null markers.
//!
//! An entry leaves a key or a node as group invalidations have left it, so that what is saved,
//! copied or moved never depends on the stamps of the place where it was.

use std::ffi::CStr;
use std::marker::PhantomData;

use super::entry_block::EntryBlock;
use super::saved::Saved;
use crate::cache::entry::{ARRIVED, Entry, FormatError, Header, Stamp};
use crate::cache::{HeldEntry, Key};
use crate::redis::{
    Ctx, DataType, Defrag, Digest, Io, KeyName, Methods, OpenKey, OwnedStr, is_saving,
};

pub(super) static ENTRY: DataType<EntryBlock> = DataType::new();

/// `CACHE.APPLY key head value [expires-at]` stores any entry.
pub(super) const APPLY: &CStr = c"CACHE.APPLY";

/// From version 2 on, entries, guards and groups each state their own version.
const ENCODING: u8 = 2;

/// The node, as the data type needs it.
pub trait Keeper {
    fn outdated_header(key: Key<'_>, entry: &HeldEntry<'_>) -> Option<Header>;
    fn outdating_databases(key: Key<'_>, entry: &HeldEntry<'_>) -> Vec<i32>;
    /// For an entry that is being read from a snapshot or a dump.
    fn stamp_for_loaded(key: Key<'_>) -> Stamp;
    fn tracked_entry_left(key: Key<'_>);
    fn state_to_save() -> Saved;
    fn state_loaded(saved: Saved);
}

pub fn register<K: Keeper>(ctx: Ctx<'_>) -> bool {
    ENTRY.register::<Entries<K>>(ctx, c"cg-cached", ENCODING)
}

struct Entries<K>(PhantomData<K>);

fn key_of(KeyName { db, name }: KeyName<'_>) -> Key<'_> {
    Key { db, name }
}

fn check_encoding(version: u64) -> Option<()> {
    let known = (1..=ENCODING.into()).contains(&version).then_some(());
    Io::accept(known.ok_or(FormatError::Version(version as u8)))
}

impl<K: Keeper> Entries<K> {
    fn leaving<'a>(key: KeyName<'_>, block: &'a EntryBlock) -> Entry<'a> {
        let (entry, outdated) = (
            block.entry(),
            K::outdated_header(key_of(key), &block.held()),
        );
        outdated.map_or(entry, |header| entry.with_header(header))
    }

    /// `MIGRATE` names the database that the key goes to, and not the one that it is in.
    fn origin<'a>(key: KeyName<'a>, block: &EntryBlock) -> KeyName<'a> {
        let ctx = Ctx::detached();
        let holds_block = || {
            let open = OpenKey::observe(ctx, &OwnedStr::new(key.name), &ENTRY);
            open.value().is_some_and(|held| held.is(block))
        };
        let mut candidates = K::outdating_databases(key_of(key), &block.held()).into_iter();
        let db = candidates.find(|&db| !is_saving() && ctx.in_db(db, holds_block) == Some(true));
        db.map_or(key, |db| KeyName { db, ..key })
    }
}

impl<K: Keeper> Methods for Entries<K> {
    type Value = EntryBlock;
    const HAS_AUXILIARY: bool = true;

    fn load(io: &mut Io, KeyName { db, name }: KeyName<'_>, version: u64) -> Option<EntryBlock> {
        check_encoding(version)?;
        let (head, value) = (io.load_bytes()?, io.load_bytes()?);
        EntryBlock::new(
            Io::accept(Entry::decode(&head, &value))?,
            K::stamp_for_loaded(Key { db, name }),
        )
    }

    fn save(io: &mut Io, key: KeyName<'_>, block: &EntryBlock) {
        let entry = Self::leaving(Self::origin(key, block), block);
        io.save_bytes(&entry.head());
        io.save_bytes(entry.value);
    }

    fn rewrite(io: &mut Io, key: KeyName<'_>, block: &EntryBlock) {
        let entry = Self::leaving(key, block);
        let [key, head, value] = [key.name, &entry.head(), entry.value].map(OwnedStr::new);
        io.emit(APPLY, &[&key, &head, &value]);
    }

    fn digest(digest: Digest, key: KeyName<'_>, block: &EntryBlock) {
        let entry = Self::leaving(key, block);
        digest.add([&entry.head(), entry.value]);
    }

    fn copy(from: KeyName<'_>, block: &EntryBlock) -> Option<EntryBlock> {
        EntryBlock::new(Self::leaving(from, block), ARRIVED)
    }

    /// `RENAME` and `MOVE` take this very block to another key.
    fn unlink(key: KeyName<'_>, block: &mut EntryBlock) {
        let (key, held) = (key_of(key), block.held());
        if held.tracked {
            K::tracked_entry_left(key);
        }
        if K::outdated_header(key, &held).is_some() {
            block.mark_empty();
        }
        block.mark_tracked(false);
        block.mark_listed(0);
        block.set_stamp(ARRIVED);
    }

    fn relocate(defrag: &mut Defrag, block: EntryBlock) -> EntryBlock {
        block.relocate(defrag)
    }

    fn memory(block: &EntryBlock) -> usize {
        block.memory()
    }

    fn has_auxiliary() -> bool {
        !K::state_to_save().is_empty()
    }

    fn save_auxiliary(io: &mut Io) {
        K::state_to_save().save(io);
    }

    fn load_auxiliary(io: &mut Io, version: u64) -> Option<()> {
        check_encoding(version)?;
        Saved::load(io, version).map(K::state_loaded)
    }
}
