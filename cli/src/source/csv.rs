//! A column of a CSV file, whose header also tells the separator.

use std::fs::File;

use anyhow::{Context, Result, bail, ensure};
use cacheguard_ids::{IdRule, MAX_HEADING_LINES, Quoted, SEPARATORS, count_breaks, lines, trim};
use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use super::text::{MAX_LINE_BYTES, NOT_UTF8, first_undecodable, in_pieces};
use super::{Columns, Positions, Sink, check, position_of};

const MAX_COLUMNS: usize = 16_384;

pub fn read(file: &File, id: &str, bucket: Option<&str>, rule: IdRule, sink: Sink) -> Result<()> {
    let mut table = None;
    let mut lines_read = 0;
    in_pieces(file, |piece| {
        let (table, mut rest) = match &mut table {
            Some(table) => (table, piece),
            None => {
                let (found, rest) = Table::below_header(piece, id, bucket)?;
                (table.insert(found), rest)
            }
        };
        // The file's last line needs no line break.
        let ending: &[u8] = if piece.ends_with(b"\n") || piece.ends_with(b"\r") {
            b""
        } else {
            b"\n"
        };
        let mut feed = |input: &mut &[u8]| {
            while let Some(row) = table.rows.next(input)? {
                table.shape.take(row, rule, sink)?;
            }
            anyhow::Ok(())
        };
        feed(&mut rest)
            .and_then(|()| feed(&mut { ending }))
            .with_context(|| {
                let read = piece[..piece.len() - rest.len()].trim_ascii_end();
                format!("line {}", lines_read + count_breaks(read) + 1)
            })?;
        lines_read += count_breaks(piece);
        Ok(())
    })?;
    ensure!(
        table.is_none_or(|table| table.rows.is_between_rows()),
        "the file ends inside quotes: it was cut short, or a quote is not closed"
    );
    Ok(())
}

struct Table {
    rows: Rows,
    shape: Shape,
}

impl Table {
    /// Finds the first line that names the column, and returns the text after it.
    fn below_header<'a>(
        text: &'a [u8],
        id: &str,
        bucket: Option<&str>,
    ) -> Result<(Self, &'a [u8])> {
        let mut rest = text;
        // Between a CR and its LF lies one more, empty, line.
        for line in text
            .split_inclusive(|byte| b"\r\n".contains(byte))
            .take(2 * MAX_HEADING_LINES + 1)
        {
            rest = &rest[line.len()..];
            // Of equals the last one wins, so a single column is taken to end at a comma.
            let readings = SEPARATORS
                .iter()
                .rev()
                .map(|&it| (it, Rows::split(line, it)));
            let headers = readings.filter(|(_, names)| position_of(id, names).is_some());
            if let Some((separator, names)) = headers.max_by_key(|(_, names)| names.len()) {
                let shape = Shape {
                    positions: Positions::find(
                        &Columns {
                            id: Some(id),
                            bucket,
                        },
                        &names,
                    )?,
                    width: names.len(),
                };
                return Ok((
                    Self {
                        rows: Rows::new(separator),
                        shape,
                    },
                    rest,
                ));
            }
        }
        let first = Quoted::new(lines(text).next().unwrap_or_default());
        bail!("no header names a column {id:?}: the first line is {first}")
    }
}

struct Shape {
    positions: Positions,
    width: usize,
}

impl Shape {
    fn take(&self, row: Row, rule: IdRule, sink: Sink) -> Result<()> {
        let Some(last) = (0..row.ends.len()).rfind(|&at| !row.value(at).is_empty()) else {
            return Ok(());
        };
        // A separator too many or too few moves another value into the column.
        ensure!(
            row.ends.len() >= self.width && last < self.width,
            "the header has {} columns, and this row {}",
            self.width,
            row.ends.len()
        );
        let id = row.value(self.positions.id);
        // That is how NULL is exported.
        if id.is_empty() {
            return Ok(());
        }
        ensure!(
            first_undecodable(id).is_none(),
            "{} {NOT_UTF8}",
            Quoted::new(id)
        );
        ensure!(
            !row.raw(self.positions.id).starts_with(b" \""),
            "{} has a space before its quote: export without spaces after the separators",
            Quoted::new(id)
        );
        check(rule, id)?;
        sink(id, self.positions.bucket.map(|at| row.value(at)))
    }
}

/// Parses into buffers of a fixed size, so that a quote which never closes cannot fill the memory.
struct Rows {
    parser: Reader,
    values: Vec<u8>,
    ends: Vec<usize>,
    /// How much of each holds the row under way.
    filled: (usize, usize),
}

#[derive(Clone, Copy)]
struct Row<'a> {
    values: &'a [u8],
    ends: &'a [usize],
}

impl<'a> Row<'a> {
    fn raw(self, at: usize) -> &'a [u8] {
        let start = at.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.values[start..self.ends[at]]
    }

    fn value(self, at: usize) -> &'a [u8] {
        trim(self.raw(at))
    }
}

impl Rows {
    fn new(separator: u8) -> Self {
        Self {
            parser: ReaderBuilder::new().delimiter(separator).build(),
            values: vec![0; MAX_LINE_BYTES],
            ends: vec![0; MAX_COLUMNS],
            filled: (0, 0),
        }
    }

    fn split(line: &[u8], separator: u8) -> Vec<Vec<u8>> {
        match Self::new(separator).next(&mut &[line, b"\n"].concat()[..]) {
            Ok(Some(row)) => (0..row.ends.len()).map(|at| row.value(at).into()).collect(),
            _ => Vec::new(),
        }
    }

    /// Takes the next row off `input`, or all of `input` if that ends first.
    fn next(&mut self, input: &mut &[u8]) -> Result<Option<Row<'_>>> {
        // To the parser, no input means the end of the file.
        if input.is_empty() {
            return Ok(None);
        }
        let (values, ends) = (
            &mut self.values[self.filled.0..],
            &mut self.ends[self.filled.1..],
        );
        let (outcome, read, written, ended) = self.parser.read_record(input, values, ends);
        *input = &input[read..];
        self.filled = (self.filled.0 + written, self.filled.1 + ended);
        match outcome {
            ReadRecordResult::InputEmpty | ReadRecordResult::End => Ok(None),
            ReadRecordResult::OutputFull => {
                bail!(
                    "a row is longer than {} MiB: is a quote not closed?",
                    MAX_LINE_BYTES >> 20
                )
            }
            ReadRecordResult::OutputEndsFull => bail!("a row has over {MAX_COLUMNS} columns"),
            ReadRecordResult::Record => Ok(Some(Row {
                values: &self.values,
                ends: &self.ends[..std::mem::take(&mut self.filled).1],
            })),
        }
    }

    fn is_between_rows(&self) -> bool {
        self.filled == (0, 0)
    }
}
