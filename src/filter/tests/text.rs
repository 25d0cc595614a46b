//! Files of ids.

use proptest::prelude::*;

use super::seeded;
use crate::filter::{Error, Lines, fuzz};

fn ids(bytes: &[u8]) -> Result<Vec<String>, Error> {
    let lines = Lines::from_client(bytes)?;
    Ok(lines
        .ids()
        .map(|id| String::from_utf8(id.to_vec()).unwrap())
        .collect())
}

fn utf16(text: &str, encode: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(encode).collect()
}

#[test]
fn every_way_to_save_a_file_gives_the_same_ids() {
    for file in [
        "1\ntwo words\nté\n".into(),
        "1\r\ntwo words\r\nté".into(),
        "1\rtwo words\rté\r".into(),
        "\n\n   1\t\n \n two words \r\n\r\n\u{a0}té\n\n".into(),
        "\u{feff}1\n\u{feff}two words\nté\n".into(),
        utf16("\u{feff}1\r\ntwo words\r\nté\r\n", u16::to_le_bytes),
        utf16("\u{feff}1\ntwo words\nté", u16::to_be_bytes),
    ] {
        assert_eq!(ids(&file).unwrap(), ["1", "two words", "té"], "{file:?}");
    }
}

#[test]
fn text_that_could_be_misread_is_refused_whole() {
    assert_eq!(ids(b"1\nt\xe9\n"), Err(Error::Undecodable));
    assert_eq!(ids(b"\xff\xfe1\x00\n"), Err(Error::Undecodable));
    assert_eq!(
        ids(&utf16("1\n2\n", u16::to_le_bytes)),
        Err(Error::NulInText)
    );
    assert_eq!(ids(b"\xff\xfe\0\x001\0\0\0"), Err(Error::NulInText));
    assert_eq!(ids(&vec![0; (128 << 20) + 1]), Err(Error::TextTooLong));
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn any_bytes_are_read_or_refused(mark in 0..3usize, bytes in prop::collection::vec(any::<u8>(), 0..12)) {
        fuzz::lines(&[[&b""[..], b"\xff\xfe", b"\xfe\xff"][mark], &bytes].concat());
    }
}
