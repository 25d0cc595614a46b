//! What cacheguard has to achieve for the drill to pass.

use cacheguard_workload::Strategy;

use crate::incident::Incident;
use crate::stage::{FILTER_ERROR_RATE, Outcome};

pub struct Check {
    pub holds: bool,
    pub claim: String,
}

/// The checks that apply to the incidents that ran.
pub fn checks(outcomes: &[Outcome], connection_limit: u64) -> Vec<Check> {
    let ours = || {
        outcomes
            .iter()
            .filter(|outcome| outcome.strategy == Strategy::Cacheguard)
    };
    let failed: u64 = ours().map(|outcome| outcome.failed_while_up).sum();
    let stale: u64 = ours().map(|outcome| outcome.stale).sum();
    let peak = ours()
        .map(|outcome| outcome.peak_connections)
        .max()
        .unwrap_or(0);
    let mut checks = vec![
        (
            failed == 0,
            format!("fails no request while the database is up ({failed})"),
        ),
        (
            peak < connection_limit,
            format!("never reaches the connection limit ({peak} of {connection_limit})"),
        ),
        (
            stale == 0,
            format!("serves nothing older than an acknowledged invalidation ({stale})"),
        ),
    ];
    for &Outcome {
        incident,
        queries,
        requests,
        ..
    } in ours()
    {
        let share = queries as f64 / requests as f64;
        let [percent, allowed] = [share, FILTER_ERROR_RATE].map(|share| share * 100.0);
        checks.extend(match incident {
            Incident::HotKey => Some((
                queries == 1,
                format!("makes one query for the hot key ({queries})"),
            )),
            Incident::Flood => Some((
                share <= FILTER_ERROR_RATE,
                format!("lets through at most {allowed}% of the flood ({percent:.2}%)"),
            )),
            _ => None,
        });
    }
    checks
        .into_iter()
        .map(|(holds, claim)| Check { holds, claim })
        .collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn failures(incident: Incident, spoil: fn(&mut Outcome)) -> usize {
        let mut outcome = Outcome {
            incident,
            strategy: Strategy::Cacheguard,
            requests: 1000,
            queries: 1,
            peak_connections: 150,
            failed: 5,
            failed_while_up: 0,
            stale: 0,
            redis_commands: 1001,
            p50: Duration::ZERO,
            p99: Duration::ZERO,
        };
        spoil(&mut outcome);
        checks(&[outcome], 151)
            .iter()
            .filter(|check| !check.holds)
            .count()
    }

    #[test]
    fn each_check_can_fail() {
        assert_eq!(failures(Incident::HotKey, |_| {}), 0);
        assert_eq!(failures(Incident::HotKey, |run| run.queries = 2), 1);
        assert_eq!(failures(Incident::Flood, |run| run.queries = 10), 0);
        assert_eq!(failures(Incident::Flood, |run| run.queries = 11), 1);
        assert_eq!(failures(Incident::Race, |run| run.stale = 1), 1);
        assert_eq!(failures(Incident::Outage, |run| run.failed_while_up = 1), 1);
        assert_eq!(
            failures(Incident::ColdKeys, |run| run.peak_connections = 151),
            1
        );
    }
}
