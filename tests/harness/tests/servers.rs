//! The harness itself, on servers without the module: a check that cannot fail is no check.

use cacheguard_harness::{Cluster, Options, Server, eventually, eventually_some};

fn plain() -> Options {
    Server::with().without_module()
}

#[test]
fn a_reply_can_be_read_long_after_its_command_was_sent() {
    let server = plain().start();
    let (mut blocked, mut other) = (server.client3(), server.client());
    blocked.send("BLPOP list 0");
    other.await_blocked(1);
    assert_eq!(blocked.poll(), None);
    assert_eq!(other.run(("RPUSH list", b"a \0\xff")).int(), 1);
    let reply = eventually_some("the reply arrives", || blocked.poll());
    assert_eq!(reply.array()[1].bytes(), b"a \0\xff");
    assert!(other.run("NOSUCH").error().starts_with("ERR unknown"));
}

#[test]
fn a_restart_keeps_the_folder_and_a_replica_follows() {
    let mut primary = plain().start();
    primary.client().run("SET k saved").ok();
    primary.client().run("SAVE").ok();
    let replica = plain().replica_of(&primary).start();
    primary.kill();
    primary.start_again();
    primary.restart();
    replica.sync_with(&primary);
    assert_eq!(replica.client().run("GET k").text(), "saved");
}

#[test]
fn a_cluster_spreads_its_keys() {
    let cluster = Cluster::start_with(3, plain());
    let owners = ["b", "c", "a"].map(|key| cluster.owner(key).port());
    assert!(cluster.nodes.iter().map(Server::port).eq(owners));
}

#[test]
fn a_sentinel_starts() {
    let sentinel = Server::with().sentinel().start();
    assert_eq!(sentinel.client().run("ROLE").array()[0].text(), "sentinel");
}

#[test]
fn a_refused_configuration_gives_the_log() {
    let log = plain().config("no-such-setting 1").try_start().err();
    assert!(log.is_some_and(|log| log.contains("no-such-setting")));
}

#[test]
#[should_panic(expected = "the module panicked")]
fn a_logged_panic_fails_the_test() {
    let server = plain().start();
    server.client().run("DEBUG LOG panicked").ok();
    eventually("it is logged", || server.log().contains("panicked"));
}
