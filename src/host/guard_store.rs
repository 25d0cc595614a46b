//! How guards last: in snapshots, in the AOF, on replicas and in `redis.conf`.
//!
//! Everywhere a guard is the arguments of the `CACHE.GUARD` call that makes it. In a snapshot that
//! is the number of guards and, for each, the number of its arguments and then the arguments.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_int};

use redis_module::raw::{self, RedisModuleIO};

use super::barrier::contain;
use super::ctx::{Ctx, Level, log, status};
use super::io::Io;
use super::main_thread::MainThread;
use super::node::{change_guards, inspect, live_time};
use super::string::{OwnedStr, Str};
use super::timer;
use crate::cache::entry::FORMAT_VERSION;
use crate::cache::guard::{Change, Definition, GuardError, Guards};

const GUARD: &CStr = c"CACHE.GUARD";
/// A pattern, `RESET`, and every option with its value fit well within this.
const MAX_ARGS: u64 = 64;

/// What a snapshot that is being read holds. It takes over only if the whole load succeeds.
static INCOMING: MainThread<RefCell<Option<Guards>>> = MainThread::new(RefCell::new(None));
/// The load arguments' guards, until the server has started.
static DECLARED: MainThread<RefCell<Vec<Change>>> = MainThread::new(RefCell::new(Vec::new()));
static OWED_TO_AOF: MainThread<Cell<bool>> = MainThread::new(Cell::new(false));

fn with_args(definition: &Definition, send: impl FnOnce(&[&Str])) {
    let args = definition.to_args();
    let args: Vec<OwnedStr> = args.iter().map(|arg| OwnedStr::new(arg)).collect();
    send(&args.iter().map(|arg| &**arg).collect::<Vec<_>>());
}

pub fn replicate_guard(ctx: Ctx<'_>, definition: &Definition) {
    with_args(definition, |args| ctx.replicate(GUARD, args));
}

fn definitions() -> Vec<Definition> {
    inspect(|engine| engine.guards().definitions().cloned().collect()).unwrap_or_default()
}

fn report(result: Result<Result<(), GuardError>, super::Busy>) {
    if let Ok(Err(cause)) = result {
        log(Level::Warning, format_args!("a guard is left out: {cause}"));
    }
}

pub(super) fn declare(changes: Vec<Change>) {
    DECLARED.replace(changes);
    apply_declared();
    timer::wake_by(0);
}

fn apply_declared() {
    for change in DECLARED.borrow().iter() {
        report(change_guards(|guards| guards.change(change).map(drop)));
    }
}

pub(super) fn loading_started(from_aof: bool) {
    // An AOF goes on to change its guards by commands, so there they cannot wait for the end.
    INCOMING.replace((!from_aof).then(Guards::default));
    if from_aof {
        report(change_guards(|guards| {
            guards.replace_with(&Guards::default())
        }));
    }
}

pub(super) fn loading_ended(ctx: Ctx<'_>) {
    if let Some(incoming) = INCOMING.take() {
        report(change_guards(|guards| guards.replace_with(&incoming)));
    }
    if ctx.is_primary() {
        apply_declared();
    }
}

pub(super) fn loading_failed() {
    INCOMING.take();
}

/// A rewrite without the RDB preamble drops the guards, so they go into the AOF's new tail.
pub(super) fn forked(ctx: Ctx<'_>) {
    if ctx.has_flag(raw::REDISMODULE_CTX_FLAGS_AOF)
        && ctx.server_info(c"persistence", c"aof_rewrite_in_progress") == Some(1)
    {
        OWED_TO_AOF.set(true);
        timer::wake_by(0);
    }
}

pub(super) fn write_what_is_owed(ctx: Ctx<'_>) {
    if !OWED_TO_AOF.get() && DECLARED.borrow().is_empty() {
        return;
    }
    if ctx.writes_are_paused() {
        return timer::wake_by(live_time() + timer::RETRY_WHILE_PAUSED);
    }
    // The AOF and a replica that resumes its stream have not seen the load arguments.
    for change in DECLARED.take().iter().filter(|_| ctx.is_primary()) {
        inspect(|engine| {
            if let Ok(guard) = engine.guards().named(change.pattern.text()) {
                replicate_guard(ctx, &guard.definition);
            }
        });
    }
    if OWED_TO_AOF.take() {
        for definition in definitions() {
            with_args(&definition, |args| ctx.append_to_aof(GUARD, args));
        }
    }
}

pub(super) unsafe extern "C" fn save(io: *mut RedisModuleIO, _when: c_int) {
    // SAFETY: the server's stream.
    let mut io = unsafe { Io::new(io) };
    contain(|| {
        let definitions = definitions();
        io.save_number(definitions.len() as u64);
        for args in definitions.iter().map(Definition::to_args) {
            io.save_number(args.len() as u64);
            args.iter().for_each(|arg| io.save_bytes(arg));
        }
    });
}

/// A snapshot with nothing of ours in it opens without the module.
pub(super) unsafe extern "C" fn save_if_any(io: *mut RedisModuleIO, when: c_int) {
    if contain(|| definitions().is_empty()) == Some(false) {
        // SAFETY: the server's stream.
        unsafe { save(io, when) }
    }
}

pub(super) unsafe extern "C" fn load(
    io: *mut RedisModuleIO,
    version: c_int,
    _when: c_int,
) -> c_int {
    // SAFETY: the server's stream.
    let mut io = unsafe { Io::new(io) };
    let loaded = contain(|| {
        if version != FORMAT_VERSION.into() {
            return Io::accept(Err(format_args!(
                "the guards have format version {version}"
            )));
        }
        let mut loaded = Guards::default();
        for _ in 0..io.load_number()? {
            let count = io.load_number().filter(|&count| count <= MAX_ARGS)?;
            let args: Vec<_> = (0..count).map(|_| io.load_bytes()).collect::<Option<_>>()?;
            let change = Change::parse(args.iter().map(|arg| &**arg));
            Io::accept(change.and_then(|change| loaded.change(&change)))?;
        }
        match INCOMING.borrow_mut().as_mut() {
            Some(incoming) => *incoming = loaded,
            None => report(change_guards(|guards| guards.replace_with(&loaded))),
        }
        Some(())
    });
    status(loaded.flatten().is_some())
}
