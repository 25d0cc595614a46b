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
    id.len() == 36
        && id.iter().enumerate().all(|(at, byte)| match at {
            8 | 13 | 18 | 23 => *byte == b'-',
            _ => byte.is_ascii_hexdigit(),
        })
}

/// Lenient on purpose, since refusing a real address hides a real row: quoted and non-ASCII names,
/// stray dots in a name, address literals and dotless domains all pass.
fn could_be_email(id: &[u8]) -> bool {
    const LONGEST_ADDRESS: usize = 254;
    if id.len() > LONGEST_ADDRESS || id.iter().any(u8::is_ascii_control) {
        return false;
    }
    let Some(at) = memchr::memrchr(b'@', id) else {
        return false;
    };
    let (name, domain) = (&id[..at], &id[at + 1..]);
    let is_word =
        |word: &[u8]| !word.is_empty() && !word.iter().any(|byte| b" \"<>[]:;,\\@".contains(byte));
    let is_quoted = memchr::memchr_iter(b'"', name).count() >= 2;
    let is_literal = matches!(domain, [b'[', _, .., b']']);
    let labels = domain.strip_suffix(b".").unwrap_or(domain);
    (is_quoted || is_word(name)) && (is_literal || labels.split(|&b| b == b'.').all(is_word))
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
