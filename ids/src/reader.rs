//! Lists of ids as people and export tools save them: with quotes, a header, an empty column.
//!
//! A line that is misread puts a wrong id into a filter and hides the real row. So each line is
//! either read right or refused.

use std::borrow::Cow;

use memchr::{memchr, memchr3};

use crate::lines::{are_short_uints, count_breaks, is_break, lines, trim};
use crate::{IdRule, Quoted};

/// What export tools put between columns.
pub const SEPARATORS: [u8; 3] = *b",;\t";
/// How many lines may stand above the ids.
pub const MAX_HEADING_LINES: usize = 20;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {number}: {line} {cause}")]
pub struct BadLine {
    pub number: u64,
    pub line: Quoted,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Cause {
    #[error("breaks the guard's rule ID {}: an id is {}", .0.name(), .0.description())]
    Rule(IdRule),
    #[error(
        "has several columns: export the ids alone, or name theirs to cacheguard filter load with --column"
    )]
    Columns,
    #[error("opens a quote that the line does not close")]
    OpenQuote,
}

/// Turns a list of ids, whole or in pieces, into plain [`lines`].
pub struct Reader {
    rule: IdRule,
    /// A separator outside quotes ends the id. Otherwise it may be a part of it.
    has_columns: bool,
    lines_read: u64,
    has_id: bool,
    heading_lines: usize,
    /// The last line that was taken for a heading, and what kept it from being an id.
    heading: Option<BadLine>,
}

impl Reader {
    pub fn new(rule: IdRule) -> Self {
        Self {
            rule,
            has_columns: rule != IdRule::Any,
            lines_read: 0,
            has_id: false,
            heading_lines: 0,
            heading: None,
        }
    }

    /// For a text that is known to be CSV.
    pub fn with_columns(self) -> Self {
        Self {
            has_columns: true,
            ..self
        }
    }

    /// Reads a whole list. A text that is plain already is given back as it is.
    pub fn read_all(mut self, text: &[u8]) -> Result<Cow<'_, [u8]>, BadLine> {
        let plain = self.clean(text)?;
        self.finish().map(|()| plain)
    }

    /// Reads the next piece, which ends where a line does.
    pub fn read<'a>(&mut self, piece: &'a [u8]) -> Result<Cow<'a, [u8]>, BadLine> {
        let plain = self.clean(piece)?;
        self.lines_read += count_breaks(piece);
        Ok(plain)
    }

    pub fn lines_read(&self) -> u64 {
        self.lines_read
    }

    /// Lines that no id follows were no heading, but ids of the wrong kind.
    pub fn finish(self) -> Result<(), BadLine> {
        self.heading.filter(|_| !self.has_id).map_or(Ok(()), Err)
    }

    fn clean<'a>(&mut self, text: &'a [u8]) -> Result<Cow<'a, [u8]>, BadLine> {
        if self.is_plain(text) {
            self.has_id |= lines(text).next().is_some();
            return Ok(text.into());
        }
        let mut plain = Vec::with_capacity(text.len() + 1);
        for line in lines(text) {
            match self.id_in(line) {
                Ok(id) if id.is_empty() => {}
                Ok(id) => {
                    self.has_id = true;
                    plain.extend_from_slice(&id);
                    plain.push(b'\n');
                }
                Err(cause) => self.pass_if_heading(text, line, cause)?,
            }
        }
        Ok(plain.into())
    }

    fn is_plain(&self, text: &[u8]) -> bool {
        let [comma, semicolon, tab] = SEPARATORS;
        match self.rule {
            IdRule::Uint if are_short_uints(text) => true,
            _ if memchr(b'"', text).is_some() => false,
            IdRule::Any => !self.has_columns || memchr3(comma, semicolon, tab, text).is_none(),
            rule => lines(text).all(|line| rule.allows(line)),
        }
    }

    /// Empty for a row of empty columns.
    fn id_in<'a>(&self, line: &'a [u8]) -> Result<Cow<'a, [u8]>, Cause> {
        let is_separator = |byte: &u8| SEPARATORS.contains(byte);
        let (id, rest) = match split_quoted(line)? {
            Some((id, rest)) if trim(rest).first().is_none_or(is_separator) || rest[0] == b'\t' => {
                (id, rest)
            }
            // As in `"Ann; B"@example.com`, the quotes are a part of the id.
            Some(_) => (line.into(), &[][..]),
            None => {
                let end = line
                    .iter()
                    .position(is_separator)
                    .filter(|_| self.has_columns);
                let (id, rest) = line.split_at(end.unwrap_or(line.len()));
                (trim(id).into(), rest)
            }
        };
        if !rest
            .iter()
            .all(|byte| is_separator(byte) || b"\" ".contains(byte))
        {
            Err(Cause::Columns)
        } else if id.is_empty() || self.rule.allows(&id) {
            Ok(id)
        } else {
            Err(Cause::Rule(self.rule))
        }
    }

    fn pass_if_heading(&mut self, text: &[u8], line: &[u8], cause: Cause) -> Result<(), BadLine> {
        let offset = line.as_ptr().addr() - text.as_ptr().addr();
        let bad = BadLine {
            number: self.lines_read + count_breaks(&text[..offset]) + 1,
            line: Quoted::new(line),
            cause,
        };
        self.heading_lines += 1;
        if self.has_id || self.heading_lines > MAX_HEADING_LINES || self.rule.resembles(line) {
            return Err(bad);
        }
        self.heading = Some(bad);
        Ok(())
    }
}

/// A quoted value, and what follows it on the line.
type Split<'a> = (Cow<'a, [u8]>, &'a [u8]);

/// `None` unless the line begins with a quote. Inside, two quotes stand for one.
fn split_quoted(line: &[u8]) -> Result<Option<Split<'_>>, Cause> {
    let Some(mut rest) = line.strip_prefix(b"\"") else {
        return Ok(None);
    };
    let mut value = Vec::new();
    loop {
        let quote = memchr(b'"', rest).ok_or(Cause::OpenQuote)?;
        let (part, after) = (&rest[..quote], &rest[quote + 1..]);
        if let [b'"', further @ ..] = after {
            value.extend_from_slice(&rest[..=quote]);
            rest = further;
        } else if value.is_empty() {
            return Ok(Some((trim(part).into(), after)));
        } else {
            value.extend_from_slice(part);
            return Ok(Some((trim(&value).to_vec().into(), after)));
        }
    }
}

/// Is a line of just this id read as this id, under any rule that allows it?
#[inline]
pub fn fits_a_line(id: &[u8]) -> bool {
    let is_special = |&byte: &u8| is_break(byte) | (byte == b'"') | (byte == 0);
    !id.is_empty()
        && !id.iter().any(is_special)
        && trim(id).len() == id.len()
        && (id.is_ascii() || str::from_utf8(id).is_ok())
}
