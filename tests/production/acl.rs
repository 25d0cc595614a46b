//! Users who may do only some things, to only some keys.

use crate::aof::{self, with_aof};
use crate::command_table::{ADMIN, call_on, internal, reads, writes};
use crate::history::History;
use crate::support::*;

/// The rule for Redis 7.0 in `docs/cluster.md`.
const APPLICATION_BY_NAME: &str =
    "+@all -@admin -@dangerous -cache.guard -cache.unguard -cache.revoke";

fn user(server: &Server, rules: &str) -> Client {
    server
        .client()
        .all(&[&format!("ACL SETUSER app reset on >secret {rules}")]);
    let mut client = server.client();
    client.all(&["AUTH app secret"]);
    client
}

fn is_denied(client: &mut Client, command: impl Command) -> bool {
    let reply = client.run(command);
    reply.is_error() && code(&reply) == "NOPERM"
}

/// The same call, made directly, in a transaction and in a script.
fn by_every_route(client: &mut Client, call: &[impl AsRef<[u8]>]) -> [Reply; 3] {
    let call: Vec<&[u8]> = call.iter().map(AsRef::as_ref).collect();
    let direct = client.run(("", &call));
    client.all(&["MULTI"]);
    client.run(("", &call));
    let queued = client.run("EXEC").array().remove(0);
    let scripted = client.run(("EVAL", "return redis.pcall(unpack(ARGV))", 0, &call));
    [direct, queued, scripted]
}

#[test]
fn every_command_keeps_to_the_users_key_patterns() {
    let server = patient().start();
    let (mut admin, mut client) = (server.client(), user(&server, "+@all ~own:* %R~shared:*"));
    for command in reads().into_iter().chain(writes()) {
        let mut denied = |key| is_denied(&mut client, ("", call_on(&mut admin, &command, key)));
        let verdicts = ["own:1", "shared:1", "other:1"].map(&mut denied);
        assert_eq!(
            verdicts,
            [false, writes().contains(&command), true],
            "{command}"
        );
    }
    assert!(is_denied(&mut client, "CACHE.MGETORLOCK own:2 other:1"));
}

fn assert_is_an_application(server: &Server, rules: &str) {
    let (mut admin, mut client) = (server.client(), user(server, &format!("{rules} ~*")));
    for command in reads().into_iter().chain(writes()) {
        let call = call_on(&mut admin, &command, "k");
        assert!(!is_denied(&mut client, ("", call)), "{rules}: {command}");
    }
    for command in ADMIN {
        assert!(
            is_denied(&mut client, (command, "k:*")),
            "{rules}: {command}"
        );
    }
}

#[test]
fn the_rule_by_name_keeps_guards_from_an_application_on_every_server() {
    assert_is_an_application(&patient().start(), APPLICATION_BY_NAME);
    assert!(include_str!("../../docs/cluster.md").contains(APPLICATION_BY_NAME));
}

#[needs(redis_7_2)]
#[test]
fn categories_keep_guards_from_an_application() {
    let server = patient().start();
    let mut admin = server.client();
    assert_is_an_application(&server, "+@all -@admin");
    assert_is_an_application(&server, "+@all -@dangerous");
    assert_is_an_application(&server, "+@read +@write");
    if names(&admin.run("ACL CAT")).contains("cacheguard") {
        assert_is_an_application(&server, "+@cacheguard");
    }
}

#[test]
fn a_user_needs_no_more_than_the_commands_that_it_sends() {
    let server = patient().module_args("guard k:* FILTER ids").start();
    let mut admin = server.client();
    admin.all(&["BF.RESERVE ids 0.000001 100", "SET k:plain v"]);
    admin.seal_with("ids", "1");
    let mut client = user(
        &server,
        "+cache.getorlock +cache.set +cache.invalidate ~k:*",
    );
    client.ask("k:plain").has(Hit, "v");
    client.ask("k:2").is(Absent);
    client.all(&["CACHE.INVALIDATE k:2"]);
    let token = client.ask("k:2").lock();
    assert!(client.fill("k:2", token, "v"));
    assert!(admin.run("ACL LOG").array().is_empty());
}

