//! Instants and durations, both in milliseconds.

use std::fmt;

use crate::syntax::{self, SyntaxError, Value};

/// An instant since the Unix epoch, or a span.
pub type Millis = u64;

/// The largest instant that an entry can store.
pub const NEVER: Millis = (1 << 48) - 1;

pub const SECOND: Millis = 1000;
pub const MINUTE: Millis = 60 * SECOND;
pub const HOUR: Millis = 60 * MINUTE;
const DAY: Millis = 24 * HOUR;

/// The longest duration: sums of a few stay far below [`NEVER`].
pub const LONGEST: Millis = 3650 * DAY;

const UNITS: [(&str, Millis); 5] = [
    ("d", DAY),
    ("h", HOUR),
    ("m", MINUTE),
    ("s", SECOND),
    ("ms", 1),
];

/// A span in the form that users write: `0`, or an integer with a unit.
pub struct Duration(pub Millis);

impl Duration {
    fn parse(text: &[u8]) -> Option<Millis> {
        let digits = text.iter().take_while(|b| b.is_ascii_digit()).count();
        let (number, unit) = text.split_at(digits);
        let number: u64 = syntax::parse(number)?;
        if number == 0 && unit.is_empty() {
            return Some(0);
        }
        let mut units = UNITS.iter();
        let (_, scale) = units.find(|(name, _)| name.as_bytes().eq_ignore_ascii_case(unit))?;
        number.checked_mul(*scale)
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut units = UNITS.iter();
        match units.find(|(_, scale)| self.0 > 0 && self.0.is_multiple_of(*scale)) {
            Some((name, scale)) => write!(f, "{}{name}", self.0 / scale),
            None => f.write_str("0"),
        }
    }
}

impl Value<'_> {
    pub fn duration(self, min: Millis, max: Millis) -> Result<Millis, SyntaxError> {
        let span = Duration::parse(self.bytes).filter(|span| (min..=max).contains(span));
        span.ok_or_else(|| {
            self.must_be(format_args!(
                "a duration from {} to {}, written with a unit (ms, s, m, h or d) as in 500ms or 5s",
                Duration(min),
                Duration(max)
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_prints_in_its_largest_whole_unit() {
        for (text, printed) in [
            ("0", "0"),
            ("0s", "0"),
            ("300S", "5m"),
            ("1500ms", "1500ms"),
        ] {
            let span = Duration::parse(text.as_bytes()).unwrap();
            assert_eq!(Duration(span).to_string(), printed);
        }
    }

    #[test]
    fn anything_but_an_integer_with_a_unit_is_refused() {
        for text in [
            "",
            "5",
            "s",
            "-5s",
            "+5s",
            "1.5s",
            "5 s",
            "18446744073709551615d",
        ] {
            assert_eq!(Duration::parse(text.as_bytes()), None, "{text}");
        }
    }
}
