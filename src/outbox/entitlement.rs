//! Whether the recipient still has the right to a send, under the rules in force now.

use anyhow::Result;

use crate::config::Config;
use crate::model::condition::{Condition, Facts, Verdict};
use crate::model::join::{Join, Relation};
use crate::model::outgoing::{Content, Guard, Outgoing};
use crate::store::{Tx, attributes, conversations, marks, offers};

pub enum Entitlement {
    Holds,
    /// A pending change could take it away.
    InDoubt,
    Lost(&'static str),
}

pub fn judge(tx: &mut Tx, config: &Config, outgoing: &Outgoing) -> Result<Entitlement> {
    let Some(guard) = &outgoing.guard else { return Ok(Entitlement::Holds) };
    let origin = &outgoing.origin;
    let conditions = config.ruleset.conditions_in_force(
        origin.rule.as_deref(),
        origin.chat.as_ref(),
        &guard.condition,
        guard.grant.as_ref(),
    );
    if conditions.is_empty() {
        return Ok(Entitlement::Lost("its rule or case has been withdrawn"));
    }
    if let Some(conversation) = guard.question_in
        && !conversations::has_dialogue(tx, conversation)?
    {
        return Ok(Entitlement::Lost("its dialogue is over"));
    }
    let offer = guard.grant.as_ref().and_then(|grant| grant.offer.as_ref());
    if let Some((offer, customer)) = offer.zip(guard.speaker.id.as_ref())
        && offers::has_dead_code(tx, offer, customer)?
    {
        return Ok(Entitlement::Lost("its code has expired or been redeemed"));
    }
    let join = tx.index().join(&guard.speaker);
    let verdict =
        judge_group(outgoing, &join).min(judge_speaker(tx, config, guard, &join, &conditions)?);
    Ok(match verdict {
        Verdict::Yes => Entitlement::Holds,
        Verdict::Unsure => {
            marks::hurry(tx, &join)?;
            Entitlement::InDoubt
        }
        Verdict::No => Entitlement::Lost("the recipient no longer qualifies, or the group is gone"),
    })
}

fn judge_group(outgoing: &Outgoing, join: &Join) -> Verdict {
    let is_for_owner = matches!(outgoing.content, Some(Content::Suggestion(_)));
    let is_owner = join.owner.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(&outgoing.target));
    if join.group_closed() {
        Verdict::No
    } else if join.group_unknown || (is_for_owner && join.owner_in_doubt) {
        Verdict::Unsure
    } else if is_for_owner && !is_owner {
        Verdict::No
    } else {
        Verdict::Yes
    }
}

fn judge_speaker(
    tx: &Tx,
    config: &Config,
    guard: &Guard,
    join: &Join,
    conditions: &[Condition],
) -> Result<Verdict> {
    if conditions.iter().any(|condition| !condition.is_privileged()) {
        return Ok(Verdict::Yes);
    }
    let Some(id) = &guard.speaker.id else { return Ok(Verdict::No) };
    if join.group_unknown {
        return Ok(Verdict::Unsure);
    }
    let mut join = join.clone();
    if join.relation == Relation::Friend {
        let spent = guard.grant.iter().flat_map(|grant| &grant.spent);
        join.tags.extend(spent.filter_map(|tag| tx.index().library().held(tag.clone())));
    }
    let attributes = attributes::of(tx, id)?;
    let facts = Facts { join: &join, attributes: &attributes, levels: &config.ruleset.vip_levels };
    let verdicts = conditions.iter().map(|condition| facts.judge(condition).0);
    Ok(verdicts.max().unwrap_or(Verdict::No))
}
