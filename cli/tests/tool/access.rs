//! Sentinel, TLS, ACL users and their passwords.

use cacheguard_harness::Port;
use cacheguard_needs::needs;

use crate::support::*;

#[test]
fn a_sentinel_leads_to_the_primary() {
    let (primary, mut client) = guarded(GUARD);
    let monitor = format!("sentinel monitor Cache 127.0.0.1 {} 1", primary.port());
    let sentinel = Server::with().sentinel().config(monitor).start();
    let dead = Port::claim();
    let load = format!(
        "filter load p:* --sentinel redis://127.0.0.1:{} --sentinel {}",
        dead.number,
        sentinel.url()
    );
    tool("redis://Cache", &load).with_ids(0..5).succeeds();
    assert_eq!(state(&mut client, "ids").text("state"), "sealed");
    tool("redis://other", &load)
        .with_ids(0..5)
        .fails_with("watches [\"Cache\"]");
    tool(&sentinel.url(), "status")
        .run()
        .fails_with("give its URL to --sentinel");
}

#[test]
fn the_users_of_the_manual_have_the_rights_that_they_need() {
    let (server, mut client) = guarded(GUARD);
    let manual = include_str!("../../../docs/tool.md");
    for rule in manual
        .lines()
        .filter_map(|line| line.strip_prefix("> ACL SETUSER "))
    {
        client
            .run(format!("ACL SETUSER {}", rule.replace("~products", "~ids")))
            .ok();
    }
    client.run("ACL SETUSER default off").ok();
    let url = |user| format!("redis://{user}:secret@127.0.0.1:{}", server.port());
    tool(&url("loader"), "filter load p:*")
        .with_ids(0..5)
        .succeeds();
    tool(&url("watcher"), "status").run().succeeds();
    tool(&url("watcher"), "filter load p:*")
        .with_ids(0..5)
        .fails_with("NOPERM");
    tool(&server.url(), "status").run().fails_with("NOAUTH");
}

#[test]
fn no_mistake_prints_a_password() {
    let (server, _) = guarded(GUARD);
    let (good, closed) = (server.url(), Port::claim());
    let (open, closed) = (server.port(), closed.number);
    for (url, line) in [
        (
            format!("redis://ann:hunter2@127.0.0.1:{open}"),
            "status".into(),
        ),
        (
            format!("redis://ann:hunter2@127.0.0.1:{closed}"),
            "status --json".into(),
        ),
        (
            format!("redis://ann:hunter2@127.0.0.1:{open}"),
            "status --help".into(),
        ),
        (
            format!("redis://127.0.0.1:{closed}/hunter2@127.0.0.1"),
            "status".into(),
        ),
        (format!("ann:hunter2@127.0.0.1:{open}"), "status".into()),
        (
            good.clone(),
            format!("status redis://:hunter2@127.0.0.1:{open}"),
        ),
        (
            good.clone(),
            format!("filter load p:* mysql://ann:hunter2@127.0.0.1:{closed}"),
        ),
        (
            good.clone(),
            format!("filter load p:* --query q --database mysql://ann:hunter2@127.0.0.1:{closed}"),
        ),
        (
            good.clone(),
            format!(
                "filter load p:* --query q --database postgres://127.0.0.1:{closed}?password=hunter2"
            ),
        ),
    ] {
        let printed = tool(&url, &line).run().printed;
        assert!(
            !printed.is_empty() && !printed.contains("hunter2"),
            "{printed}"
        );
    }
}

#[needs(tls)]
#[test]
fn a_cluster_is_reached_over_tls_with_a_client_certificate() {
    let folder = tempfile::TempDir::new().unwrap();
    let Certificates {
        authority,
        certificate,
        key,
    } = Certificates::make_in(folder.path());
    let options = Server::with()
        .module_args("guard p:{}:* FILTER ids:{}")
        .config(format!(
            "tls-ca-cert-file {authority:?}\ntls-cert-file {certificate:?}\ntls-key-file {key:?}"
        ));
    let port = Port::claim();
    let options = options.config(format!("tls-port {}\ntls-cluster yes", port.number));
    let cluster = Cluster::start_with(1, options);
    let load = || {
        let url = format!("rediss://127.0.0.1:{}", port.number);
        tool(&url, "filter load p:{}:* --buckets 4 --cert")
            .arg(&certificate)
            .arg("--key")
            .arg(&key)
    };
    load().with_ids(0..5).fails_with("certificate");
    load()
        .arg("--cacert")
        .arg(&authority)
        .with_ids(0..5)
        .succeeds();
    assert_eq!(rejected(&cluster.nodes, ["p:{0}:4", "p:{1}:5"]), 1);
}
