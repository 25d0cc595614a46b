//! The arguments after `loadmodule`.

use crate::cache::guard::{GuardChange, GuardError, Guards};
use crate::syntax::{OptionReader, SyntaxError};

const NAMES: &[&str] = &["guard", "bf-aliases"];

pub struct LoadArgs {
    pub guards: Vec<GuardChange>,
    pub bf_aliases: bool,
}

impl LoadArgs {
    pub fn parse(mut args: &[&[u8]]) -> Result<Self, GuardError> {
        let (mut guards, mut bf_aliases) = (Vec::new(), None);
        let mut within_limit = Guards::default();
        loop {
            // A reader each time, since `guard` may repeat.
            let mut reader = OptionReader::new(args.iter().copied(), NAMES);
            let Some(name) = reader.next_name()? else {
                let bf_aliases = bf_aliases.unwrap_or(true);
                return Ok(Self { guards, bf_aliases });
            };
            let value = reader.value()?;
            args = &args[1..];
            if name == "guard" {
                let own;
                (own, args) = args.split_at(GuardChange::length_before(args, NAMES));
                let change = GuardChange::parse(own.iter().copied())?;
                within_limit.set(change.applied_to(None))?;
                guards.push(change);
            } else if bf_aliases.replace(value.yes_or_no()?).is_some() {
                return Err(SyntaxError::Repeated(name).into());
            } else {
                args = &args[1..];
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<LoadArgs, GuardError> {
        LoadArgs::parse(&line.split(' ').map(str::as_bytes).collect::<Vec<_>>())
    }

    #[test]
    fn a_value_may_spell_the_next_argument() {
        let args = parse("guard a:* RESET FILTER guard bf-aliases no GUARD b:*").unwrap();
        let patterns: Vec<_> = args.guards.iter().map(|g| g.pattern.text()).collect();
        assert_eq!(patterns, [b"a:*", b"b:*"]);
        assert!(!args.bf_aliases);
    }

    #[test]
    fn a_mistake_is_named() {
        let mistakes = [
            ("guards a:*", "unknown option 'guards'"),
            ("guard", "guard needs a value"),
            ("guard a:* TTL", "TTL needs a value"),
            ("bf-aliases no bf-aliases yes", "given twice"),
        ];
        for (line, cause) in mistakes {
            assert!(
                parse(line).err().unwrap().to_string().contains(cause),
                "{line}"
            );
        }
    }
}
