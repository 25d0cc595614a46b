//! Just enough RESP2 to outrun the server from one core, which a client library cannot.

/// Commands, encoded and ready to send.
#[derive(Default)]
pub struct Wire(pub Vec<u8>);

impl Wire {
    fn header(&mut self, kind: u8, length: usize) {
        self.0.push(kind);
        self.0
            .extend_from_slice(itoa::Buffer::new().format(length).as_bytes());
        self.0.extend_from_slice(b"\r\n");
    }

    /// Starts a command of `words` and `more` further arguments.
    pub fn command(&mut self, words: &[&str], more: u64) -> &mut Self {
        self.header(b'*', words.len() + more as usize);
        words
            .iter()
            .fold(self, |wire, word| wire.arg(&[word.as_bytes()]))
    }

    /// One argument, made of these parts.
    #[inline]
    pub fn arg(&mut self, parts: &[&[u8]]) -> &mut Self {
        self.header(b'$', parts.iter().map(|part| part.len()).sum());
        for part in parts {
            self.0.extend_from_slice(part);
        }
        self.0.extend_from_slice(b"\r\n");
        self
    }
}

/// The first line without its type byte, and what follows it.
fn first_line(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let end = bytes.iter().position(|&byte| byte == b'\n')?;
    Some((bytes.get(1..end - 1)?, &bytes[end + 1..]))
}

fn number(digits: &[u8]) -> Option<usize> {
    str::from_utf8(digits).ok()?.parse().ok()
}

/// What follows the first reply, or `None` if that has not fully arrived.
pub fn skip_reply(mut bytes: &[u8]) -> Option<&[u8]> {
    let mut missing = 1;
    while missing > 0 {
        let (text, rest) = first_line(bytes)?;
        missing -= 1;
        bytes = match bytes[0] {
            b'*' => {
                missing += number(text).unwrap_or(0);
                rest
            }
            b'$' => rest.get(number(text).map_or(0, |length| length + 2)..)?,
            _ => rest,
        };
    }
    Some(bytes)
}

/// What follows a bulk string, if it consists of exactly these parts.
pub fn after_bulk<'a>(reply: &'a [u8], parts: &[&[u8]]) -> Option<&'a [u8]> {
    let (_, contents) = first_line(reply).filter(|_| reply[0] == b'$')?;
    let rest = parts
        .iter()
        .try_fold(contents, |rest, part| rest.strip_prefix(*part))?;
    rest.strip_prefix(b"\r\n")
}

/// The elements of an array.
pub fn elements(reply: &[u8]) -> Option<&[u8]> {
    Some(first_line(reply).filter(|_| reply[0] == b'*')?.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_ends_only_once_all_of_it_has_arrived() {
        let reply = b"*2\r\n*3\r\n$3\r\nhit\r\n$2\r\n\r\n\r\n:0\r\n$-1\r\n";
        for length in 0..reply.len() {
            assert_eq!(skip_reply(&reply[..length]), None);
        }
        assert_eq!(
            skip_reply(&[reply, &b"+OK"[..]].concat()),
            Some(&b"+OK"[..])
        );
    }

    #[test]
    fn a_bulk_string_matches_only_its_whole_contents() {
        assert_eq!(
            after_bulk(b"$3\r\ntea\r\n:0", &[b"t", b"ea"]),
            Some(&b":0"[..])
        );
        assert_eq!(after_bulk(b"$3\r\ntea\r\n", &[b"te"]), None);
        assert_eq!(after_bulk(b"-ERR\r\ntea\r\n", &[b"tea"]), None);
    }
}
