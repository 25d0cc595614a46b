//! Rows that a filter lacks, amid floods of made-up ids, under the default settings.

use cacheguard::cache::Status;
use cacheguard::cache::time::{MINUTE, Millis, SECOND};

use crate::hidden_rows::{fetch, seal};
use crate::node::Node;

fn guarded() -> Node {
    let mut node = Node::new(7, &["k:* FILTER ids"], None);
    seal(&mut node, 0..1);
    node
}

/// Sends 10,000 ids a second, and each of `rows` once a second, until those are found. Returns how
/// long that took, and how many queries the flood made.
fn flood(node: &mut Node, id_of: fn(u64) -> u64, mut rows: Vec<u64>) -> (Millis, u64) {
    let (start, mut queries) = (node.now, 0);
    for elapsed in 0..3 * MINUTE {
        for request in elapsed * 10..elapsed * 10 + 10 {
            let key = format!("k:x{}", id_of(request));
            queries += u64::from(fetch(node, &key, false) == Status::Lock);
        }
        rows.retain(|row| {
            elapsed % SECOND != *row || fetch(node, &format!("k:{row}"), true) != Status::Lock
        });
        if rows.is_empty() {
            break;
        }
        // Keys are expired by a scan of them all, which need not happen every millisecond.
        if elapsed % 100 == 0 {
            node.tick();
        } else {
            node.now += 1;
        }
    }
    (node.now - start, queries)
}

#[test]
fn a_row_read_once_a_second_is_found_within_two_null_ttls_for_ten_queries_a_second() {
    let floods: [fn(u64) -> u64; 3] = [|n| n, |n| n / 2, |n| n % 1000];
    for id_of in floods {
        let (took, queries) = flood(&mut guarded(), id_of, vec![505]);
        assert!(took < 2 * MINUTE, "{took} ms");
        assert!(queries <= 10 * took / SECOND + 10, "{queries} in {took} ms");
    }
}

#[test]
fn a_suspect_filter_finds_the_most_asked_for_rows_first() {
    let mut node = guarded();
    node.restart(8);
    let (took, queries) = flood(&mut node, |n| n / 2, (1..1000).step_by(10).collect());
    assert!(took < 4 * SECOND, "{took} ms");
    assert!(
        queries < 300 + 210 * took / SECOND,
        "{queries} in {took} ms"
    );
}

#[test]
fn an_import_shows_after_a_hundred_rejections() {
    let mut node = guarded();
    let statuses: Vec<_> = (1..=5000)
        .map(|id| fetch(&mut node, &format!("k:{id}"), true))
        .collect();
    assert_eq!(statuses[..99], [Status::Absent; 99]);
    assert_eq!(statuses[99..], [Status::Lock; 4901]);
}
