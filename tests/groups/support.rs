//! The cache tests' vocabulary, and that of groups.

#[allow(dead_code, unused_imports, reason = "the cache tests use the rest")]
#[path = "../cache/support.rs"]
mod cache;

pub use cache::*;

pub const BY_TAG: &str = "CACHE.INVALIDATETAG tea";
pub const BY_PATTERN: &str = "CACHE.INVALIDATEALL page:*";
pub const ALL_TAGGED: &str = "CACHE.INVALIDATEALL TAGGED";

/// Each of these covers a key `page:…` that has the tag `tea`.
pub const INVALIDATIONS: [&str; 3] = [BY_TAG, BY_PATTERN, ALL_TAGGED];

/// Nothing lapses or expires unless the test asks for that.
pub fn options() -> Options {
    Server::with().module_args("guard * LEASE 1h TTL 10h NULLTTL 10h JITTER 0 guard page:* EARLY 0")
}

pub fn serve() -> (Server, Client) {
    start_with(options(), &[])
}

/// Runs `test` on a new server for each of the [`INVALIDATIONS`].
pub fn for_each_invalidation(test: impl Fn(&Server, &mut Client, &str)) {
    for invalidation in INVALIDATIONS {
        println!("with {invalidation}");
        let (server, mut client) = serve();
        test(&server, &mut client, invalidation);
    }
}

pub trait Groups: Cache {
    /// Asserts the reply `OK`.
    #[track_caller]
    fn ok(&mut self, command: impl Command) {
        self.call(command).ok();
    }

    /// Stores `old` with the tag `tea`.
    #[track_caller]
    fn put_tagged(&mut self, key: &str) {
        self.put(&format!("{key} old TAG tea"));
    }

    #[track_caller]
    fn put_tagged_null(&mut self, key: &str) {
        let token = self.lock(key);
        assert!(self.yes_or_no(("CACHE.SETNULL", key, token, "TAG", "tea")));
    }

    /// Whether `CACHE.SET` took these arguments, which begin with the value.
    #[track_caller]
    fn fill_with(&mut self, key: &str, token: i64, args: &str) -> bool {
        self.yes_or_no(format!("CACHE.SET {key} {token} {args}"))
    }

    #[track_caller]
    fn dump(&mut self, key: &str) -> Vec<u8> {
        self.call(("DUMP", key)).bytes().into()
    }

    #[track_caller]
    fn restore(&mut self, key: &str, dump: &[u8]) {
        self.ok(("RESTORE", key, 0, dump, "REPLACE"));
    }

    /// Sends `command` once for each number below `count`, with that number after `prefix`.
    #[track_caller]
    fn flood(&mut self, command: &str, prefix: &str, count: u32) {
        const STEP: u32 = 1000;
        let script = "for n = ARGV[3], ARGV[4] do redis.call(ARGV[1], ARGV[2] .. n) end";
        for first in (0..count).step_by(STEP as usize) {
            let last = count.min(first + STEP) - 1;
            let reply = self.call(("EVAL", script, 0, command, prefix, first, last));
            assert!(reply.is_nil(), "{reply:?}");
        }
    }
}

impl Groups for Client {}

/// `TAG name0 TAG name1 …`
pub fn tags(name: &str, count: usize) -> String {
    (0..count).map(|n| format!(" TAG {name}{n}")).collect()
}
