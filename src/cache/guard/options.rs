//! A guard's options. Each is declared once, at the end of this file; parsing, saving, replicating
//! and listing all follow from that line.

use super::IdRule;
use super::values::{Count, FilterOption, Kind, Percent, Span, Verify, YesOrNo};
use crate::cache::time::{MINUTE, SECOND};
use crate::syntax::{SyntaxError, Value};

/// What an option is when the guard leaves it out.
enum Unset<T> {
    Is(T),
    /// As on `*`, or else this.
    Inherited(T),
    /// The first on `*`, and the second on other guards.
    ByGuard(T, T),
}

impl<T: Clone> Unset<T> {
    /// `on_fallback` is the option as `*` has it, and `None` for `*` itself.
    fn resolve(self, on_fallback: Option<&Option<T>>) -> T {
        match (self, on_fallback) {
            (Self::Inherited(_), Some(Some(inherited))) => inherited.clone(),
            (Self::Is(value) | Self::Inherited(value), _) => value,
            (Self::ByGuard(value, _), None) | (Self::ByGuard(_, value), Some(_)) => value,
        }
    }
}

macro_rules! options {
    ($($name:literal => $field:ident: $kind:ty = $unset:expr;)*) => {
        /// Each option's name, and a word for its value.
        pub const OPTIONS: &[(&str, &str)] = &[$(($name, <$kind>::PLACEHOLDER)),*];

        /// The words that may follow a pattern.
        pub(super) const WORDS: &[&str] = &[$($name,)* "RESET"];

        /// As they were given.
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct Options {
            $(pub(super) $field: Option<<$kind as Kind>::Value>,)*
        }

        /// With the gaps filled in.
        pub struct Settings {
            $(pub $field: <$kind as Kind>::Value,)*
        }

        impl Options {
            /// The value's name is one of [`OPTIONS`].
            pub(super) fn set(&mut self, value: Value<'_>) -> Result<(), SyntaxError> {
                $(if value.name == $name {
                    self.$field = Some(<$kind as Kind>::parse(value)?);
                })*
                Ok(())
            }

            /// These options, and for the rest those of `earlier`.
            pub(super) fn or(&self, earlier: &Self) -> Self {
                Self { $($field: self.$field.as_ref().or(earlier.$field.as_ref()).cloned(),)* }
            }

            /// The options that are set, as `CACHE.GUARD` takes them, with names in lower case.
            pub fn named_values(&self) -> impl Iterator<Item = (String, Vec<u8>)> {
                let values = [$(($name, self.$field.as_ref().map(<$kind>::show)),)*].into_iter();
                values.filter_map(|(name, value)| Some((name.to_lowercase(), value?)))
            }

            /// `fallback` is the options of `*`, and `None` for `*` itself.
            pub(super) fn resolve(&self, fallback: Option<&Self>) -> Settings {
                use Unset::*;
                Settings {$(
                    $field: match &self.$field {
                        Some(value) => Clone::clone(value),
                        None => $unset.resolve(fallback.map(|options| &options.$field)),
                    },
                )*}
            }
        }
    };
}

options! {
    "FILTER" => filter: FilterOption = Is(None);
    "ID" => id: IdRule = Is(IdRule::Any);
    "TTL" => ttl: Span<1> = Inherited(5 * MINUTE);
    "NULLTTL" => null_ttl: Span<1> = Inherited(MINUTE);
    "JITTER" => jitter: Percent = Inherited(10);
    "EARLY" => early: Percent = Inherited(10);
    "STALE" => stale: Span<0> = Inherited(0);
    "LEASE" => lease: Span<1> = Inherited(5 * SECOND);
    "GRACE" => grace: Span<0> = Inherited(30 * SECOND);
    "MAXLOADS" => max_loads: Count = ByGuard(100, 0);
    "RATE" => rate: Count = Is(0);
    "COOLDOWN" => cooldown: Span<0> = Inherited(0);
    "SETTLE" => settle: Span<0> = Inherited(0);
    "VERIFY" => verify: Verify = Is(Verify::Auto);
    "PLAINGET" => plain_get: YesOrNo = Is(false);
}
