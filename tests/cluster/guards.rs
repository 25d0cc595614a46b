//! One set of guards.

use crate::fleet::*;
use crate::support::*;

fn ttls(fleet: &Fleet, pattern: &str) -> Vec<Option<String>> {
    let shards = 0..fleet.cluster.nodes.len();
    let readers = shards.flat_map(|shard| fleet.readers(shard));
    let mut ttls: Vec<_> = readers
        .map(|mut it| option(&mut it, pattern, "ttl"))
        .collect();
    ttls.dedup();
    ttls
}

#[test]
fn a_guard_sent_to_one_primary_holds_on_all_through_a_failover_and_on_a_new_shard() {
    let mut fleet =
        Fleet::with_replicas(Server::with().module_args("guard p:* TTL 1m guard old:*"));
    confirmed(&mut fleet.client(0), "CACHE.GUARD p:* TTL 7m").ok();
    confirmed(&mut fleet.client(1), "CACHE.GUARD p:* ID uint").ok();
    assert_eq!(fleet.client(2).run("CACHE.UNGUARD old:*").int(), 1);
    for mut client in fleet.clients() {
        assert_eq!(client.patterns(), ["*", "p:*"]);
        assert_eq!(option(&mut client, "p:*", "id").unwrap(), "uint");
    }
    assert_eq!(ttls(&fleet, "p:*"), [Some("7m".into())]);

    // Only what the replicas were sent is left to outrank the newcomer's configuration.
    (0..3).for_each(|shard| fleet.fail_over(shard));
    let stale = "guard p:* ID uuid TTL 1m guard old:* guard other:*";
    fleet.add_shard(Server::with().module_args(stale));
    assert_eq!(ttls(&fleet, "p:*"), [Some("7m".into())]);
    assert_eq!(fleet.client(3).patterns(), ["*", "p:*"]);
    assert_eq!(option(&mut fleet.client(3), "p:*", "id").unwrap(), "uint");
    let log = fleet.cluster.nodes[3].log();
    assert!(
        log.contains("guard 'p:*' is now as the cluster has it"),
        "{log}"
    );
    confirmed(&mut fleet.client(3), "CACHE.GUARD p:* TTL 8m").ok();
    assert_eq!(ttls(&fleet, "p:*"), [Some("8m".into())]);
}

fn commands_outlast_a_restart_of_all(persistence: &str, save: impl Fn(&Server)) {
    let configured = Server::with().module_args("guard p:* TTL 1m guard old:* TTL 1m");
    let mut fleet = Fleet::start(configured.config(persistence));
    confirmed(&mut fleet.client(0), "CACHE.GUARD p:* TTL 7m").ok();
    confirmed(&mut fleet.client(0), "CACHE.UNGUARD old:*");
    fleet.cluster.nodes.iter().for_each(save);
    fleet.cluster.nodes.iter_mut().for_each(Server::stop);
    fleet.cluster.nodes.iter_mut().for_each(Server::start_again);
    fleet.await_calm();
    assert_eq!(ttls(&fleet, "p:*"), [Some("7m".into())]);
    assert_eq!(ttls(&fleet, "old:*"), [None]);
    assert!(
        fleet.cluster.nodes[1]
            .log()
            .contains("guard 'old:*' is removed")
    );
}

#[test]
fn what_was_set_by_command_wins_over_the_configuration_after_a_restart_from_snapshots() {
    commands_outlast_a_restart_of_all("", |node| node.client().all(&["SAVE"]));
}

#[test]
fn what_was_set_by_command_wins_over_the_configuration_after_a_restart_from_rewritten_aofs() {
    let persistence = "appendonly yes\naof-use-rdb-preamble no";
    commands_outlast_a_restart_of_all(persistence, |node| node.client().rewrite_aof());
}

