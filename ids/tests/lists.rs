//! Reading lists of ids.

use cacheguard_ids::IdRule::{self, Any, Email, Uint, Uuid};
use cacheguard_ids::{BadLine, Cause, Reader, fits_a_line, lines};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const UUID: &str = "123e4567-e89b-12d3-a456-426614174000";

fn plain_ids(text: &[u8]) -> Vec<String> {
    let owned = |id: &[u8]| String::from_utf8(id.to_vec()).unwrap();
    lines(text).map(owned).collect()
}

fn read(rule: IdRule, text: &str) -> Result<Vec<String>, BadLine> {
    Ok(plain_ids(&Reader::new(rule).read_all(text.as_bytes())?))
}

#[track_caller]
fn refusal(rule: IdRule, text: &str) -> (u64, Cause) {
    let bad = read(rule, text).unwrap_err();
    (bad.number, bad.cause)
}

#[test]
fn an_export_of_one_column_reads_as_the_bare_ids() {
    for text in [
        "\"5\"\r\n\"60\"\r\n",
        "\"id\"\n\" 5 \"\n\"\"\n60",
        "id;\n5;\n60;\n;\n",
        "\"5\",\"\"\n\"60\"\t\n",
        "sep=,\nProducts, 2027\nExported by,Ann\n\n商品\n-----\n5\n60\n",
    ] {
        assert_eq!(read(Uint, text).unwrap(), ["5", "60"], "{text:?}");
    }
    assert_eq!(read(Uuid, &format!("id\n\"{UUID}\",\n")).unwrap(), [UUID]);
    assert_eq!(
        read(Email, "e-mail\n\"a@b\"\n\"c;d\"@e\n\"\"\"f g\"\"@h\"").unwrap(),
        ["a@b", "\"c;d\"@e", "\"f g\"@h"]
    );
}

#[test]
fn without_a_rule_only_quotes_around_a_whole_id_go() {
    let kept = ["a,b", "5;", "12\" disc", "\"Weird\" Al", "it's"];
    assert_eq!(read(Any, &kept.join("\n")).unwrap(), kept);
    let quoted = "\"a,b\"\n\"12\"\" disc\"\n\"\"\"\"\n\"c\",";
    assert_eq!(read(Any, quoted).unwrap(), ["a,b", "12\" disc", "\"", "c"]);
    assert_eq!(refusal(Any, "a\n\"b\nc\""), (2, Cause::OpenQuote));
    assert_eq!(refusal(Any, "\"5\",\"tea\""), (1, Cause::Columns));
    assert_eq!(refusal(Any, "\"5\"\t\"tea\""), (1, Cause::Columns));
    let csv = Reader::new(Any).with_columns().read_all(b"a,\nb,c");
    assert_eq!(csv.unwrap_err().number, 2);
}

#[test]
fn a_badly_written_id_never_passes_for_a_title() {
    for line in [
        "5.0",
        "00005",
        "-5",
        "1e+05",
        "| 5 |",
        "'5'",
        "５",
        "18446744073709551616",
    ] {
        assert_eq!(
            refusal(Uint, &format!("{line}\n6\n")),
            (1, Cause::Rule(Uint))
        );
    }
    assert_eq!(refusal(Uint, "id,name\n5,tea\n6\n"), (2, Cause::Columns));
    assert_eq!(refusal(Uint, ",5\n6\n"), (1, Cause::Columns));
    assert_eq!(refusal(Uint, "+--+\n|id|\n+--+\n| 5|\n").0, 4);
    assert_eq!(refusal(Uuid, &format!("{{{UUID}}}\n{UUID}")).0, 1);
    assert_eq!(refusal(Email, "Ann <a@b>\nc@d").0, 1);
    assert_eq!(refusal(Email, "\"1\",\"Ann\",a@b").1, Cause::Columns);
}

#[test]
fn a_heading_is_short_and_stands_above_ids() {
    assert_eq!(refusal(Uint, "id\nSKU1\nSKU2\n").0, 3);
    assert_eq!(refusal(Uint, &("x\n".repeat(21) + "5")).0, 21);
    assert_eq!(
        read(Uint, "5\r\n\r\n6\r(2 rows)\n")
            .unwrap_err()
            .to_string(),
        "line 4: '(2 rows)' breaks the guard's rule ID uint: \
         an id is digits alone, with no leading zero, that fit 64 bits"
    );
}

#[test]
fn lines_are_numbered_across_pieces_and_only_the_first_has_a_heading() {
    let mut reader = Reader::new(Uint);
    reader.read(b"id\r\n").unwrap();
    reader.read(b"5\r\n6\r\n").unwrap();
    assert_eq!(reader.read(b"id\r\n7\r\n").unwrap_err().number, 4);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn plain_ids_are_the_trimmed_lines_that_are_not_blank(text in "[ab1é \t\r\n]{0,300}") {
        let expected: Vec<_> = text.split(['\r', '\n']).map(str::trim).filter(|id| !id.is_empty()).collect();
        prop_assert_eq!(plain_ids(text.as_bytes()), expected);
    }

    #[test]
    fn numbers_pass_together_only_if_each_would_alone(
        before in "([1-9][0-9]{0,18}\r?\n){0,12}",
        odd in "[01][0-9.]{0,2}|[1-9][0-9]{18,20}",
        after in "(\n[1-9][0-9]{0,18}){0,3}",
    ) {
        let is_uint = odd.parse::<u64>().is_ok_and(|number| number.to_string() == odd);
        prop_assert_eq!(read(Uint, &[before, odd, after].concat()).is_ok(), is_uint);
    }

    #[test]
    fn any_id_comes_back_from_quotes_and_from_a_line_that_it_fits(id in "[a\",;é][a\",; \t]{0,5}[a\",;]") {
        let quoted = format!("\"{}\"", id.replace('"', "\"\""));
        prop_assert_eq!(read(Any, &quoted).unwrap(), [&*id]);
        if fits_a_line(id.as_bytes()) {
            prop_assert_eq!(read(Any, &id).unwrap(), [id]);
        }
    }
}
