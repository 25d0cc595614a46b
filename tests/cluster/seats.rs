//! One load limit.

use std::time::Instant;

use crate::fleet::*;
use crate::support::*;

/// Takes every lease that it can get, and keeps it.
struct Loader {
    client: Client,
    home: &'static str,
    leases: Vec<(String, i64)>,
    keys: usize,
}

impl Loader {
    fn on(fleet: &Fleet, shard: usize) -> Self {
        Self {
            client: fleet.client(shard),
            home: HOMES[shard],
            leases: Vec::new(),
            keys: 0,
        }
    }

    fn press(&mut self) -> usize {
        loop {
            self.keys += 1;
            let key = format!("p:{}{}", self.home, self.keys);
            match self.client.ask(&key).token() {
                Some(token) => self.leases.push((key, token)),
                None => return self.leases.len(),
            }
        }
    }

    fn finish(&mut self, count: usize) {
        for (key, token) in self.leases.drain(..count.min(self.leases.len())) {
            self.client.fill(&key, token, "row");
        }
    }
}

/// Keeps loads ending and starting on these nodes until they hold what is `expected`.
#[track_caller]
fn churn(loaders: &mut [Loader], elsewhere: usize, expected: impl Fn(&[usize]) -> bool) {
    eventually("the seats have moved", || {
        loaders.iter_mut().for_each(|loader| loader.finish(3));
        let running: Vec<_> = loaders.iter_mut().map(Loader::press).collect();
        assert!(
            running.iter().sum::<usize>() + elsewhere <= 90,
            "{running:?}"
        );
        expected(&running)
    });
}

#[test]
fn the_loads_of_all_primaries_stay_within_one_limit_whose_seats_follow_the_traffic() {
    let mut fleet = Fleet::with_replicas(patient());
    confirmed(&mut fleet.client(1), "CACHE.GUARD * MAXLOADS 90").ok();
    let seats = |fleet: &Fleet| -> Vec<_> {
        fleet
            .clients()
            .iter_mut()
            .map(|it| it.stats().int("seats"))
            .collect()
    };
    assert_eq!(seats(&fleet), [30, 30, 30]);
    let mut loaders = [0, 1, 2].map(|shard| Loader::on(&fleet, shard));
    churn(&mut loaders[..1], 0, |running| running == [88]);
    churn(&mut loaders, 0, |running| running == [30, 30, 30]);

    // The others go on lending to each other, but leave the seats of a node that is cut off alone.
    fleet.cluster.nodes[2].freeze();
    loaders[1].finish(30);
    churn(&mut loaders[..1], 30, |running| running == [59]);
    fleet.cluster.nodes[2].thaw();
    churn(&mut loaders, 0, |running| running == [30, 30, 30]);

    fleet.crash_last_primary();
    loaders[2] = Loader::on(&fleet, 2);
    churn(&mut loaders, 0, |running| running == [30, 30, 30]);

    loaders.iter_mut().for_each(|loader| loader.finish(90));
    fleet.add_shard(patient());
    assert_eq!(seats(&fleet).iter().sum::<i64>(), 90);
}

#[test]
fn a_guards_own_limit_is_shared_too_and_a_blocked_caller_gets_a_borrowed_seat() {
    let fleet = Fleet::start(patient().module_args("guard p:* MAXLOADS 6"));
    let mut callers = [(); 6].map(|()| fleet.client(0));
    for (number, caller) in callers.iter_mut().enumerate() {
        caller.send(format!("CACHE.GETORLOCK p:{{b}}{number} WAIT 1h"));
    }
    let mut granted = 0;
    eventually("two seats are borrowed", || {
        let replies = callers.iter_mut().filter_map(Client::poll);
        granted += replies.inspect(|it| _ = it.triple().lock()).count();
        granted == 4
    });
    assert_eq!(
        [1, 2].map(|shard| Loader::on(&fleet, shard).press()),
        [1, 1]
    );
    assert_eq!(
        fleet.client(0).run("CACHE.STATS p:*").fields().int("seats"),
        4
    );
    fleet.client(0).ask("other{b}").lock();
}

#[test]
fn a_rate_is_shared_equally() {
    let fleet = Fleet::start(patient().module_args("guard * MAXLOADS 0 RATE 60"));
    for shard in 0..3 {
        let (mut loader, began) = (Loader::on(&fleet, shard), Instant::now());
        eventually("ten loads have started", || loader.press() >= 10);
        let allowed = 2.0 + 20.0 * (began.elapsed().as_secs_f64() + 0.002);
        assert!(loader.leases.len() as f64 <= allowed);
    }
}
