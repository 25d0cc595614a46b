//! What the server says of the module's commands, to clients, proxies and `redis-cli`.

use std::collections::BTreeSet;

use crate::support::*;

const READS: &str = "cache.get cache.plainget cache.explain";
const WRITES: &str = "cache.getorlock cache.mgetorlock cache.set cache.setnull cache.unlock \
    cache.extend cache.invalidate cache.put";
const FILTER_READS: &str = "exists mexists card info scandump debug state";
const FILTER_WRITES: &str = "reserve add madd insert loadchunk addlines rebuild seal unseal";
pub const ADMIN: [&str; 3] = ["cache.guard", "cache.unguard", "cache.revoke"];
pub const KEYLESS: [&str; 7] = [
    "cache.guards",
    "cache.stats",
    "cache.nulls",
    "cache.room",
    "cache.loads",
    "cache.invalidatetag",
    "cache.invalidateall",
];
const INTERNAL_KEYLESS: [&str; 2] = ["cache.applygroup", "cache.applyrecords"];

fn with_filter_commands(cache: &str, filter: &str) -> Vec<String> {
    let both = |name| [format!("bf.{name}"), format!("cache.bf{name}")];
    let cache = cache.split_whitespace().map(String::from);
    cache.chain(filter.split(' ').flat_map(both)).collect()
}

pub fn reads() -> Vec<String> {
    with_filter_commands(READS, FILTER_READS)
}

pub fn writes() -> Vec<String> {
    with_filter_commands(WRITES, FILTER_WRITES)
}

fn registered(client: &mut Client) -> BTreeSet<String> {
    let names = names(&client.run("COMMAND LIST FILTERBY MODULE cacheguard"));
    names.iter().map(|name| name.to_lowercase()).collect()
}

/// Whatever is not named above, so that a new command cannot escape these tests.
pub fn internal(client: &mut Client) -> BTreeSet<String> {
    let others = ADMIN.into_iter().chain(KEYLESS).map(String::from);
    let public = reads().into_iter().chain(writes()).chain(others).collect();
    &registered(client) - &public
}

/// The command with as many arguments as it needs, the first of them `key`.
pub fn call_on(client: &mut Client, command: &str, key: &str) -> Vec<String> {
    let arity = describe(client, command).arity.unsigned_abs() as usize;
    let words = [command, key].into_iter().chain(std::iter::repeat("1"));
    words.take(arity).map(String::from).collect()
}

struct Description {
    arity: i64,
    flags: BTreeSet<String>,
    /// First, last and step.
    keys: [i64; 3],
    categories: BTreeSet<String>,
    tips: BTreeSet<String>,
    key_flags: Vec<BTreeSet<String>>,
}

fn describe(client: &mut Client, command: &str) -> Description {
    let info = client.run(("COMMAND INFO", command)).array()[0].array();
    let key_flags = |spec: &Reply| names(spec.fields().reply("flags"));
    Description {
        arity: info[1].int(),
        flags: names(&info[2]),
        keys: [3, 4, 5].map(|index| info[index].int()),
        categories: names(&info[6]),
        tips: names(&info[7]),
        key_flags: info[8].array().iter().map(key_flags).collect(),
    }
}

#[test]
fn every_command_declares_its_keys_at_fixed_positions() {
    let server = Server::start();
    let mut client = server.client();
    for command in registered(&mut client) {
        let description = describe(&mut client, &command);
        assert_eq!(command.matches('.').count(), 1, "{command}");
        assert!(!description.flags.contains("movablekeys"), "{command}");
        if [&ADMIN[..], &KEYLESS, &INTERNAL_KEYLESS]
            .concat()
            .contains(&&*command)
        {
            assert_eq!(description.keys, [0; 3], "{command}");
            continue;
        }
        let last = if command == "cache.mgetorlock" { -1 } else { 1 };
        assert_eq!(description.keys, [1, last, 1], "{command}");
        let call = call_on(&mut client, &command, "k");
        assert_eq!(
            names(&client.run(("COMMAND GETKEYS", call))),
            ["k".into()].into()
        );
    }
}

#[test]
fn reads_and_writes_are_flagged_as_such() {
    let server = Server::start();
    let mut client = server.client();
    for (commands, flag, key_flag) in [(reads(), "readonly", "RO"), (writes(), "write", "RW")] {
        for command in commands {
            let description = describe(&mut client, &command);
            // These two must be served while the server refuses writes.
            if command.ends_with("getorlock") {
                assert!(
                    description
                        .flags
                        .is_disjoint(&["readonly".into(), "write".into()].into())
                );
            } else {
                assert!(description.flags.contains(flag), "{command}");
            }
            assert!(description.key_flags[0].contains(key_flag), "{command}");
        }
    }
}

#[needs(redis_7_2)]
#[test]
fn every_command_has_its_acl_categories() {
    let server = Server::start();
    let mut client = server.client();
    let has_own = names(&client.run("ACL CAT")).contains("cacheguard");
    let restricted = internal(&mut client)
        .into_iter()
        .chain(ADMIN.map(String::from));
    let kinds = [
        (reads(), "@read"),
        (writes(), "@write"),
        (restricted.collect(), "@admin"),
    ];
    for (commands, kind) in kinds {
        for command in commands {
            let categories = describe(&mut client, &command).categories;
            let has = |category| categories.contains(category);
            assert!(
                has(kind) && has("@fast") != has("@slow"),
                "{command}: {categories:?}"
            );
            assert_eq!(has("@dangerous"), kind == "@admin", "{command}");
            assert_eq!(has("@cacheguard"), has_own && kind != "@admin", "{command}");
        }
    }
}

#[test]
fn guard_commands_carry_the_tip_that_sends_them_to_all_shards() {
    let server = Server::start();
    for command in ADMIN {
        let tips = describe(&mut server.client(), command).tips;
        assert!(
            tips.contains("request_policy:all_shards"),
            "{command}: {tips:?}"
        );
    }
}

/// The fewest words that a documented argument takes.
fn required_words(argument: &Reply) -> i64 {
    let fields = argument.fields();
    if fields
        .0
        .get("flags")
        .is_some_and(|flags| names(flags).contains("optional"))
    {
        return 0;
    }
    let parts = fields
        .0
        .get("arguments")
        .map(Reply::array)
        .unwrap_or_default();
    let parts = parts.iter().map(required_words);
    i64::from(fields.0.contains_key("token"))
        + match &*fields.text("type") {
            "pure-token" => 0,
            "oneof" => parts.min().unwrap(),
            "block" => parts.sum(),
            _ => 1,
        }
}

#[test]
fn every_command_has_docs_whose_arguments_fit_its_arity() {
    let server = Server::start();
    let mut client = server.client();
    for command in registered(&mut client) {
        let docs = client.run(("COMMAND DOCS", &command)).pairs()[0].1.fields();
        for field in ["summary", "since", "complexity"] {
            assert!(!docs.text(field).is_empty(), "{command} has no {field}");
        }
        let arguments = docs
            .0
            .get("arguments")
            .map(Reply::array)
            .unwrap_or_default();
        let words = 1 + arguments.iter().map(required_words).sum::<i64>();
        assert_eq!(
            words,
            describe(&mut client, &command).arity.abs(),
            "{command}"
        );
    }
}
