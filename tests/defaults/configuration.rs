//! The server starts again from the file that `CONFIG REWRITE` leaves, as Sentinel has it do.

use cacheguard_harness::module_path;

use crate::cache_support::*;
use crate::support::needs;

fn rewrite(server: &mut Server) {
    server.client().run("CONFIG REWRITE").ok();
    server.stop();
}

fn edit_config(server: &Server, edit: impl FnOnce(String) -> String) {
    let path = server.dir().join("redis.conf");
    std::fs::write(&path, edit(std::fs::read_to_string(&path).unwrap())).unwrap();
}

fn has_bf_names(server: &Server) -> bool {
    !server.client().run("COMMAND INFO bf.seal").array()[0].is_nil()
}

fn starts_in_whichever_order_the_rewrite_leaves(mut server: Server) {
    for ours_first in [true, false, true] {
        rewrite(&mut server);
        edit_config(&server, |config| {
            let is_ours = |line: &&str| line.contains(module_path().to_str().unwrap());
            let mut lines: Vec<_> = config.lines().collect();
            lines.sort_by_key(|line| is_ours(line) != ours_first);
            lines.join("\n")
        });
        server.start_again();
        assert!(!has_bf_names(&server));
        assert_eq!(server.client().run("BF.ADD theirs 1").int(), 1);
    }
}

#[test]
fn beside_another_owner_of_the_bf_names_it_starts_after_a_rewrite() {
    starts_in_whichever_order_the_rewrite_leaves(Server::with().neighbour_before("bf").start());
}

#[needs(redisbloom)]
#[test]
fn beside_redisbloom_it_starts_after_a_rewrite() {
    starts_in_whichever_order_the_rewrite_leaves(Server::with().redisbloom_before().start());
}

#[test]
fn a_rewrite_adds_no_line_of_ours_to_an_ordinary_file() {
    let mut server = Server::with().module_args("guard k:* TTL 1m").start();
    rewrite(&mut server);
    edit_config(&server, |config| {
        assert!(!config.contains("\ncacheguard."), "{config}");
        config
    });
    server.start_again();
    assert!(has_bf_names(&server));
}

#[test]
fn load_arguments_with_white_space_survive_rewrites() {
    for args in [
        r#"guard "top ten:*" TTL 1m"#,
        r#"guard " a  b\t茶\xfe\\:* " FILTER "my ids" guard b:* TTL 1m"#,
        r#"guard "a:* TTL 1m""#,
    ] {
        let mut server = Server::with().module_args(args).start();
        let declared = server.client().guards();
        for _ in 0..2 {
            rewrite(&mut server);
            server.start_again();
            assert_eq!(server.client().guards(), declared, "{args}");
        }
    }
}

#[test]
fn a_line_that_was_edited_after_a_rewrite_is_read_as_it_stands() {
    let args = r#"guard "top ten:*" TTL 1m"#;
    let mut server = Server::with().module_args(args).start();
    rewrite(&mut server);
    let set_args = |server: &Server, args: &str| {
        edit_config(server, |config| {
            let others = config.lines().filter(|it| !it.starts_with("loadmodule"));
            let others = others.collect::<Vec<_>>().join("\n");
            format!("{others}\nloadmodule {:?} {args}\n", module_path())
        });
    };
    set_args(&server, "guard top ten:* TTL 2m");
    let log = server.try_start_again().unwrap_err();
    assert!(log.contains("bad load argument"), "{log}");
    set_args(&server, r#"guard "top ten:*" TTL 2m"#);
    server.start_again();
    assert_eq!(server.client().guards()[&b"top ten:*"[..]]["ttl"], "2m");
}

#[test]
fn a_typo_is_not_taken_for_part_of_a_pattern() {
    for args in ["guard top ten:*", "guard a:* TLL 1m"] {
        let log = Server::with().module_args(args).try_start().err().unwrap();
        assert!(log.contains("bad load argument"), "{log}");
    }
}

#[test]
fn a_load_argument_that_a_rewrite_would_make_unreadable_is_refused() {
    for pattern in [r#""it's:*""#, r#"'a"b:*'"#, r#""a\nb:*""#, r#""a\x00b:*""#] {
        let started = Server::with().module_args(format!("guard {pattern}"));
        let log = started.try_start().err().expect(pattern);
        assert!(log.contains("CONFIG REWRITE"), "{log}");
    }
}

/// Valkey crashes at this with any module that has a data type.
#[needs(not_valkey)]
#[test]
fn loading_with_a_misspelt_parameter_is_an_error() {
    let server = Server::with().without_module().start();
    let mut client = server.client();
    let load = |parameter: &str| {
        let path = module_path().to_str().unwrap();
        let rest = format!("CONFIG cacheguard.{parameter} 5 ARGS guard k:* PLAINGET yes");
        let rest: Vec<_> = rest.split(' ').collect();
        ("MODULE LOADEX", path, rest).into_cmd()
    };
    assert!(client.run(load("max-waiter")).is_error());
    outlast(200);
    assert!(client.run("GET k:1").is_nil());
    // Some servers leave the module loaded, and so refuse this.
    client.run(load("max-waiters"));
    client.lock("k:1");
}
