//! A file with one id to a line.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;

use anyhow::{Result, bail};
use cacheguard_ids::{IdRule, Reader, count_breaks, lines};
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr, memrchr};

use super::Sink;

pub const MAX_LINE_BYTES: usize = 1 << 20;
pub const NOT_UTF8: &str =
    "is not UTF-8: save the file as UTF-8, or as UTF-16 with a byte-order mark";

pub fn read(file: &File, rule: IdRule, is_csv: bool, sink: Sink) -> Result<()> {
    let mut reader = Reader::new(rule);
    if is_csv {
        reader = reader.with_columns();
    }
    in_pieces(file, |piece| {
        if let Some(at) = first_undecodable(piece) {
            let line = reader.lines_read() + count_breaks(&piece[..at]) + 1;
            bail!("line {line} {NOT_UTF8}");
        }
        lines(&reader.read(piece)?).try_for_each(|id| sink(id, None))
    })?;
    Ok(reader.finish()?)
}

/// UTF-16 without its mark is valid UTF-8, full of NULs.
pub fn first_undecodable(text: &[u8]) -> Option<usize> {
    memchr(0, text).or_else(|| str::from_utf8(text).err().map(|error| error.valid_up_to()))
}

/// Hands `work` the text in pieces that end where a line does.
pub fn in_pieces(file: &File, mut work: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut text = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(file);
    let mut buffer = Vec::with_capacity(MAX_LINE_BYTES);
    loop {
        let room = MAX_LINE_BYTES - buffer.len();
        if text.by_ref().take(room as u64).read_to_end(&mut buffer)? < room {
            return work(&buffer);
        }
        // A CR that ends the buffer may be the first half of a CRLF.
        let last_return = || memrchr(b'\r', &buffer[..buffer.len() - 1]);
        let Some(end) = memrchr(b'\n', &buffer).or_else(last_return) else {
            bail!("a line is longer than {} MiB", MAX_LINE_BYTES >> 20);
        };
        work(&buffer[..=end])?;
        buffer.drain(..=end);
    }
}

pub fn ends_with_line_break(file: &File) -> Result<bool> {
    let mut end = [0; 2];
    file.read_exact_at(&mut end, file.metadata()?.len().saturating_sub(2))?;
    // The second form is UTF-16's.
    Ok(matches!(end, [_, b'\n' | b'\r'] | [b'\n' | b'\r', 0]))
}
