//! Damaged payloads, each with a valid checksum so that it reaches the module's own parsers.

use fastrand::Rng;

use crate::payload::{FOOTER_BYTES, Field, OPENING_BYTES, Payload, redisbloom, signed};
use crate::support::*;

const CAP: i64 = 16 << 20;
const BATCH: usize = 200;
const EDGES: [u64; 8] = [
    0,
    1,
    65,
    1 << 20,
    1 << 31,
    u32::MAX as u64,
    1 << 63,
    u64::MAX,
];
const RATES: [f64; 8] = [
    0.0,
    1.0,
    -1.0,
    0.999,
    1e-300,
    1e300,
    f64::NAN,
    f64::INFINITY,
];

/// Uses whatever was accepted. It must save and load again, and must not forget an add.
const EXERCISE: &str = "
    if redis.call('EXISTS', 'k') == 0 then return 0 end
    local function call(...) return redis.pcall(...) end
    if redis.call('MEMORY', 'USAGE', 'k') < 100000 then
        local added = call('BF.INSERT', 'k', 'NOCREATE', 'ITEMS', 'x', 'y', 'z')
        assert(type(added[1]) ~= 'number' or call('BF.EXISTS', 'k', 'x') == 1, 'an add is lost')
        call('BF.INFO', 'k'); call('BF.STATE', 'k'); call('BF.DEBUG', 'k'); call('BF.SEAL', 'k')
        call('BF.SCANDUMP', 'k', 0); call('CACHE.EXPLAIN', 'k')
        local reply = call('CACHE.GETORLOCK', 'k')
        if reply[3] then call('CACHE.UNLOCK', 'k', reply[3]) end
        local dump = redis.call('DUMP', 'k')
        local restored = dump and call('RESTORE', 'k', 0, dump, 'REPLACE')
        assert(not dump or restored.ok or restored.err:find('OOM'), 'it does not load again')
        call('CACHE.INVALIDATE', 'k', 'STALE', '1s')
    end
    redis.call('DEL', 'k')
    return 1";

fn start() -> (Server, Client) {
    let config = format!("maxmemory {CAP}\nrdbcompression no\nlazyfree-lazy-user-del no");
    let server = patient()
        .config(config)
        .config("lazyfree-lazy-server-del no")
        .start();
    let client = server.client();
    (server, client)
}

fn entries(client: &mut Client) -> [&'static str; 4] {
    client.all(&[
        "CACHE.PUT value tea",
        "CACHE.PUT stale old",
        "CACHE.INVALIDATE stale STALE 1h",
    ]);
    let [token, _] = ["null", "empty"].map(|key| client.ask(key).lock());
    client.run(("CACHE.SETNULL null", token));
    ["value", "stale", "null", "empty"]
}

fn filters(client: &mut Client) -> [&'static str; 5] {
    client.all(&[
        "BF.RESERVE fixed 0.000001 3 NONSCALING",
        "BF.RESERVE grown 0.01 1",
    ]);
    client.seal_with("grown", "1 2 3 4 5");
    client.all(&["COPY grown rebuilding", "BF.REBUILD rebuilding CAPACITY 2"]);
    let (iterator, header) = scan_dump(client, "grown").remove(0);
    client.run(("BF.LOADCHUNK partial", iterator, header)).ok();
    client
        .run(("RESTORE imported 0", signed(redisbloom::payload().body())))
        .ok();
    client.seal_with("imported", "1 2");
    ["fixed", "grown", "rebuilding", "partial", "imported"]
}

fn damage_number(rng: &mut Rng, number: u64) -> u64 {
    match rng.u8(..4) {
        0 => EDGES[rng.usize(..EDGES.len())],
        1 => number ^ 1 << rng.u8(..64),
        2 => number.wrapping_add_signed(rng.i64(-2..=2)),
        _ => rng.u64(..) >> rng.u8(..64),
    }
}

fn damage_bytes(rng: &mut Rng, bytes: &mut Vec<u8>) {
    let at = rng.usize(..=bytes.len());
    let patch = match rng.u8(..8) {
        0 => return bytes.truncate(at),
        1 => return bytes.insert(at, rng.u8(..)),
        2 => RATES[rng.usize(..RATES.len())].to_le_bytes().into(),
        3 | 4 => damage_number(rng, 0).to_le_bytes()[..4 << rng.u8(..2)].into(),
        5 => vec![rng.u8(..)],
        _ => vec![bytes.get(at).unwrap_or(&0) ^ 1 << rng.u8(..8)],
    };
    bytes[at..]
        .iter_mut()
        .zip(patch)
        .for_each(|(old, new)| *old = new);
}

fn damage_payload(rng: &mut Rng, mut payload: Payload) -> Vec<u8> {
    for _ in 0..rng.u8(1..=2) {
        // Headers come first, and have most to get wrong.
        let among = if rng.u8(..3) == 0 {
            1
        } else {
            payload.fields.len()
        };
        let at = rng.usize(..among);
        match (rng.u8(..24), &mut payload.fields[at]) {
            (0, _) => payload.type_id ^= 1 << rng.u8(..10),
            (1, field) => *field = Field::Unsigned(damage_number(rng, 0)),
            (2, _) if among > 1 => _ = payload.fields.remove(at),
            (3, _) => payload.fields.insert(at, payload.fields[at].clone()),
            (_, Field::Unsigned(number)) => *number = damage_number(rng, *number),
            (_, Field::Double(rate)) => *rate = RATES[rng.usize(..RATES.len())],
            (_, Field::Bytes(bytes)) => damage_bytes(rng, bytes),
        }
    }
    let mut body = payload.body();
    if rng.u8(..16) == 0 {
        body.truncate(rng.usize(OPENING_BYTES..body.len()));
    }
    signed(body)
}

