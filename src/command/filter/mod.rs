//! The table of filter commands. Each `cache.bfx` may also be registered as `bf.x`.

mod add;
mod build;
mod dump;
mod effects;
pub mod guarded;
mod inspect;
mod lookup;
mod values;

use crate::host::registry::Arg::{self, Flag, Integer, Key, Many, Named, OneOf, Optional, Text};
use crate::host::registry::{Access, Command, handler};

const ITEM: Arg = Text(c"item");
const CAPACITY: Arg = Optional(&Named(c"CAPACITY", &Integer(c"capacity")));
const ERROR: Arg = Optional(&Named(c"ERROR", &Text(c"error_rate")));
const EXPANSION: Arg = Optional(&Named(c"EXPANSION", &Integer(c"expansion")));
const NONSCALING: Arg = Optional(&Flag(c"NONSCALING"));

// Adds run even when memory is full. If the server refused them, a sealed filter would never learn
// that it lacks an id; and most adds need no memory.
pub const COMMANDS: &[Command] = &[
    Command {
        name: c"cache.bfreserve",
        handler: handler!(build::reserve),
        arity: -4,
        access: Access::Grow,
        fast: true,
        summary: c"Creates an empty filter with an error rate and a capacity.",
        complexity: c"O(1)",
        args: &[
            Key,
            Text(c"error_rate"),
            Integer(c"capacity"),
            EXPANSION,
            NONSCALING,
        ],
    },
    Command {
        name: c"cache.bfadd",
        handler: handler!(add::add, Echo),
        arity: 3,
        access: Access::Write,
        fast: true,
        summary: c"Adds an item to a filter, which it creates if need be.",
        complexity: c"O(L) for L layers",
        args: &[Key, ITEM],
    },
    Command {
        name: c"cache.bfmadd",
        handler: handler!(add::add_many, Echo),
        arity: -3,
        access: Access::Write,
        fast: true,
        summary: c"Adds items to a filter, which it creates if need be.",
        complexity: c"O(N*L) for N items and L layers",
        args: &[Key, Many(&ITEM)],
    },
    Command {
        name: c"cache.bfinsert",
        handler: handler!(add::insert),
        arity: -4,
        access: Access::Write,
        fast: true,
        summary: c"Adds items to a filter, saying how to create it if it is missing.",
        complexity: c"O(N*L) for N items and L layers",
        args: &[
            Key,
            CAPACITY,
            ERROR,
            EXPANSION,
            Optional(&Flag(c"NOCREATE")),
            NONSCALING,
            Flag(c"ITEMS"),
            Many(&ITEM),
        ],
    },
    Command {
        name: c"cache.bfaddlines",
        handler: handler!(add::add_lines),
        arity: 3,
        access: Access::Write,
        fast: false,
        summary: c"Adds one id for each line of a text, sizing a new filter for them.",
        complexity: c"O(N*L) for N lines and L layers",
        args: &[Key, Text(c"text")],
    },
    Command {
        name: c"cache.bfexists",
        handler: handler!(lookup::exists),
        arity: 3,
        access: Access::Read,
        fast: true,
        summary: c"Says whether an item may be in a filter.",
        complexity: c"O(L) for L layers",
        args: &[Key, ITEM],
    },
    Command {
        name: c"cache.bfmexists",
        handler: handler!(lookup::exists_many),
        arity: -3,
        access: Access::Read,
        fast: true,
        summary: c"Says of each item whether it may be in a filter.",
        complexity: c"O(N*L) for N items and L layers",
        args: &[Key, Many(&ITEM)],
    },
    Command {
        name: c"cache.bfcard",
        handler: handler!(inspect::card),
        arity: 2,
        access: Access::Read,
        fast: true,
        summary: c"Returns the number of items that a filter has counted.",
        complexity: c"O(L) for L layers",
        args: &[Key],
    },
    Command {
        name: c"cache.bfinfo",
        handler: handler!(inspect::info),
        arity: -2,
        access: Access::Read,
        fast: true,
        summary: c"Returns a filter's capacity, size, layers, items and expansion.",
        complexity: c"O(L) for L layers",
        args: &[
            Key,
            Optional(&OneOf(
                c"field",
                &[
                    Flag(c"CAPACITY"),
                    Flag(c"SIZE"),
                    Flag(c"FILTERS"),
                    Flag(c"ITEMS"),
                    Flag(c"EXPANSION"),
                ],
            )),
        ],
    },
    Command {
        name: c"cache.bfdebug",
        handler: handler!(inspect::debug),
        arity: 2,
        access: Access::Read,
        fast: false,
        summary: c"Describes each layer of a filter.",
        complexity: c"O(L) for L layers",
        args: &[Key],
    },
    Command {
        name: c"cache.bfstate",
        handler: handler!(inspect::state),
        arity: 2,
        access: Access::Read,
        fast: true,
        summary: c"Says whether guards trust a filter, and how full it is.",
        complexity: c"O(L) for L layers",
        args: &[Key],
    },
    Command {
        name: c"cache.bfrebuild",
        handler: handler!(build::rebuild),
        arity: -2,
        access: Access::Grow,
        fast: true,
        summary: c"Starts an empty next generation of a filter, and returns its build id.",
        complexity: c"O(L) for L layers",
        args: &[Key, CAPACITY, ERROR],
    },
    Command {
        name: c"cache.bfseal",
        handler: handler!(build::seal),
        arity: -2,
        access: Access::Write,
        fast: true,
        summary: c"Declares a filter complete, so that guards reject the ids that it lacks.",
        complexity: c"O(L) for L layers",
        args: &[
            Key,
            Optional(&Named(c"BUILD", &Integer(c"id"))),
            Optional(&Named(c"EXPECT", &Integer(c"count"))),
        ],
    },
    Command {
        name: c"cache.bfunseal",
        handler: handler!(build::unseal),
        arity: 2,
        access: Access::Write,
        fast: true,
        summary: c"Stops guards from trusting a filter, and abandons any rebuild.",
        complexity: c"O(L) for L layers",
        args: &[Key],
    },
    Command {
        name: c"cache.bfscandump",
        handler: handler!(dump::scan),
        arity: 3,
        access: Access::Read,
        fast: false,
        summary: c"Returns the next chunk of a filter's dump.",
        complexity: c"O(N) for a chunk of N bytes, at most 16 MiB",
        args: &[Key, Integer(c"iterator")],
    },
    Command {
        name: c"cache.bfloadchunk",
        handler: handler!(dump::load),
        arity: 4,
        access: Access::Write,
        fast: false,
        summary: c"Loads a chunk of a filter's dump, cacheguard's or RedisBloom's.",
        complexity: c"O(N) for a chunk of N bytes",
        args: &[Key, Integer(c"iterator"), Text(c"data")],
    },
    Command {
        name: c"cache.bfapply",
        handler: handler!(effects::apply),
        arity: -4,
        access: Access::Internal,
        fast: false,
        summary: c"Internal: the form in which changes to a filter are replicated.",
        complexity: c"O(N) for N bytes",
        args: &[Key, Text(c"effect"), Many(&Text(c"argument"))],
    },
];
