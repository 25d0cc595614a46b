//! The cheapest correct lock that we can write in Lua.
//!
//! One key holds a value, a null marker or a lock, told apart by its first byte. So a hit is one
//! call and builds no table, and `DEL` voids the lock, which keeps out stale fills. The client
//! reads the tag, makes the token and draws the jitter, all at no cost to the server.

use cacheguard_harness::Client;

pub const VALUE_TAG: u8 = b'v';
pub const NULL_TAG: u8 = b'n';
pub const LOCK_TAG: u8 = b'l';

/// `key token`: what the key holds, or nil if the caller now has the lock.
pub const LOCK: &str = "return redis.call('SET', KEYS[1], ARGV[1], 'NX', 'GET', 'PX', '5000')";

/// As [`LOCK`], but 0 if RedisBloom's filter `products` lacks the id of `product:<id>`.
/// The names are built in, which spares the server two arguments.
pub const FILTER_THEN_LOCK: &str = "
local held = redis.call('GET', KEYS[1])
if held then return held end
if redis.call('BF.EXISTS', 'products', string.sub(KEYS[1], 9)) == 0 then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'PX', '5000')
return false";

/// `key token contents milliseconds`: 1, or 0 if the lock is no longer the caller's.
pub const FILL: &str = "
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
return 1";

/// Returns the name that `EVALSHA` takes.
pub fn load(client: &mut Client, script: &str) -> String {
    client.run(("SCRIPT LOAD", script)).text()
}
