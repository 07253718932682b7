//! Tells of each problem that lasts: in the log, and in a group if `[alerts]` names a webhook.
//! It does so when the problem has lasted two minutes, every few hours after that, and when it ends.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use crate::config::Config;
use crate::config::server::Muted;
use crate::hub::Hub;
use crate::model::message::Extras;
use crate::model::outgoing::Outgoing;
use crate::model::time::{DAY, HOUR, MINUTE, Millis, SECOND};
use crate::problems::{Code, Problem};
use crate::stage::{Next, Stage};
use crate::store::outbox;

const CHECK_EVERY: Millis = 5 * SECOND;
const PATIENCE: Millis = 2 * MINUTE;
const REMIND_EVERY: Millis = 6 * HOUR;
/// Long enough to outlast the outage that it reports.
const NOTICE_LIFE: Millis = DAY;
/// So that a notice can be read on a phone. The status has the rest.
const MAX_LINES: usize = 20;

/// The problems that have been told of, by code and subject, each with when it last was.
type Told = BTreeMap<(Code, String), Millis>;

pub struct Alerter {
    hub: Arc<Hub>,
    due: Millis,
    told: Told,
}

impl Alerter {
    pub fn new(hub: Arc<Hub>) -> Self {
        Self { hub, due: 0, told: Told::new() }
    }

    fn post(&self, config: &Config, mut news: Vec<String>, now: Millis) -> Result<()> {
        let Some(alerts) = &config.alerts else { return Ok(()) };
        if news.len() > MAX_LINES {
            let more = news.split_off(MAX_LINES).len();
            news.push(format!("and {more} more; see the console"));
        }
        let outgoing = Outgoing {
            channel: alerts.webhook.as_str().into(),
            target: alerts.webhook.clone(),
            to_group: true,
            text: format!("wecom-edge {}\n{}", config.wecom.corp_id, news.join("\n")),
            extras: Extras { may_repeat: true, ..Extras::default() },
            expires_ms: now + NOTICE_LIFE,
            ..Outgoing::default()
        };
        let dry_run = config.dry_run;
        self.hub.store.write(move |tx| outbox::enqueue(tx, &outgoing, now, dry_run))?;
        Ok(())
    }
}

/// The lines to tell, and what will have been told after them.
fn news(problems: Vec<Problem>, told: &Told, now: Millis) -> (Vec<String>, Told) {
    let (mut lines, mut now_told) = (Vec::new(), Told::new());
    for Problem { code, subject, message, remedy, since_ms } in problems {
        let patience = if code == Code::MassRemoval { 0 } else { PATIENCE };
        let key = (code, subject);
        match told.get(&key) {
            Some(&at) if now - at < REMIND_EVERY => drop(now_told.insert(key, at)),
            _ if now - since_ms >= patience => {
                lines.push(format!("FIRING {}: {}: {message}; {remedy}", code.alert_name(), key.1));
                now_told.insert(key, now);
            }
            _ => {}
        }
    }
    for (code, subject) in told.keys().filter(|key| !now_told.contains_key(key)) {
        lines.push(format!("RESOLVED {}: {subject}", code.alert_name()));
    }
    (lines, now_told)
}

impl Stage for Alerter {
    fn step(&mut self) -> Result<Next> {
        let (config, now) = (self.hub.config(), self.hub.clock.now());
        if now < self.due {
            return Ok(Next::At(self.due));
        }
        self.due = now + CHECK_EVERY;
        let mut problems = self.hub.problems.list();
        if let Some(alerts) = &config.alerts {
            problems.retain(|problem| !alerts.mute.contains(&Muted(problem.code)));
        }
        let (lines, told) = news(problems, &self.told, now);
        if !lines.is_empty() {
            for line in &lines {
                tracing::warn!("alert {line}");
            }
            // News that cannot be stored is told again at the next step.
            self.post(&config, lines, now)?;
        }
        self.told = told;
        Ok(Next::At(self.due))
    }
}