/// Sends `count` attempts, each a few commands that make the key `k`, or do not.
fn survives(client: &mut Client, count: usize, mut attempt: impl FnMut() -> Vec<redis::Cmd>) {
    let exercise = client.run(("SCRIPT LOAD", EXERCISE)).text();
    let mut accepted = 0;
    for _ in 0..count / BATCH {
        let attempts: Vec<_> = (0..BATCH).map(|_| attempt()).collect();
        for commands in &attempts {
            let packed = commands.iter().map(redis::Cmd::get_packed_command);
            let skip = "CLIENT REPLY SKIP".into_cmd().get_packed_command();
            let mut bytes: Vec<_> = packed.flat_map(|it| [skip.clone(), it]).collect();
            bytes.push(
                ("EVALSHA", &exercise, 1, "k")
                    .into_cmd()
                    .get_packed_command(),
            );
            client.send_bytes(&bytes.concat());
        }
        for commands in &attempts {
            let reply = client.recv();
            assert!(!reply.is_error(), "{reply:?} after {commands:?}");
            accepted += reply.int() as usize;
        }
    }
    // Were the checksums wrong, none would pass; were the damage harmless, all would.
    assert!(
        (count / 50..count * 9 / 10).contains(&accepted),
        "{accepted} accepted"
    );
    assert!(client.gauge("used_memory_peak") < CAP + CAP / 4);
    assert!(client.gauge("used_memory_rss") < 8 * CAP);
    assert_eq!(client.stats().int("panics"), 0);
}

fn survives_restores(client: &mut Client, count: usize, samples: &[Payload]) {
    for sample in samples {
        client
            .run(("RESTORE sample 0", signed(sample.body()), "REPLACE"))
            .ok();
    }
    let mut rng = Rng::with_seed(count as u64);
    survives(client, count, || {
        let sample = samples[rng.usize(..samples.len())].clone();
        vec![("RESTORE k 0", damage_payload(&mut rng, sample)).into_cmd()]
    });
}

fn survives_chunks(client: &mut Client, count: usize, samples: &[Vec<(i64, Vec<u8>)>]) {
    let mut rng = Rng::with_seed(count as u64);
    survives(client, count, || {
        let mut chunks = samples[rng.usize(..samples.len())].clone();
        let at = rng.usize(..chunks.len());
        match rng.u8(..8) {
            0 => chunks[at].0 = damage_number(&mut rng, chunks[at].0 as u64) as i64,
            1 => damage_bytes(&mut rng, &mut chunks[at].1),
            2 => chunks.swap(0, at),
            _ => damage_bytes(&mut rng, &mut chunks[0].1),
        }
        let load = |(iterator, chunk)| ("BF.LOADCHUNK k", iterator, chunk).into_cmd();
        chunks.into_iter().map(load).collect()
    });
}

fn dump(client: &mut Client, key: &str) -> Payload {
    Payload::parse(client.run(("DUMP", key)).bytes())
}

#[test]
fn ten_thousand_damaged_entries_leave_the_server_running() {
    let (_server, mut client) = start();
    let samples = entries(&mut client).map(|key| dump(&mut client, key));
    survives_restores(&mut client, 10_000, &samples);
}

#[test]
fn thirty_thousand_damaged_filters_leave_the_server_running() {
    let (_server, mut client) = start();
    let samples = filters(&mut client).map(|key| dump(&mut client, key));
    survives_restores(&mut client, 30_000, &samples);
}

#[test]
fn twenty_thousand_damaged_redisbloom_filters_leave_the_server_running() {
    let (_server, mut client) = start();
    survives_restores(&mut client, 20_000, &[redisbloom::payload()]);
}

#[test]
fn twenty_thousand_damaged_chunk_dumps_leave_the_server_running() {
    let (_server, mut client) = start();
    let samples = filters(&mut client).map(|key| scan_dump(&mut client, key));
    survives_chunks(&mut client, 20_000, &samples);
}

#[test]
fn twenty_thousand_damaged_redisbloom_chunk_dumps_leave_the_server_running() {
    let (_server, mut client) = start();
    survives_chunks(&mut client, 20_000, &[redisbloom::chunks()]);
}

#[test]
fn a_payload_cut_short_is_refused_and_changes_nothing() {
    let (server, mut client) = start();
    let keys = [&entries(&mut client)[..], &filters(&mut client)].concat();
    let samples: Vec<_> = keys.iter().map(|key| dump(&mut client, key)).collect();
    let before = Contents::of(&server);
    for body in samples
        .iter()
        .chain([&redisbloom::payload()])
        .map(Payload::body)
    {
        // The server reads on into the footer, which can make up for a shorter cut.
        let cuts = (OPENING_BYTES..body.len() - FOOTER_BYTES).map(|end| signed(body[..end].into()));
        let replies = client.pipeline(cuts.map(|cut| ("RESTORE value 0", cut, "REPLACE")));
        assert!(replies.iter().all(Reply::is_error));
    }
    assert_eq!(Contents::of(&server), before);
}
