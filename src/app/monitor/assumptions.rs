//! Gathers what the newest messages show about the assumptions of the official route.

use anyhow::Result;

use crate::config::Config;
use crate::hub::Hub;
use crate::model::ids::fingerprint;
use crate::model::message::{Message, channels};
use crate::model::records::GroupStatus;
use crate::ops::assumptions::{self, AssumptionState, UNMATCHED_PEOPLE, Wording};
use crate::problems::{Code, Problem};
use crate::store::assumptions::{self as stored, AllEvidence, Assumption};
use crate::store::{Connection, groups, inbox, kf};

/// Messages read in one step. Under heavier traffic they are a sample, which is enough.
const SAMPLE: i64 = 1000;

#[derive(Default)]
pub struct TrafficReader {
    read_up_to: i64,
}

impl TrafficReader {
    pub fn check(&mut self, hub: &Hub) -> Result<()> {
        let config = hub.config();
        let before = hub.store.read(stored::get)?;
        let is_confirmed = |name| before.get(name).is_some_and(|evidence| evidence.has_matched);
        let is_imported = hub.store.index().switches().imported;
        if is_imported && !assumptions::relied_on(&config).iter().all(is_confirmed) {
            let mut evidence = before.clone();
            hub.store.read(|db| self.read_new(db, hub, &config, &mut evidence))?;
            if evidence != before {
                hub.store.write(move |tx| stored::put(tx, &evidence))?;
            }
        }
        let contradicted = hub.store.read(|db| contradicted(db, &config))?;
        hub.problems.replace(Code::AssumptionContradicted, contradicted);
        Ok(())
    }

    fn read_new(
        &mut self,
        db: &Connection,
        hub: &Hub,
        config: &Config,
        all: &mut AllEvidence,
    ) -> Result<()> {
        let after = self.read_up_to.max(inbox::head(db)? - SAMPLE);
        for stored in inbox::after(db, after, SAMPLE as usize)? {
            self.read_up_to = stored.seq;
            for (assumption, id, is_known) in observe(db, hub, config, &stored.message)? {
                let evidence = all.entry(assumption).or_default();
                if is_known || evidence.has_matched {
                    evidence.has_matched = true;
                    evidence.unmatched.clear();
                } else if evidence.unmatched.len() < UNMATCHED_PEOPLE {
                    evidence.unmatched.insert(fingerprint(&[id]));
                }
            }
        }
        Ok(())
    }
}

/// Each id in the message that an assumption is about, and whether the shadow knows it.
fn observe<'m>(
    db: &Connection,
    hub: &Hub,
    config: &Config,
    message: &'m Message,
) -> Result<Vec<(Assumption, &'m str, bool)>> {
    let sender = message.sender.as_str();
    if sender.is_empty() || !message.kind.is_from_sender() {
        return Ok(Vec::new());
    }
    let is_customer = hub.store.index().is_customer(sender);
    if message.channel == channels::KF {
        return Ok(vec![(Assumption::VisitorId, sender, is_customer)]);
    }
    let Some(chat) = message.chat.as_ref() else { return Ok(Vec::new()) };
    if !assumptions::is_archive(config, &message.channel) {
        return Ok(Vec::new());
    }
    let status = hub.store.index().group_status(chat);
    let is_group = status.is_some_and(|status| status != GroupStatus::Unreadable);
    let is_member = is_customer || groups::has_member(db, chat, sender)?;
    let mut seen = vec![(Assumption::ArchiveRoomId, &**chat, is_group)];
    // In a room that we do not know, an unknown sender shows nothing.
    if is_member || is_group {
        seen.push((Assumption::ArchiveSenderId, sender, is_member));
    }
    Ok(seen)
}

fn contradicted(db: &Connection, config: &Config) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();
    for judged in assumptions::judge(db, config)? {
        if judged.state != AssumptionState::Contradicted {
            continue;
        }
        // Visitors may all be strangers indeed, which costs nothing while no text waits for one.
        if judged.name != Assumption::VisitorId || kf::visitors::any_held(db)? {
            let Wording { claim, trial, consequence } = assumptions::wording(judged.name);
            let message = format!("the traffic contradicts that {claim}: {consequence}");
            let (subject, remedy): (&str, _) = (judged.name.into(), format!("to be sure, {trial}"));
            problems.push(Problem::new(Code::AssumptionContradicted, subject, message, remedy));
        }
    }
    Ok(problems)
}
