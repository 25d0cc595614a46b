//! What is wrong, and what to do about it.

use cacheguard_ids::Quoted;

use super::summary::Summary;
use super::survey::{NodeView, Survey};
use crate::deployment::FilterState;

pub struct Finding {
    /// For programs to tell findings apart by.
    pub kind: &'static str,
    pub problem: String,
    pub remedy: String,
}

impl Finding {
    fn new(kind: &'static str, problem: String, remedy: impl Into<String>) -> Self {
        let remedy = remedy.into();
        Self {
            kind,
            problem,
            remedy,
        }
    }

    pub fn no_answer(problem: String) -> Self {
        let remedy =
            "see that the server runs, can be reached from here, and allows this user the command";
        Self::new("no_answer", problem, remedy)
    }
}

pub fn version_text(version: u32) -> String {
    format!(
        "{}.{}.{}",
        version / 10_000,
        version / 100 % 100,
        version % 100
    )
}

/// As a server shows it: 1.2.3 is 10203.
fn own_version() -> u32 {
    let parts = env!("CARGO_PKG_VERSION").split(['.', '-']).take(3);
    parts.fold(0, |version, part| version * 100 + part.parse().unwrap_or(0))
}

pub fn findings(survey: &Survey, summary: &Summary) -> Vec<Finding> {
    let has_filters = summary.guards.values().any(|guard| guard.filter.is_some());
    let versions = survey.nodes.iter().filter_map(|node| node.module_version);
    let newest = versions.fold(own_version(), u32::max);
    let mut findings = about_guards(survey, summary);
    for node in &survey.nodes {
        findings.extend(node.failure.clone().map(Finding::no_answer));
        findings.extend(about_module(node, newest));
        findings.extend(about_eviction(node).filter(|_| has_filters));
        findings.extend(about_catching_up(node));
        findings.extend(about_panics(node));
    }
    findings
}

fn about_guards(survey: &Survey, summary: &Summary) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (pattern, figures) in &summary.guards {
        let on = |node| NodeView::guard(node, pattern).map(|view| &view.guard);
        let versions: Vec<_> = survey.primaries().map(on).collect();
        let pattern = Quoted::new(pattern);
        let load = format!("cacheguard filter load {pattern} ...");
        if versions.windows(2).any(|pair| pair[0] != pair[1]) {
            findings.push(Finding::new(
                "guards_differ",
                format!("the guard {pattern} is not the same on all primaries"),
                format!(
                    "if that lasts, send CACHE.GUARD {pattern} RESET with the right options again"
                ),
            ));
        }
        let guard = versions
            .into_iter()
            .flatten()
            .find(|it| it.filter().is_some());
        match (
            guard.map(|it| it.placement(survey.is_cluster)),
            figures.filter,
        ) {
            (Some(Err(error)), _) => findings.push(Finding::new(
                "filter_unusable",
                error.to_string(),
                format!("CACHE.GUARD {pattern} FILTER name, and then {load}"),
            )),
            (_, Some(state @ (FilterState::Missing | FilterState::Open))) => {
                findings.push(Finding::new(
                    "filter_unusable",
                    format!(
                        "the filter of {pattern} is {}, so made-up ids reach the database",
                        state.name()
                    ),
                    &load,
                ))
            }
            (_, Some(FilterState::Suspect)) => findings.push(Finding::new(
                "filter_suspect",
                format!("the filter of {pattern} is suspect: it may have missed new rows"),
                &load,
            )),
            _ => {}
        }
        if figures.healed > 0 {
            findings.push(Finding::new(
                "rows_healed",
                format!(
                    "the filter of {pattern} lacked real rows ({} found so far), and may lack more",
                    figures.healed
                ),
                format!("find the writer that skips CACHE.INVALIDATE, and then {load}"),
            ));
        }
    }
    findings
}

fn about_module(node: &NodeView, newest: u32) -> Option<Finding> {
    let address = &node.address;
    // Nothing is known of a node that did not answer.
    node.is_replica?;
    let Some(version) = node.module_version else {
        return Some(Finding::new(
            "no_module",
            format!("{address} runs without the module"),
            "add the loadmodule line to its redis.conf, and restart it",
        ));
    };
    let (running, latest) = (version_text(version), version_text(newest));
    (version < newest).then(|| {
        Finding::new(
            "other_version",
            format!(
                "{address} runs cacheguard {running}, while another node or this tool has {latest}"
            ),
            "upgrade it, replicas before their primary",
        )
    })
}

/// A filter has no expiry, so the `volatile-*` policies spare it.
fn about_eviction(node: &NodeView) -> Option<Finding> {
    let policy = node.eviction_policy.as_ref()?;
    let order = policy.strip_prefix("allkeys-")?;
    Some(Finding::new(
        "eviction_policy",
        format!(
            "{} can evict filters, under its maxmemory-policy {policy}",
            node.address
        ),
        format!("CONFIG SET maxmemory-policy volatile-{order}, and the same in its redis.conf"),
    ))
}

fn about_catching_up(node: &NodeView) -> Option<Finding> {
    (node.serves_keys() && node.totals.get("cluster_behind") == Some(1)).then(|| {
        Finding::new(
            "node_behind",
            format!(
                "{} has not caught up with the cluster's guards, so it rejects no id",
                node.address
            ),
            "if that lasts, see that it can reach the other primaries on the cluster bus",
        )
    })
}

fn about_panics(node: &NodeView) -> Option<Finding> {
    let panics = node.totals.get("panics").filter(|&count| count > 0)?;
    Some(Finding::new(
        "panics",
        format!(
            "the module on {} has caught internal errors ({panics})",
            node.address
        ),
        "report them, with that server's log",
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No test can count on a second build of the module.
    #[test]
    fn a_node_that_is_behind_another_or_behind_the_tool_is_named() {
        let problems = |versions: &[u32]| {
            let node = |(index, &version)| NodeView {
                address: format!("node{index}"),
                is_replica: Some(false),
                module_version: Some(version),
                ..NodeView::default()
            };
            let nodes = versions.iter().enumerate().map(node).collect();
            let survey = Survey {
                is_cluster: true,
                nodes,
            };
            let findings = findings(&survey, &Summary::default());
            Vec::from_iter(findings.into_iter().map(|it| it.problem))
        };
        assert_eq!(
            problems(&[990_203, 990_100]),
            ["node1 runs cacheguard 99.1.0, while another node or this tool has 99.2.3"]
        );
        assert_eq!(problems(&[100, 100]).len(), 2);
        assert_eq!(problems(&[own_version()]).len(), 0);
    }
}
