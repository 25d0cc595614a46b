//! `BATCH`: a pipeline of single calls that counts as one load.

use cacheguard_harness::Cluster;

use crate::support::*;

fn ask_batch(client: &mut Client, prefix: &str, options: &str) -> Vec<Triple> {
    let calls = (0..50).map(|n| format!("CACHE.GETORLOCK {prefix}{n} {options}"));
    client.pipeline(calls).iter().map(Reply::triple).collect()
}

#[test]
fn a_batch_takes_one_seat_until_its_last_token_is_back() {
    let (_server, mut client) = start_with(options(), &["* MAXLOADS 1"]);
    let leases = ask_batch(&mut client, "page:", "BATCH 1");
    for (n, lease) in leases.iter().enumerate() {
        assert_eq!(client.stat("loads_running"), 1);
        client.ask("page:late").is(Limited);
        assert!(client.fill(&format!("page:{n}"), lease.lock(), "v"));
    }
    client.await_drained();
    client.ask("page:late").lock();
}

#[test]
fn another_id_connection_or_guard_is_another_load() {
    let (server, mut client) = serve();
    let mut other = server.client();
    for (prefix, id) in [("page:a", 1), ("page:b", 1), ("page:c", 2), ("menu:", 1)] {
        assert_eq!(
            count(
                &ask_batch(&mut client, prefix, &format!("BATCH {id}")),
                Lock
            ),
            50
        );
    }
    assert_eq!(client.stat("loads_running"), 3);
    assert_eq!(count(&ask_batch(&mut other, "page:d", "BATCH 1"), Lock), 50);
    assert_eq!(client.stat("loads_running"), 4);
}

#[test]
fn an_id_whose_batch_is_over_needs_a_seat_again() {
    let (server, mut client) = start_with(options(), &["* MAXLOADS 1"]);
    let token = client.lock("page:1 BATCH 7");
    assert!(client.unlock("page:1", token));
    let mut other = server.client();
    other.lock("page:2");
    client.ask("page:3 BATCH 7").is(Limited);
}

#[test]
fn a_batch_respects_other_leases_and_never_waits_for_its_own_seat() {
    let (server, mut client) = start_with(options(), &["* MAXLOADS 2"]);
    let mut other = server.client();
    other.lock("page:0");
    let replies = ask_batch(&mut client, "page:", "BATCH 1");
    assert_eq!((replies[0].status, count(&replies, Lock)), (Wait, 49));
    assert_eq!(
        count(
            &ask_batch(&mut client, "page:b", "BATCH 2 WAIT 1h"),
            Limited
        ),
        50
    );
}

#[test]
fn a_nested_batch_passes_the_limit_as_one_load() {
    let (_server, mut client) = start_with(options(), &["* MAXLOADS 1"]);
    client.lock("page:outer");
    assert_eq!(
        count(&ask_batch(&mut client, "page:", "NESTED BATCH 1"), Lock),
        50
    );
    assert_eq!(client.stat("loads_running"), 2);
}

#[test]
fn a_lease_that_a_call_waited_for_begins_its_batch() {
    let (server, mut client) = start_with(options(), &["* MAXLOADS 1"]);
    let token = client.lock("page:first");
    let [mut waiter] = block(&server, ["page:second BATCH 1"]);
    assert!(client.unlock("page:first", token));
    waiter.recv().triple().lock();
    assert_eq!(count(&ask_batch(&mut waiter, "page:", "BATCH 1"), Lock), 50);
    assert_eq!(client.stat("loads_running"), 1);
}

#[test]
fn a_batch_whose_client_dies_gives_its_seat_back() {
    let (server, mut client) = start_with(options(), &["* MAXLOADS 1"]);
    let leases = ask_batch(&mut server.client(), "page:", "BATCH 1 LEASE 50ms");
    assert_eq!(count(&leases, Lock), 50);
    client.ask("page:late WAIT 20s").lock();
}

#[test]
fn a_batch_spans_slots() {
    let cluster = Cluster::start_with(1, options());
    let mut client = cluster.nodes[0].client();
    assert_eq!(count(&ask_batch(&mut client, "page:", "BATCH 1"), Lock), 50);
    assert_eq!(client.stat("loads_running"), 1);
}

#[test]
fn the_scripts_of_two_connections_share_no_seat() {
    let (server, mut client) = start_with(options(), &["* MAXLOADS 1"]);
    let script = "return redis.call('CACHE.GETORLOCK', KEYS[1], 'BATCH', 1)";
    client.call(("EVAL", script, 1, "page:1")).triple().lock();
    let second = server.client().call(("EVAL", script, 1, "page:2"));
    second.triple().is(Limited);
}

#[test]
fn a_waiter_is_not_left_waiting_for_the_seat_that_it_holds_itself() {
    let (server, mut client) = start_with(options(), &["* MAXLOADS 2"]);
    let mut holder = server.client();
    holder.lock("page:own");
    let token = client.lock("page:1");
    holder.send("CACHE.GETORLOCK page:1 WAIT 1h");
    client.await_blocked(1);
    client.guard("* MAXLOADS 1");
    assert!(client.yes_or_no(("CACHE.UNLOCK", "page:1", token)));
    holder.recv().triple().is(Limited);
}