#[test]
fn a_node_that_has_not_caught_up_rejects_no_id_and_makes_changes_wait() {
    let mut fleet = Fleet::start(Server::with().module_args("guard {b}:* ID uint FILTER {b}ids"));
    fleet.client(0).seal_with("{b}ids", "1");
    fleet.client(0).all(&["SAVE"]);
    fleet.cluster.nodes[0].stop();
    fleet.cluster.nodes[1].freeze();
    fleet.cluster.nodes[0].start_again();
    let mut client = fleet.client(0);
    eventually("it serves", || !client.run("BF.SEAL {b}ids").is_error());
    assert_eq!(client.stats().int("cluster_behind"), 1);
    let token = client.ask("{b}:x").lock();
    client.ask("{b}:2").is(Limited);
    client.run(("CACHE.UNLOCK {b}:x", token));
    let refusal = client.run("CACHE.GUARD q:* TTL 1m").error();
    assert!(
        refusal.starts_with("UNCONFIRMED this node has not caught up"),
        "{refusal}"
    );
    assert_eq!(option(&mut client, "q:*", "ttl"), None);

    client.send("CACHE.GUARD q:* TTL 1m");
    fleet.cluster.nodes[1].thaw();
    if client.recv().is_error() {
        confirmed(&mut client, "CACHE.GUARD q:* TTL 1m");
    }
    assert_eq!(ttls(&fleet, "q:*"), [Some("1m".into())]);
    client.ask("{b}:x").is(Invalid);
    client.ask("{b}:2").is(Absent);
}

#[test]
fn transactions_and_scripts_cannot_wait_for_other_primaries() {
    let changes = [
        "CACHE.GUARD p:*",
        "CACHE.INVALIDATEALL p:*",
        "CACHE.INVALIDATETAG t",
        "CACHE.UNGUARD p:*",
    ];
    for (primaries, refused) in [(1, false), (2, true)] {
        let cluster = Cluster::start_with(primaries, Server::with().module_args("guard p:*"));
        let mut client = cluster.nodes[0].client();
        for change in changes {
            let words: Vec<_> = change.split(' ').collect();
            let scripted = client.run(("EVAL", "return redis.pcall(unpack(ARGV))", 0, words));
            let queued = client.pipeline(["MULTI", change, "EXEC"])[2].array()[0].clone();
            for reply in [scripted, queued] {
                assert_eq!(reply.is_error(), refused, "{change}: {reply:?}");
                assert!(!refused || reply.error().contains("MULTI or a script"));
            }
        }
        assert_eq!(client.patterns().len(), 1 + usize::from(refused));
    }
}

#[test]
fn a_caller_may_leave_and_a_primary_may_be_paused_while_a_change_is_under_way() {
    let fleet = Fleet::start(Server::with().config("appendonly yes"));
    let mut paused = fleet.client(1);
    paused.all(&["CLIENT PAUSE 60000 WRITE"]);
    let [mut leaves, mut unblocked, mut observer] = [(); 3].map(|()| fleet.client(0));
    leaves.send("CACHE.INVALIDATETAG t");
    drop(leaves);
    let id = unblocked.run("CLIENT ID").int();
    unblocked.send("CACHE.GUARD p:* TTL 1m");
    let reply = eventually_some("the call ends", || {
        observer.run(("CLIENT UNBLOCK", id));
        unblocked.poll()
    });
    assert_eq!(code(&reply), "UNCONFIRMED");
    assert_eq!(option(&mut paused, "p:*", "ttl"), None);
    paused.all(&["CLIENT UNPAUSE"]);
    eventually("the change arrives", || {
        ttls(&fleet, "p:*") == [Some("1m".into())]
    });
    observer.await_blocked(0);
}

#[test]
fn a_change_waits_for_the_end_of_a_long_script_on_another_primary() {
    let fleet = Fleet::start(Server::with().config("appendonly yes\nbusy-reply-threshold 1"));
    let (mut busy, mut other) = (fleet.client(1), fleet.client(1));
    busy.send(("EVAL", "while true do end", 0));
    eventually("the script runs", || other.run("PING").is_error());
    assert_eq!(
        code(&fleet.client(0).run("CACHE.GUARD p:* TTL 1m")),
        "UNCONFIRMED"
    );
    other.all(&["SCRIPT KILL"]);
    confirmed(&mut fleet.client(0), "CACHE.GUARD p:* TTL 1m").ok();
    assert_eq!(ttls(&fleet, "p:*"), [Some("1m".into())]);
}