#[test]
fn cache_nulls_hands_out_only_the_users_own_keys_and_keeps_the_rest() {
    let server = patient().start();
    let (mut admin, mut client) = (server.client(), user(&server, "+@all ~own:*"));
    for key in ["secret:1", "own:1", "secret:2"] {
        let token = admin.ask(key).lock();
        admin.run(("CACHE.SETNULL", key, token));
        admin.ask(key).is(Null);
    }
    let replies = by_every_route(&mut client, &["CACHE.NULLS", "*"]);
    let seen: Vec<_> = replies.iter().flat_map(names).collect();
    assert_eq!(seen, ["own:1"]);
    let rest = names(&admin.run("CACHE.NULLS *"));
    assert_eq!(rest, ["secret:1", "secret:2"].map(String::from).into());
}

#[test]
fn no_reply_names_a_key_outside_the_users_patterns() {
    let server = patient()
        .module_args("guard own:* FILTER secret-ids")
        .start();
    let (mut admin, mut client) = (server.client(), user(&server, "+@all ~own:*"));
    admin.seal_with("secret-ids", "1");
    admin.ask("secret:1").lock();
    let _blocked = waiter(&server, "secret:1");
    let calls = [
        "CACHE.EXPLAIN own:1",
        "CACHE.GUARDS",
        "CACHE.STATS own:*",
        "INFO cacheguard",
    ];
    for call in calls {
        for reply in by_every_route(&mut client, &call.split(' ').collect::<Vec<_>>()) {
            let shown = format!("{reply:?}");
            assert!(
                !reply.is_error() && !shown.contains("secret"),
                "{call}: {shown}"
            );
        }
    }
    let explanation = admin.run("CACHE.EXPLAIN own:1").fields();
    assert_eq!(explanation.text("filter"), "secret-ids");
}

#[test]
fn plainget_is_no_way_round_a_password_or_a_key_pattern() {
    let server = patient().module_args("guard k:* PLAINGET yes").start();
    let mut admin = server.client();
    admin.all(&["CACHE.PUT k:1 v", "CACHE.PUT k:2 v"]);
    let mut client = user(&server, "+get +cache.plainget ~k:1");
    assert_eq!(client.run("GET k:1").text(), "v");
    assert!(is_denied(&mut client, "GET k:2"));
    admin.all(&["CONFIG SET requirepass secret"]);
    assert_eq!(code(&server.client().run("GET k:1")), "NOAUTH");
}

/// The arguments are real ones, taken from an AOF, so only the sender can be the reason.
#[test]
fn a_client_cannot_replay_the_internal_commands() {
    let server = with_aof(patient()).start();
    let mut client = server.client();
    History::new(&server, 40).play(500);
    client.all(&["CACHE.INVALIDATETAG some-tag"]);
    let mut recorded = aof::latest_calls(&server);
    // Only AOFs of 0.2.0 hold this one.
    let mut fill = recorded["cache.apply"][..4].to_vec();
    fill[0] = b"CACHE.APPLYFILL".to_vec();
    recorded.insert("cache.applyfill".into(), fill);
    // Only a cluster's AOFs hold this one.
    let no_records = vec![b"CACHE.APPLYRECORDS".to_vec(), vec![0, 0]];
    recorded.insert("cache.applyrecords".into(), no_records);
    // The history's shortest lives must be over. The server's digest still counts keys that have expired.
    std::thread::sleep(std::time::Duration::from_millis(100));
    let contents = || {
        let Contents { guards, keys, .. } = Contents::of(&server);
        (guards, keys)
    };
    let before = contents();
    let internal = internal(&mut client);
    assert!(internal.contains("cache.apply"));
    for command in internal {
        let call = recorded
            .get(&command)
            .unwrap_or_else(|| panic!("{command} is never sent"));
        for reply in by_every_route(&mut client, call) {
            assert!(reply.error().contains("internal"), "{command}: {reply:?}");
        }
    }
    assert_eq!(contents(), before);
}
