//! A row that the filter lacks is found if people keep asking for it, and a flood stays cheap.

use std::time::Instant;

use crate::cache_support::*;
use crate::filter_support::{Filters, named};
use crate::shop::Shop;

fn products(ids: std::ops::Range<u64>) -> Vec<String> {
    named("product:", ids)
}

/// The made-up keys of one round.
type Flood = fn(u64) -> Vec<String>;

fn each_once(round: u64) -> Vec<String> {
    named("product:x", round * 100..(round + 1) * 100)
}

fn each_twice(round: u64) -> Vec<String> {
    [each_once(round), each_once(round)].concat()
}

fn the_same_for_ever(_: u64) -> Vec<String> {
    vec![named("product:x", 0..10); 10].concat()
}

/// Floods for a second, and asserts that the queries kept to `rate`, after a burst of as many.
#[track_caller]
fn assert_flood_costs_at_most(shop: &mut Shop, flood: Flood, rate: f64) {
    let (start, before) = (Instant::now(), shop.queries);
    for round in 0..100 {
        shop.read(&flood(round));
        outlast(8);
    }
    let (queries, allowed) = (
        (shop.queries - before) as f64,
        rate * (start.elapsed().as_secs_f64() + 1.0),
    );
    assert!((1.0..=allowed).contains(&queries), "{queries} of {allowed}");
}

#[test]
fn an_import_that_nobody_announced_shows_at_once() {
    let mut shop = Shop::open("");
    let imported = products(1000..2000);
    shop.rows.extend(imported.clone());
    let scattered: Vec<_> = (0..5000)
        .map(|n| imported[n * 7919 % 1000].clone())
        .collect();
    let found = scattered.chunks(20).flat_map(|keys| shop.read(keys));
    let right = found.filter(|&found| found).count();
    assert!(right >= 4750, "{right} of 5000 reads were right");
    assert_eq!(shop.client.stat("healed"), 1000);
}

#[test]
fn the_first_99_rejections_are_absent_and_then_one_in_a_hundred_is_checked() {
    let mut shop = Shop::open("");
    shop.read(&products(100..199));
    assert_eq!((shop.queries, shop.client.stat("absent")), (0, 99));
    shop.read(&products(200..300));
    assert_eq!(shop.queries, 1);
}

#[test]
fn the_filter_is_believed_for_a_nullttl() {
    let mut shop = Shop::open("NULLTTL 1h");
    for _ in 0..99 {
        shop.client.ask("product:9").is(Absent);
    }
}

#[test]
fn keys_that_the_pattern_covers_by_accident_are_found_too() {
    for key in ["product:9", "product:list", "product:1:reviews"] {
        let mut shop = Shop::open("NULLTTL 200ms");
        shop.rows.insert(key.into());
        // Too few reads for the one check in a hundred.
        let found = (0..60).any(|_| {
            outlast(20);
            shop.finds(key)
        });
        assert!(found, "{key} stays hidden");
        shop.client.run(("DEL", key));
        shop.client.lock(key);
    }
}

#[test]
fn a_narrower_guard_takes_such_keys_away_from_the_filter() {
    let mut shop = Shop::open("");
    shop.client.guard("product:list*");
    shop.client.guard("product:*:reviews");
    shop.client.lock("product:list");
    shop.client.lock("product:1:reviews");
    shop.client.ask("product:9").is(Absent);
}

#[test]
fn a_flood_alone_costs_ten_queries_a_second() {
    for flood in [each_once, each_twice, the_same_for_ever] {
        assert_flood_costs_at_most(&mut Shop::open("NULLTTL 200ms"), flood, 10.0);
    }
}

#[test]
fn a_flood_after_a_row_was_found_costs_a_hundred_more_queries_a_second() {
    let mut shop = Shop::open("");
    shop.rows.extend(products(100..300));
    shop.read(&products(100..300));
    assert!(shop.client.stat("healed") > 0);
    assert_flood_costs_at_most(&mut shop, each_once, 110.0);
}

fn a_row_is_found_amid(flood: Flood) {
    let mut shop = Shop::open("NULLTTL 1s");
    shop.rows.insert("product:9".into());
    let found = (0..400).any(|round| {
        outlast(8);
        shop.read(&flood(round));
        round % 10 == 0 && shop.finds("product:9")
    });
    assert!(found, "still hidden after four NULLTTLs");
}

#[test]
fn a_row_is_found_amid_ids_that_come_once() {
    a_row_is_found_amid(each_once);
}

#[test]
fn a_row_is_found_amid_ids_that_come_twice() {
    a_row_is_found_amid(each_twice);
}

#[test]
fn a_row_is_found_amid_ids_that_are_asked_for_more_often_and_were_checked_in_vain() {
    a_row_is_found_amid(the_same_for_ever);
}

#[test]
fn rows_lost_in_a_crash_go_before_ids_that_come_twice() {
    let mut shop = Shop::open("");
    let lost = products(100..200);
    shop.rows.extend(lost.clone());
    shop.client.run("DEBUG RELOAD").ok();
    assert_eq!(shop.client.state("products"), "suspect");
    for (round, row) in (0..600).zip(lost.iter().cycle()) {
        let mut keys = each_twice(round);
        keys.push(row.clone());
        shop.read(&keys);
        if shop.client.stat("healed") >= 95 {
            return;
        }
        outlast(8);
    }
    panic!("only {} of 100 rows healed", shop.client.stat("healed"));
}

#[test]
fn verify_0_checks_nothing() {
    let mut shop = Shop::open("VERIFY 0 NULLTTL 10ms");
    for _ in 0..10 {
        shop.read(&products(100..200));
        outlast(10);
    }
    assert_eq!(shop.queries, 0);
}

#[test]
fn a_number_checks_from_the_first_rejection_and_auto_can_be_set_again() {
    let mut shop = Shop::open("VERIFY 100");
    shop.client.lock("product:8");
    shop.client.guard("product:* VERIFY auto");
    shop.client.ask("product:9").is(Absent);
}

#[test]
fn a_uuid_or_an_email_is_known_in_either_letter_case() {
    let ids = [
        ("uuid", "123e4567-E89B-12d3-a456-426614174abc"),
        ("email", "Ada@Example.com"),
    ];
    for (rule, mixed) in ids {
        let (lower, upper) = (mixed.to_lowercase(), mixed.to_uppercase());
        for known in [&lower, &upper] {
            let (_server, mut client) = start(&[&format!("u:* FILTER users ID {rule}")]);
            client.sealed("users", std::slice::from_ref(known));
            for asked in [&lower, &upper, mixed] {
                let key = format!("u:{asked}");
                assert_eq!(client.explain(&key).text("filter_says"), "maybe", "{key}");
                client.lock(&key);
            }
            let other = mixed.replace('a', "b");
            client.ask(&format!("u:{other}")).is(Absent);
        }
    }
}

#[test]
fn other_ids_are_compared_byte_for_byte() {
    let (_server, mut client) = start(&["u:* FILTER users"]);
    client.sealed("users", &["ada".into()]);
    client.ask("u:ADA").is(Absent);
}
