use std::fmt;

/// A user's bytes, shortened and escaped so that they stay data in a log or an error.
#[derive(Debug, PartialEq)]
pub struct Quoted(String);

impl Quoted {
    const SHOWN_BYTES: usize = 80;

    pub fn new(bytes: &[u8]) -> Self {
        let shown = &bytes[..bytes.len().min(Self::SHOWN_BYTES)];
        let cut = if shown.len() < bytes.len() { "..." } else { "" };
        Self(format!("'{}'{cut}", shown.escape_ascii()))
    }
}

impl fmt::Display for Quoted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_bytes_are_short_printable_ascii() {
        assert_eq!(Quoted::new(b"a\r\n\0\xff'").0, r"'a\r\n\x00\xff\''");
        assert_eq!(Quoted::new(&[b'x'; 5000]).0.len(), 85);
    }
}
