//! Two parameters that repair what `CONFIG REWRITE` does to `redis.conf`.
//!
//! It writes the `loadmodule` lines in any order, and their arguments without quotes. It also writes
//! every parameter that is not at its default, so these carry what the next start must know.

use std::cell::{Cell, RefCell};

use super::LoadArgs;
use crate::redis::config::Text;
use crate::redis::{Ctx, MainThread, Str};
use crate::syntax::{Quoted, Value};

/// False once another module owns `BF.*`, since that module may load after us next time.
pub static BF_ALIASES: MainThread<Cell<bool>> = MainThread::new(Cell::new(true));
/// The load arguments, one to a line. Empty unless they need quotes.
static EXACT_ARGS: MainThread<RefCell<Vec<u8>>> = MainThread::new(RefCell::new(Vec::new()));

static PARAMETERS: [Text; 2] = [
    Text::new(
        c"bf-aliases",
        || if BF_ALIASES.get() { "yes" } else { "no" }.into(),
        |text| {
            let wanted = Value::new("bf-aliases", text).yes_or_no();
            BF_ALIASES.set(wanted.map_err(|cause| cause.to_string())?);
            Ok(())
        },
    )
    .immutable(),
    Text::new(
        c"load-args",
        || EXACT_ARGS.borrow().clone(),
        |text| {
            EXACT_ARGS.replace(text.into());
            Ok(())
        },
    )
    .immutable(),
];

pub fn register(ctx: Ctx<'_>) -> bool {
    // A library that stays mapped after a failed load still has the values of that attempt.
    BF_ALIASES.set(true);
    EXACT_ARGS.take();
    PARAMETERS.iter().all(|parameter| parameter.register(ctx))
}

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty())
}

/// Reads the load arguments as they were before any rewrite, and keeps them for the next.
pub fn read(given: &[Str]) -> Result<LoadArgs, String> {
    let mut args: Vec<&[u8]> = given.iter().map(Str::bytes).collect();
    let breaks_the_file = |arg: &&&[u8]| arg.iter().any(|byte| b"\"'\n\0".contains(byte));
    if let Some(arg) = args.iter().find(breaks_the_file) {
        return Err(format!(
            "{} has a quote, a line break or a NUL, so CONFIG REWRITE would leave a file that the \
             server cannot read; set this guard with CACHE.GUARD",
            Quoted::new(arg)
        ));
    }
    let exact = EXACT_ARGS.take();
    if !exact.is_empty() && words(&exact).eq(args.iter().copied()) {
        args = exact.split(|&byte| byte == b'\n').collect();
    }
    let mut parsed = LoadArgs::parse(&args).map_err(|cause| match exact.is_empty() {
        true => cause.to_string(),
        false => {
            format!("{cause}; if CONFIG REWRITE has dropped quotes from the line, put them back")
        }
    })?;
    if args.iter().any(|&arg| !words(arg).eq([arg])) {
        EXACT_ARGS.replace(args.join(&b'\n'));
    }
    parsed.bf_aliases &= BF_ALIASES.get();
    Ok(parsed)
}
