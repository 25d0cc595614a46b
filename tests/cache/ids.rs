//! The `ID` rules.

use crate::support::*;

fn assert_rule(rule: &str, valid: &[&str], invalid: &[&str]) {
    let (_server, mut client) = start(&[&format!("k:*:v ID {rule}")]);
    for (ids, status) in [(valid, Lock), (invalid, Invalid)] {
        for id in ids {
            let reply = client
                .run(("CACHE.GETORLOCK", format!("k:{id}:v")))
                .triple();
            assert_eq!(reply.status, status, "{rule} {id:?}");
        }
    }
    assert_eq!(client.run("DBSIZE").int(), valid.len() as i64);
}

#[test]
fn uint_is_canonical_decimal_that_fits_64_bits() {
    assert_rule(
        "uint",
        &["0", "7", "9223372036854775808", "18446744073709551615"],
        &[
            "",
            "-1",
            "+1",
            "01",
            "00",
            "1.0",
            "1e3",
            " 1",
            "1\n",
            "1\0",
            "0x1",
            "١",
            "18446744073709551616",
        ],
    );
}

#[test]
fn uuid_is_hexadecimal_in_five_groups() {
    assert_rule(
        "UUID",
        &[
            "123e4567-e89b-12d3-a456-426614174000",
            "123E4567-E89B-72D3-A456-426614174000",
            "00000000-0000-0000-0000-000000000000",
        ],
        &[
            "",
            "123e4567-e89b-12d3-a456-42661417400",
            "123e4567-e89b-12d3-a456-4266141740000",
            "123e4567-e89b-12d3-a456-42661417400g",
            "123e456-7e89b-12d3-a456-426614174000",
        ],
    );
}

#[test]
fn email_refuses_what_cannot_be_an_address_and_nothing_that_can() {
    assert_rule(
        "email",
        &[
            "a@example.com",
            "First.Last+tag@sub.example.co.uk",
            "o'brien!#$%&*/=?^_`{|}~@example.com",
            "\"two words\"@example.com",
            "\"at@inside\"@example.com",
            "root@localhost",
            "a@[192.0.2.1]",
            "a@[IPv6:2001:db8::1]",
            "用户@例子.example",
            &format!("{}@example.com", "a".repeat(64)),
        ],
        &[
            "",
            "nobody",
            "@example.com",
            "a@",
            "@",
            "a\0@example.com",
            &format!("a@{}", "b.".repeat(500)),
        ],
    );
}

#[test]
fn any_takes_everything() {
    assert_rule("any", &["", " ", "\0", "-1"], &[]);
}
