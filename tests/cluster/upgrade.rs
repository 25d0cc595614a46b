//! Primaries that do not speak the protocol yet.

use std::env;

use crate::fleet::*;
use crate::support::*;

/// As programs did when guards belonged to each primary.
fn send_to_every_primary(fleet: &Fleet, minutes: u32) {
    let ttl = format!("{minutes}m");
    for mut client in fleet.clients() {
        confirmed(
            &mut client,
            &format!("CACHE.GUARD p:* MAXLOADS 30 TTL {ttl}"),
        )
        .ok();
        confirmed(&mut client, "CACHE.GUARD brief:*").ok();
    }
    for mut client in fleet.clients() {
        confirmed(&mut client, "CACHE.UNGUARD brief:*").int();
    }
    for mut client in fleet.clients() {
        assert_eq!(client.patterns(), ["*", "p:*"]);
        assert_eq!(option(&mut client, "p:*", "ttl"), Some(ttl.clone()));
    }
}

#[needs(earlier_release)]
#[test]
fn guards_that_are_sent_to_every_primary_hold_all_through_a_rolling_upgrade() {
    let earlier = Server::with().module(env::var_os("CACHEGUARD_EARLIER").unwrap());
    let mut fleet = Fleet::with_replicas(earlier);
    send_to_every_primary(&fleet, 1);
    let upgrade = |node: &mut Server| {
        node.client().all(&["SAVE"]);
        node.stop();
        node.reconfigure(Server::with().cluster_node());
        node.start_again();
    };
    fleet.replicas.iter_mut().for_each(upgrade);
    for shard in 0..3 {
        assert!(fleet.client(0).run("CACHE.INVALIDATEALL p:*").is_error());
        fleet.fail_over(shard);
        upgrade(&mut fleet.replicas[shard]);
        send_to_every_primary(&fleet, 2 + shard as u32);
        assert_eq!(
            fleet.client(0).stats().int("cluster_silent"),
            2 - shard as i64
        );
        assert_eq!(
            fleet.client(0).run("CACHE.STATS p:*").fields().int("seats"),
            10
        );
    }
    confirmed(&mut fleet.client(0), "CACHE.INVALIDATEALL p:*").ok();
}

#[test]
fn a_primary_that_never_answers_fails_invalidations_but_not_guards() {
    let mut fleet = Fleet::start(Server::with());
    fleet.add_shard(Server::with().without_module());
    let mut client = fleet.client(0);
    confirmed(&mut client, "CACHE.GUARD p:* TTL 1m").ok();
    assert_eq!(option(&mut fleet.client(2), "p:*", "ttl").unwrap(), "1m");
    assert_eq!(client.stats().int("cluster_silent"), 1);
    eventually("the refusal names the cause", || {
        client
            .run("CACHE.INVALIDATETAG t")
            .error()
            .contains("lacks the module")
    });
}
