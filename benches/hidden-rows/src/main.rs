//! Measures promise 7 with default settings, in real time. Takes about two minutes.

mod shop;

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use cacheguard_harness::Server;
use cacheguard_workload::{Table, crowd, server_name};

use shop::{KNOWN, Shop, Tally, rejects};

/// Two of the default `NULLTTL`.
const FLOOD_SECONDS: u32 = 120;
/// A flood sends this many ids, this many times a second.
const BATCH: u64 = 100;
const BATCHES_A_SECOND: u32 = 100;
const FIRST_MADE_UP: u64 = 1 << 32;

/// Turns a request's number into its id, counted from [`FIRST_MADE_UP`].
type Flood = fn(u64) -> u64;

const FLOODS: [(&str, Flood); 3] = [
    ("each id once", |request| request),
    ("each id twice", |request| request / 2),
    ("1,000 ids for ever", |request| request % 1000),
];

fn sleep_until(instant: Instant) {
    sleep(instant.saturating_duration_since(Instant::now()));
}

/// Inserts 1,000 rows, and has 20 clients read them at random, 1,000 times a second in all.
fn import() -> Result<bool> {
    const CLIENTS: u32 = 20;
    const READS: u32 = 5000;
    let (shop, imported) = (Shop::open()?, KNOWN.end..KNOWN.end + 1000);
    shop.insert(imported.clone())?;
    let clients = (0..CLIENTS).map(|_| shop.server.client()).collect();
    let start = Instant::now();
    let found = crowd(clients, |index, client| {
        let mut tally = Tally::default();
        for read in (index as u32..READS).step_by(CLIENTS as usize) {
            sleep_until(start + Duration::from_millis(read.into()));
            shop.read(client, &[fastrand::u64(imported.clone())], &mut tally)?;
        }
        Ok(tally.found)
    });
    let right: u64 = found.into_iter().sum::<Result<_>>()?;
    let (share, took) = (right as f64 / f64::from(READS), start.elapsed());
    println!("Import: {right} of {READS} reads were right, in {took:.1?}\n");
    Ok(share >= 0.95)
}

struct Outcome {
    tally: Tally,
    seconds: f64,
    requests: u64,
    row_was_served: bool,
}

/// Floods until the time is up. With `hide_a_row`, also reads one once a second until it is served.
fn run(flood: Flood, hide_a_row: bool) -> Result<Outcome> {
    let shop = Shop::open()?;
    let mut client = shop.server.client();
    let row = (KNOWN.end..FIRST_MADE_UP).find(|&id| rejects(&mut client, id));
    let row = row.context("the filter rejects no id")?;
    shop.insert(row..row + 1)?;
    let (start, mut tally, mut requests) = (Instant::now(), Tally::default(), 0);
    for batch in 0..=FLOOD_SECONDS * BATCHES_A_SECOND {
        sleep_until(start + Duration::from_secs(1) * batch / BATCHES_A_SECOND);
        let numbers = requests..requests + BATCH;
        let mut ids: Vec<_> = numbers.map(|it| FIRST_MADE_UP + flood(it)).collect();
        if hide_a_row && batch % BATCHES_A_SECOND == 0 {
            ids.insert(fastrand::usize(..ids.len()), row);
        }
        shop.read(&mut client, &ids, &mut tally)?;
        requests += BATCH;
        if tally.found > 0 {
            break;
        }
    }
    Ok(Outcome {
        row_was_served: tally.found > 0,
        seconds: start.elapsed().as_secs_f64(),
        requests,
        tally,
    })
}

fn main() -> Result<()> {
    println!("{}\n", server_name(&mut Server::start().client()));
    let mut holds = import()?;

    eprintln!("Flooding for {FLOOD_SECONDS} seconds");
    let runs = FLOODS.map(|(_, flood)| [(flood, true), (flood, false)]);
    let outcomes = crowd(runs.concat(), |_, &mut (flood, hide)| run(flood, hide));
    let outcomes: Vec<_> = outcomes.into_iter().collect::<Result<_>>()?;
    let mut table = Table::new(&[
        "flood",
        "row served after",
        "alone: requests/s",
        "queries/s",
        "of those, checks",
    ]);
    for ((name, _), [with_row, alone]) in FLOODS.iter().zip(outcomes.as_chunks().0) {
        let rate = |count: u64| format!("{:.1}", count as f64 / alone.seconds);
        let served = match with_row.row_was_served {
            true => format!("{:.0} s", with_row.seconds),
            false => "never".into(),
        };
        let Tally {
            queries, checks, ..
        } = alone.tally;
        table.row(&[
            name,
            &served,
            &rate(alone.requests),
            &rate(queries),
            &rate(checks),
        ]);
        // The allowance starts with a second's worth.
        holds &= with_row.row_was_served && checks as f64 <= 10.0 * (alone.seconds + 1.0);
    }
    println!("{table}");
    ensure!(
        holds,
        "rows stayed hidden too long, or a flood cost too much"
    );
    Ok(())
}
