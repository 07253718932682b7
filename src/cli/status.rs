//! `status`: prints the running appliance's state.

use anyhow::Result;

use super::output::show;
use super::remote::Remote;
use crate::config::Config;
use crate::ops::status::Status;
use crate::store::reconciles::{Report, Tally};

pub fn run(config: &Config, json: bool) -> Result<()> {
    show(&Remote::new(config).get("/v1/status")?, json, describe)
}

fn describe(status: &Status) -> Vec<String> {
    let Status { pending, counts, sends, .. } = status;
    let state = if status.ready { "ready" } else { "not ready: the first import has not finished" };
    let mut lines = vec![
        format!(
            "wecom-edge {}, {state}{}",
            status.version,
            if status.dry_run { " (dry run: nothing is sent)" } else { "" }
        ),
        format!(
            "shadow:  {} relations, {} groups, {} members, {} staff, {} departments",
            counts.relations, counts.groups, counts.members, counts.staff, counts.departments
        ),
        format!(
            "pending: inbox {}, refetch {}, sync {}, org {}, outbox {}",
            pending.inbox, pending.refetch, pending.sync, pending.org, pending.outbox
        ),
        format!("sends:   {} failed, {} unknown, {} held", sends.failed, sends.unknown, sends.held),
        format!("breaker: {:?}", status.breaker),
    ];
    for problem in &status.problems {
        let code: &str = problem.code.into();
        lines.push(format!("PROBLEM: {code} {}: {}", problem.subject, problem.message));
        lines.push(format!("         remedy: {}", problem.remedy));
    }
    let backed_up = status.last_backup_ms.and_then(|at| jiff::Timestamp::from_millisecond(at).ok());
    lines.push(backed_up.map_or("backup:  none yet".into(), |at| format!("backup:  {at:.0}")));
    if status.restored {
        lines.push("restored: each record is refetched before use".into());
    }
    for quota in &status.quotas {
        if let Some(reason) = &quota.blocked_by {
            lines.push(format!("blocked: {}: {reason}", quota.endpoint));
        }
    }
    for pause in &status.pauses {
        lines.push(format!("paused:  {} {}", <&str>::from(pause.scope), pause.name));
    }
    if let Some(run) = &status.sync.current {
        lines.push(format!(
            "reconcile under way: {} calls made, about {} left",
            run.report.calls, status.sync.calls_left
        ));
        if let Some(error) = &run.report.last_error {
            lines.push(format!("  backing off: {error}"));
        }
    }
    if let Some(run) = &status.sync.last {
        let ended = jiff::Timestamp::from_millisecond(run.finished_ms.unwrap_or_default())
            .unwrap_or_default();
        lines.push(format!("last reconcile ended {ended:.0}"));
        lines.extend(describe_report(&run.report).into_iter().map(|line| format!("  {line}")));
    }
    lines
}

pub fn describe_report(report: &Report) -> Vec<String> {
    let tally = |what, Tally { added, changed, removed }: &Tally| {
        format!("{what}: {added} added, {changed} changed, {removed} removed")
    };
    let mut lines = vec![
        tally("relations", &report.relations),
        tally("groups", &report.groups),
        format!("tags: {} changed; {} calls", report.tags_changed, report.calls),
    ];
    lines.extend(report.problems.iter().map(|problem| format!("could not read {problem}")));
    if report.mass_removal {
        lines.push("many records were removed: has the app's visible range been narrowed?".into());
    }
    lines
}
