//! A tag or a pattern is checked against the caller's ACL as a key name.

use crate::support::*;

fn user(server: &Server, rules: &str) -> Client {
    let mut client = server.client();
    client.ok(format!(
        "ACL SETUSER app reset on >secret +@all -@admin -@dangerous {rules}"
    ));
    client.ok("AUTH app secret");
    client
}

/// Whether it is refused: directly, in a transaction and in a script.
fn refusals(client: &mut Client, command: &str) -> [bool; 3] {
    let direct = client.run(command).is_error();
    let replies = client.pipeline(["MULTI", command, "EXEC"]);
    let queued = replies[2].is_error() || replies[2].array()[0].is_error();
    let words: Vec<_> = command.split(' ').collect();
    let scripted = client.run(("EVAL", "return redis.pcall(unpack(ARGV))", 0, words));
    [direct, queued, scripted.is_error()]
}

#[test]
fn an_application_invalidates_the_groups_whose_names_it_may_write() {
    for (rules, command) in [
        ("~tea", BY_TAG),
        ("%W~t*", "CACHE.INVALIDATETAG toast TAG tea STALE 0"),
        ("~page:*", BY_PATTERN),
        ("~*", "CACHE.INVALIDATEALL *"),
        ("~*", ALL_TAGGED),
    ] {
        let (server, mut admin) = serve();
        admin.put_tagged("page:1");
        assert_eq!(
            refusals(&mut user(&server, rules), command),
            [false; 3],
            "{rules}: {command}"
        );
        admin.peek("page:1").is(Miss);
    }
}

#[test]
fn a_name_that_the_user_may_not_write_refuses_the_whole_call() {
    let (server, mut admin) = serve();
    admin.put_tagged("page:1");
    for (rules, command) in [
        ("~page:*", BY_TAG),
        ("%R~*", BY_TAG),
        ("~tea", "CACHE.INVALIDATETAG tea TAG coffee"),
        ("~page:1 ~tea", BY_PATTERN),
        ("%R~page:*", BY_PATTERN),
        ("~page:*", "CACHE.INVALIDATEALL *"),
        ("~page:* ~tea", ALL_TAGGED),
    ] {
        let mut client = user(&server, rules);
        assert_eq!(
            refusals(&mut client, command),
            [true; 3],
            "{rules}: {command}"
        );
        assert!(client.run(command).error().starts_with("NOPERM"));
        admin.peek("page:1").has(Hit, "old");
    }
}

#[test]
fn a_replica_follows_invalidations_that_its_own_users_may_not_make() {
    for_each_invalidation(|primary, client, invalidation| {
        let options = Server::with().config("user default on nopass +@all %R~* &*");
        let replica = options.replica_of(primary).start();
        replica.sync_with(primary);
        client.put_tagged("page:1");
        client.ok(invalidation);
        replica.sync_with(primary);
        replica.client().peek("page:1").is(Miss);
    });
}
