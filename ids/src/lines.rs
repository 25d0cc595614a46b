//! The plain form of a list of ids: one to a line, with nothing else but white space.
//!
//! Ids are short, and a search for each line break would cost as much as adding the id to a
//! filter. So the text is looked at 64 bytes at a time.

const WINDOW: usize = 64;

/// Each line that is not blank, without the white space around it. `text` is UTF-8.
#[inline]
pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    Lines {
        text,
        start: 0,
        window: 0,
        breaks: line_breaks(text),
    }
}

struct Lines<'a> {
    text: &'a [u8],
    /// Of the next line.
    start: usize,
    /// Where the bytes that `breaks` describes begin.
    window: usize,
    breaks: u64,
}

impl<'a> Iterator for Lines<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        loop {
            while self.breaks == 0 {
                self.window += WINDOW;
                self.breaks = line_breaks(self.text.get(self.window..)?);
            }
            let end = self.window + self.breaks.trailing_zeros() as usize;
            self.breaks &= self.breaks - 1;
            let start = std::mem::replace(&mut self.start, end + 1);
            if let line @ [_, ..] = trim(&self.text[start..end]) {
                return Some(line);
            }
        }
    }
}

#[inline(always)]
pub(crate) fn is_break(byte: u8) -> bool {
    (byte == b'\n') | (byte == b'\r')
}

/// A bit for each of the first 64 bytes, set where a line ends. The end of the text is such a place.
#[inline]
fn line_breaks(text: &[u8]) -> u64 {
    let flags: [u8; WINDOW] = match text.first_chunk() {
        Some(window) => window.map(|byte| is_break(byte).into()),
        None => std::array::from_fn(|at| {
            let is_end = at == text.len();
            text.get(at).map_or(is_end, |&byte| is_break(byte)).into()
        }),
    };
    // The product gathers the lowest bit of each of eight bytes in its top byte.
    let gather = |eight| u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    let groups = flags.as_chunks().0.iter().enumerate();
    groups.fold(0, |bits, (group, eight)| {
        bits | gather(*eight) << (8 * group)
    })
}

/// Drops the white space around an id.
#[inline(always)]
pub fn trim(id: &[u8]) -> &[u8] {
    match (id.first(), id.last()) {
        (Some(first), Some(last)) if !(first.is_ascii_graphic() && last.is_ascii_graphic()) => {
            trim_unicode(id)
        }
        _ => id,
    }
}

fn trim_unicode(id: &[u8]) -> &[u8] {
    // Files that were joined keep their byte-order marks at the starts of lines.
    let is_space = |c: char| c.is_whitespace() || c == '\u{feff}';
    str::from_utf8(id).map_or(id, |id| id.trim_matches(is_space).as_bytes())
}

/// How many lines end in `text`, where CRLF ends one.
pub fn count_breaks(text: &[u8]) -> u64 {
    let lone_returns =
        memchr::memchr_iter(b'\r', text).filter(|at| text.get(at + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', text).count() + lone_returns.count()) as u64
}

/// Is every line a number of under 20 digits with no leading zero, and so a `uint`?
///
/// No loop here has an early exit, so that the compiler can use vectors.
pub(crate) fn are_short_uints(text: &[u8]) -> bool {
    // A neighbour below '0' is a line break, or is found wrong in its own turn.
    let is_wrong = |before: u8, byte: u8, after: u8| {
        let is_leading_zero = (before < b'0') & (byte == b'0') & (after >= b'0');
        is_leading_zero | !(byte.is_ascii_digit() | is_break(byte))
    };
    let [first, second, ..] = *text else {
        return false;
    };
    let middle = text.iter().zip(&text[1..]).zip(&text[2..]);
    let any_wrong = middle.fold(0, |any, ((&before, &byte), &after)| {
        any | u8::from(is_wrong(before, byte, after))
    });
    // Wherever 20 digits begin, they fill four words. That is quicker to rule out than five.
    let has_long_line =
        || has_digit_words::<4>(text) && (0..4).any(|start| has_digit_words::<5>(&text[start..]));
    any_wrong == 0
        && !is_wrong(b'\n', first, second)
        && !is_wrong(b'\n', text[text.len() - 1], b'\n')
        && !has_long_line()
}

/// Cuts a text of digits and line breaks into words of four bytes. Are `N` in a row all digits?
fn has_digit_words<const N: usize>(text: &[u8]) -> bool {
    // Digits have this bit, and line breaks lack it.
    const DIGITS: u32 = 0x2020_2020;
    let all_digits = |words: &[[u8; 4]]| {
        let shared = words
            .iter()
            .fold(DIGITS, |bits, &word| bits & u32::from_ne_bytes(word));
        u32::from(shared == DIGITS)
    };
    let runs = text.as_chunks().0.windows(N);
    runs.fold(0, |any, words| any | all_digits(words)) != 0
}
