//! Redis Cluster's slots, and the part of a filter that lives in each.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memchr;

pub const SLOTS: u16 = 16384;

static CRC: crc::Crc<u16> = crc::Crc::<u16>::new(&crc::CRC_16_XMODEM);

/// What stands between the braces of a key's hash tag.
#[inline]
pub fn hash_tag(key: &[u8]) -> Option<Range<usize>> {
    let start = memchr(b'{', key)? + 1;
    let length = memchr(b'}', &key[start..]).filter(|&length| length > 0)?;
    Some(start..start + length)
}

/// The bytes that decide a key's slot.
#[inline]
pub fn hashed_part(key: &[u8]) -> &[u8] {
    hash_tag(key).map_or(key, |tag| &key[tag])
}

#[inline]
pub fn slot_of(key: &[u8]) -> u16 {
    CRC.checksum(hashed_part(key)) % SLOTS
}

/// The smallest number whose decimal digits hash to `slot`, which must be below [`SLOTS`].
#[inline]
pub fn slot_tag(slot: u16) -> u32 {
    static TAGS: LazyLock<Vec<u32>> = LazyLock::new(|| {
        const LARGEST: u32 = 109_757;
        let mut tags = vec![0; usize::from(SLOTS)];
        let mut digits = itoa::Buffer::new();
        // Downwards, so that the smallest number is written last.
        for tag in (0..=LARGEST).rev() {
            tags[usize::from(slot_of(digits.format(tag).as_bytes()))] = tag;
        }
        tags
    });
    TAGS[usize::from(slot)]
}

/// The key that holds a guard's ids for one slot, such as `products{3560}product:*`.
pub fn part_name(filter: &[u8], pattern: &[u8], slot: u16) -> Vec<u8> {
    let mut digits = itoa::Buffer::new();
    let tag = digits.format(slot_tag(slot)).as_bytes();
    [filter, b"{", tag, b"}", pattern].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_hashed_by_its_first_tag_unless_that_is_empty() {
        assert_eq!(slot_of(b"123456789"), 0x31c3);
        assert_eq!(slot_of(b"a{123456789}b{c}"), 0x31c3);
        assert_eq!(hashed_part(b"a{}{b}"), b"a{}{b}");
        assert_eq!(hashed_part(b"a{{b}}"), b"{b");
    }

    #[test]
    fn every_part_lives_in_its_slot() {
        assert_eq!(
            part_name(b"products", b"product:*", 0),
            b"products{3560}product:*"
        );
        for slot in 0..SLOTS {
            assert_eq!(slot_of(&part_name(b"f", b"{x}:*", slot)), slot);
        }
    }

    #[test]
    fn no_smaller_number_has_the_slot_of_a_tag() {
        for number in 0..200_000 {
            assert!(slot_tag(slot_of(number.to_string().as_bytes())) <= number);
        }
    }
}
