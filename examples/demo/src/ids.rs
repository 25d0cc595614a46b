//! Reads a list of ids.

use anyhow::{Result, ensure};

/// The distinct ids, one a line, of UTF-8 text or of UTF-16 with a byte-order mark.
pub fn parse(bytes: &[u8]) -> Result<Vec<String>> {
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!malformed, "it is not valid {}", encoding.name());
    let lines = text.split(['\r', '\n']).map(str::trim);
    let mut ids: Vec<String> = lines
        .filter(|id| !id.is_empty())
        .map(String::from)
        .collect();
    ids.sort_unstable();
    ids.dedup();
    ensure!(
        ids.len() >= 2,
        "it needs at least two different ids, one a line"
    );
    Ok(ids)
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn files_read_the_same_however_they_were_saved() {
        let utf16: Vec<u8> = "\u{feff}thé\r\nrum\r\n"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        let files = [
            "thé\nrum",
            "\u{feff}thé\r\n\r\n rum \r\n",
            "rum\rthé\rrum\r",
        ]
        .map(str::as_bytes);
        for file in files.into_iter().chain([&utf16[..]]) {
            assert_eq!(parse(file).unwrap(), ["rum", "thé"]);
        }
    }

    #[test]
    fn undecodable_and_short_lists_are_refused() {
        assert!(
            parse(b"th\xe9\nrum")
                .unwrap_err()
                .to_string()
                .contains("UTF-8")
        );
        assert!(
            parse(b"tea\n\ntea")
                .unwrap_err()
                .to_string()
                .contains("two")
        );
    }
}
