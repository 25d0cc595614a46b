//! What an id must look like to be worth a query.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdRule {
    Any,
    Uint,
    Uuid,
    Email,
}

impl IdRule {
    pub const NAMED: [(&str, Self); 4] = [
        ("any", Self::Any),
        ("uint", Self::Uint),
        ("uuid", Self::Uuid),
        ("email", Self::Email),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }

    /// Completes "an id is ...".
    pub fn description(self) -> &'static str {
        match self {
            Self::Any => "any text",
            Self::Uint => "digits alone, with no leading zero, that fit 64 bits",
            Self::Uuid => "8-4-4-4-12 hexadecimal digits",
            Self::Email => "a name, an @ and a domain",
        }
    }

    /// Might a line that is no id be a badly written one, rather than a title or a header?
    pub(crate) fn resembles(self, line: &[u8]) -> bool {
        match self {
            Self::Any => true,
            Self::Uint => {
                let text = String::from_utf8_lossy(line);
                let first = text.chars().find(|c| c.is_alphanumeric());
                first.is_some_and(char::is_numeric)
            }
            Self::Uuid => line
                .split(|byte| !byte.is_ascii_hexdigit())
                .any(|run| run.len() >= 8),
            Self::Email => line.contains(&b'@'),
        }
    }

    #[inline]
    pub fn allows(self, id: &[u8]) -> bool {
        match self {
            Self::Any => true,
            Self::Uint => is_uint(id),
            Self::Uuid => is_uuid(id),
            Self::Email => could_be_email(id),
        }
    }
}

#[inline]
fn is_uint(id: &[u8]) -> bool {
    const LARGEST: &[u8] = b"18446744073709551615";
    matches!(id, [b'0'] | [b'1'..=b'9', ..])
        && id.iter().all(u8::is_ascii_digit)
        && (id.len(), id) <= (LARGEST.len(), LARGEST)
}

fn is_uuid(id: &[u8]) -> bool {
    let Ok(id) = <&[u8; 36]>::try_from(id) else {
        return false;
    };
    // Counting has no branches, and is several times faster than checking each in its place.
    let digits: u8 = id
        .iter()
        .map(|byte| u8::from(byte.is_ascii_hexdigit()))
        .sum();
    digits == 32 && [8, 13, 18, 23].iter().all(|&at| id[at] == b'-')
}

/// Lenient on purpose, since refusing a real address hides a real row: quoted and non-ASCII names,
/// stray dots in a name, address literals and dotless domains all pass.
fn could_be_email(id: &[u8]) -> bool {
    const LONGEST_ADDRESS: usize = 254;
    if id.len() > LONGEST_ADDRESS || id.iter().any(u8::is_ascii_control) {
        return false;
    }
    let Some(at) = id.iter().rposition(|&byte| byte == b'@') else {
        return false;
    };
    let (name, domain) = (&id[..at], &id[at + 1..]);
    let is_word = |word: &[u8]| !word.is_empty() && !word.iter().any(is_special_in_email);
    let is_quoted = || memchr::memchr_iter(b'"', name).count() >= 2;
    let is_literal = matches!(domain, [b'[', _, .., b']']);
    let labels = domain.strip_suffix(b".").unwrap_or(domain);
    (is_word(name) || is_quoted()) && (is_literal || labels.split(|&b| b == b'.').all(is_word))
}

fn is_special_in_email(byte: &u8) -> bool {
    matches!(
        byte,
        b' ' | b'"' | b'<' | b'>' | b'['..=b']' | b':' | b';' | b',' | b'@'
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(rule: IdRule, allowed: &[&str], refused: &[&str]) {
        for id in allowed {
            assert!(rule.allows(id.as_bytes()), "{id} should pass");
        }
        for id in refused {
            assert!(!rule.allows(id.as_bytes()), "{id} should fail");
        }
    }

    #[test]
    fn a_uint_is_canonical_and_fits_64_bits() {
        let refused = ["", "007", "+7", "-1", "1 ", "1e3", "18446744073709551616"];
        check(IdRule::Uint, &["0", "7", "18446744073709551615"], &refused);
    }

    #[test]
    fn a_uuid_has_hyphens_and_either_case() {
        let allowed = ["123e4567-E89B-12d3-a456-426614174000"];
        let refused = [
            "123e4567e89b12d3a456426614174000",
            "123e4567-e89b-12d3-a456-42661417400g",
        ];
        check(IdRule::Uuid, &allowed, &refused);
    }

    #[test]
    fn odd_but_possible_addresses_pass() {
        let allowed = [
            "a@b",
            "o'brien+tag@example.co.uk",
            "\"john @ home\"@example.com",
            "taro..x.@example.jp",
            "用户@例子.广告",
            "root@[IPv6:2001:db8::1]",
            "a@example.com.",
        ];
        let refused = [
            "", "a", "@b", "a@", "a@@b", "a b@c", "a@b c", "a@b..c", "a@.", "a\n@b", "<a@b>",
        ];
        check(IdRule::Email, &allowed, &refused);
    }
}
