//! A radix tree that visits every stored prefix of a text, in time that follows the text alone.

#[derive(Default)]
pub struct Trie<T> {
    /// The bytes of the edge into this node, after the first.
    label: Vec<u8>,
    value: Option<T>,
    /// The first byte of each child's edge.
    first_bytes: Vec<u8>,
    children: Vec<Self>,
}

impl<T: Default> Trie<T> {
    pub fn entry(&mut self, text: &[u8]) -> &mut T {
        let shared = self.label.iter().zip(text).take_while(|(a, b)| a == b);
        let shared = shared.count();
        if shared < self.label.len() {
            self.split(shared);
        }
        let Some((&first, rest)) = text[shared..].split_first() else {
            return self.value.get_or_insert_default();
        };
        let index = self.child_index(first).unwrap_or_else(|| {
            self.first_bytes.push(first);
            self.children.push(Self {
                label: rest.to_vec(),
                ..Self::default()
            });
            self.children.len() - 1
        });
        self.children[index].entry(rest)
    }

    fn split(&mut self, at: usize) {
        let mut lower = std::mem::take(self);
        self.label = lower.label.drain(..at).collect();
        self.first_bytes.push(lower.label.remove(0));
        self.children.push(lower);
    }

    #[inline]
    fn child_index(&self, byte: u8) -> Option<usize> {
        self.first_bytes.iter().position(|&first| first == byte)
    }

    /// Calls `visit` with the length and value of each stored prefix of `text`, shortest first.
    /// `BACKWARD` reads the text from its end.
    #[inline(always)]
    pub fn walk<const BACKWARD: bool>(&self, text: &[u8], mut visit: impl FnMut(usize, &T)) {
        let at = |position: usize| {
            text[if BACKWARD {
                text.len() - 1 - position
            } else {
                position
            }]
        };
        let (mut node, mut length) = (self, 0);
        loop {
            if let Some(value) = &node.value {
                visit(length, value);
            }
            if node.children.is_empty() || length == text.len() {
                return;
            }
            let Some(index) = node.child_index(at(length)) else {
                return;
            };
            node = &node.children[index];
            let start = length + 1;
            length = start + node.label.len();
            let matches = length <= text.len()
                && match BACKWARD {
                    true => node.label.iter().copied().eq((start..length).map(at)),
                    false => node.label == text[start..length],
                };
            if !matches {
                return;
            }
        }
    }
}
