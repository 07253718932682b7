//! Sends, calls and visitors that are not getting through.

use anyhow::Result;

use crate::hub::Hub;
use crate::model::time::{MINUTE, Millis, SECOND};
use crate::problems::sends::PATIENCE;
use crate::problems::{Code, Problem};
use crate::store::kf::{sessions, visitors};
use crate::store::reconciles;
use crate::wecom::breaker::Level;
use crate::wecom::client::{APP_TOKEN_LIMITER, DIRECTORY_TOKEN_LIMITER, Outage};
use crate::wecom::errcode::CallError;
use crate::wecom::kf::TOKENLESS_PULL_LIMITER;

/// An endpoint that nothing has called for this long keeps nobody waiting.
const REMEMBER_OUTAGE: Millis = 30 * SECOND;
const LONG_IN_QUEUE: Millis = 10 * MINUTE;
const RUN_CHECK: &str = "run `wecom-edge check`, which names the setting to mend";

pub fn check(hub: &Hub) -> Result<()> {
    let (problems, now) = (&hub.problems, hub.clock.now());
    problems.replace(Code::SendsFailing, problems.sends.failing(now));
    problems.replace(Code::SendsExpiring, problems.sends.expiring(now));
    check_endpoints(hub, now);
    check_reconcile(hub)?;
    check_visitors(hub, now)
}

fn check_endpoints(hub: &Hub, now: Millis) {
    let (mut secrets, mut endpoints) = (Vec::new(), Vec::new());
    for (limiter, Outage { since_ms, until_ms, error }) in hub.client.outages() {
        let is_wrong_secret = matches!(&error, CallError::Refused(no) if no.is_wrong_credential());
        let secret = match &*limiter {
            APP_TOKEN_LIMITER => Some("wecom.app.secret"),
            DIRECTORY_TOKEN_LIMITER => Some("wecom.directory.secret"),
            _ => None,
        };
        // While notifications arrive, a block on the poll costs nothing.
        let is_harmless = limiter == TOKENLESS_PULL_LIMITER;
        if let Some(key) = secret.filter(|_| is_wrong_secret) {
            let remedy = format!("copy the Secret from WeCom's console to {key}, and restart");
            secrets.push(Problem::new(Code::SecretRefused, key, error.to_string(), remedy));
        } else if !is_harmless && now - since_ms >= PATIENCE && now - until_ms < REMEMBER_OUTAGE {
            let message = format!("calls keep failing: {error}");
            endpoints.push(Problem::new(Code::EndpointFailing, limiter, message, RUN_CHECK));
        }
    }
    hub.problems.replace(Code::SecretRefused, secrets);
    hub.problems.replace(Code::EndpointFailing, endpoints);
    let in_transit = (hub.client.level() > Level::Healthy).then(|| {
        let remedy = "check wecom.api_base, wecom.proxy, DNS and the firewall";
        let message = "calls to WeCom are failing in transit";
        Problem::new(Code::CallsFailing, "wecom.api_base", message, remedy)
    });
    hub.problems.replace(Code::CallsFailing, Vec::from_iter(in_transit));
}

fn check_reconcile(hub: &Hub) -> Result<()> {
    let error = hub.store.read(reconciles::current)?.and_then(|run| run.report.last_error);
    let failing = error.map(|error| Problem::new(Code::ReconcileFailing, "sync", error, RUN_CHECK));
    hub.problems.replace(Code::ReconcileFailing, Vec::from_iter(failing));
    Ok(())
}

fn check_visitors(hub: &Hub, now: Millis) -> Result<()> {
    let (queued, unanswered) = hub.store.read(|db| {
        Ok((sessions::long_queued(db, now, LONG_IN_QUEUE)?, visitors::unanswered(db, now)?))
    })?;
    let queued = queued.into_iter().map(|(account, count)| {
        let message = format!("{count} visitors have been in the queue for over ten minutes");
        let remedy = "have a servicer go on duty and pick them up in WeCom's 微信客服";
        Problem::new(Code::VisitorsQueued, account, message, remedy)
    });
    let unanswered = unanswered.into_iter().map(|(account, count)| {
        let message = format!("{count} visitors wrote too long ago to be answered, and still wait");
        let remedy = "find their stale or expired messages in the inbox, and write to them";
        Problem::new(Code::VisitorsUnanswered, account, message, remedy)
    });
    hub.problems.replace(Code::VisitorsQueued, queued.collect());
    hub.problems.replace(Code::VisitorsUnanswered, unanswered.collect());
    Ok(())
}
