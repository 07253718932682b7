//! Takes a lane's next row, after checking that it may still leave.

use anyhow::Result;

use super::{settle, text};
use crate::channel::{Channel, Channels, Delivery};
use crate::hub::Hub;
use crate::model::condition::{Standing, Verdict};
use crate::model::ids::SendId;
use crate::model::message::channels;
use crate::model::parcel::{Hold, Parcel, Rich, SendState};
use crate::model::time::{Millis, SECOND};
use crate::store::outbox::{self, Lane, Send};
use crate::store::{Tx, attributes, kf, marks};
use crate::wecom::breaker::Level;
use crate::wecom::errcode::{CallError, Pause};

/// How far one claim looks into a lane, and so the most mentions in one message.
const LOOK_AHEAD: usize = 100;
const DOUBT_RECHECK: Millis = SECOND / 4;

pub enum Claim {
    Go(SendId, Box<Delivery>),
    Later(Millis),
    Empty,
}

enum Fitness {
    Fit,
    /// A pending change could take the recipient's right away.
    InDoubt,
    /// It has been ended or held.
    SetAside,
}

pub fn next(tx: &mut Tx, hub: &Hub, channels: &Channels, lane: &Lane) -> Result<Claim> {
    let mut after = SendId(0);
    // People whose earlier reply is still waiting; their later ones may not overtake it.
    let mut held_up: Vec<String> = Vec::new();
    for _ in 0..LOOK_AHEAD {
        let Some(mut send) = outbox::queued(tx, lane, after, 1)?.pop() else {
            return Ok(if after == SendId(0) {
                Claim::Empty
            } else {
                Claim::Later(tx.now + DOUBT_RECHECK)
            });
        };
        let behind = send.parcel.mentions.iter().any(|person| held_up.contains(person));
        match if behind { Fitness::InDoubt } else { examine(tx, hub, channels, &mut send)? } {
            Fitness::SetAside => {}
            // In a group, one person's doubt holds up nobody else.
            Fitness::InDoubt if lane.to_group && send.first_try_ms.is_none() => {
                after = send.id;
                held_up.extend(send.parcel.mentions);
            }
            Fitness::InDoubt => return Ok(Claim::Later(tx.now + DOUBT_RECHECK)),
            Fitness::Fit if send.due_ms > tx.now => {
                return Ok(Claim::Later(send.due_ms.min(tx.now + settle::LONGEST_BACKOFF)));
            }
            Fitness::Fit => return take(tx, hub, channels, lane, send, held_up),
        }
    }
    Ok(Claim::Later(tx.now + if held_up.is_empty() { 0 } else { DOUBT_RECHECK }))
}

fn examine(tx: &mut Tx, hub: &Hub, channels: &Channels, send: &mut Send) -> Result<Fitness> {
    if send.parcel.channel == channels::KF && send.parcel.extras.account.is_none() {
        let first = hub.config().kf.as_ref().and_then(|kf| kf.accounts.first().cloned());
        send.parcel.extras.account = kf::last_account(tx, &send.parcel.target)?.or(first);
    }
    let parcel = &send.parcel;
    let chats = [parcel.origin.chat.as_deref(), parcel.to_group.then_some(&*parcel.target)];
    let paused = tx.index().is_paused(&parcel.channel, &chats, parcel.origin.rule.as_deref());
    let repeats_dropped =
        channels.get(&parcel.channel).map_or(0, |channel| channel.drops_repeats_for(parcel));
    // With no attempts it has just been resent by an operator, who accepts that risk.
    let could_double = send.maybe_sent
        && send.attempts > 0
        && send.first_try_ms.is_some_and(|at| tx.now - at >= repeats_dropped);
    if parcel.expires_ms <= tx.now || could_double {
        settle::expire(tx, hub, send, None)?;
    } else if let Some(why) = channels.refusal(parcel) {
        settle::end(tx, hub, send, SendState::Failed, Some(why), None)?;
    } else if paused || hub.config().dry_run {
        outbox::hold(tx, send.id, Hold::Pause)?;
    } else if !has_kf_allowance(tx, parcel)? && !send.maybe_sent {
        outbox::hold(tx, send.id, Hold::Visitor)?;
    } else {
        let riders = if send.first_try_ms.is_some() && parcel.to_group {
            outbox::riders(tx, send.id)?
        } else {
            Vec::new()
        };
        let mut verdict = entitlement(tx, hub, parcel)?;
        for rider in &riders {
            verdict = verdict.min(entitlement(tx, hub, &rider.parcel)?);
        }
        match verdict {
            // Nothing has arrived yet, so those who still qualify can go in a new message.
            Verdict::No if !riders.is_empty() && !send.maybe_sent => outbox::unmerge(tx, send.id)?,
            Verdict::Yes => return Ok(Fitness::Fit),
            Verdict::Unsure => return Ok(Fitness::InDoubt),
            Verdict::No => settle::expire(
                tx,
                hub,
                send,
                Some("the recipient no longer qualifies, or the group is gone"),
            )?,
        }
    }
    Ok(Fitness::SetAside)
}

/// The 微信客服 account on whose allowance the parcel draws.
pub fn kf_allowance(parcel: &Parcel) -> Option<&str> {
    let counts =
        parcel.extras.ticket.is_none() && !matches!(parcel.rich, Some(Rich::Transfer { .. }));
    parcel.extras.account.as_deref().filter(|_| counts && parcel.channel == channels::KF)
}

fn has_kf_allowance(tx: &Tx, parcel: &Parcel) -> Result<bool> {
    kf_allowance(parcel)
        .map_or(Ok(true), |account| kf::has_allowance(tx, account, &parcel.target, tx.now))
}

fn entitlement(tx: &mut Tx, hub: &Hub, parcel: &Parcel) -> Result<Verdict> {
    let Some(guard) = &parcel.guard else { return Ok(Verdict::Yes) };
    let join = tx.index().join(&guard.speaker);
    let verdict = match &guard.speaker.id {
        _ if join.group_closed() => Verdict::No,
        _ if join.group_unknown => Verdict::Unsure,
        _ if !guard.condition.is_privileged() => Verdict::Yes,
        None => Verdict::No,
        Some(id) => {
            let attributes = attributes::of(tx, id)?;
            Standing { join: &join, attributes: &attributes, levels: &hub.config().vip_levels }
                .judge(&guard.condition)
                .0
        }
    };
    if verdict == Verdict::Unsure {
        marks::hurry(tx, &join)?;
    }
    Ok(verdict)
}

fn take(
    tx: &mut Tx,
    hub: &Hub,
    channels: &Channels,
    lane: &Lane,
    mut send: Send,
    held_up: Vec<String>,
) -> Result<Claim> {
    let Some(channel) = channels.get(&lane.channel) else { return Ok(Claim::Empty) };
    let gate = channel.gate(&send.parcel);
    if let Some(Err(CallError::Wait { until, why: Pause::After(_) })) =
        gate.map(|gate| hub.client.check(gate))
    {
        return Ok(Claim::Later(until));
    }
    // A body that may have arrived must not change, or its repeat would not be recognised.
    if !send.maybe_sent && send.parts_sent == 0 {
        send.degraded =
            gate.is_some() && send.parcel.rich.is_some() && hub.client.level() == Level::PlainText;
    }
    if send.first_try_ms.is_none() && lane.to_group && channel.limits().merges {
        absorb_twins(tx, hub, channels, lane, &mut send, held_up)?;
    }
    outbox::claim(tx, &mut send)?;
    let mut parcel = as_shown(send.parcel, &**channel, send.degraded);
    let parts = text::split(&parcel.text, channel.max_bytes(&parcel));
    parcel.text = parts.get(send.parts_sent).copied().unwrap_or_default().to_owned();
    let mut id = send.id.to_string();
    if send.parts_sent > 0 {
        parcel.mentions.clear();
        id += &format!("-{}", send.parts_sent + 1);
    }
    if send.reissues > 0 {
        id += &format!("-r{}", send.reissues);
    }
    Ok(Claim::Go(send.id, Box::new(Delivery { id, parcel })))
}

/// Falls back to plain text where the channel, or the state of the road, allows no more.
pub fn as_shown(mut parcel: Parcel, channel: &dyn Channel, degraded: bool) -> Parcel {
    let has_plain_form = |rich: &Rich| match rich {
        // Without a text, an image has nothing to stand for it.
        Rich::Image { .. } => !parcel.text.is_empty(),
        Rich::Markdown | Rich::Card { .. } | Rich::Menu { .. } => true,
        Rich::Broadcast { .. } | Rich::Call { .. } | Rich::Tag { .. } | Rich::Transfer { .. } => {
            false
        }
    };
    let dropped =
        parcel.rich.take_if(|rich| has_plain_form(rich) && (degraded || !channel.shows(rich)));
    if dropped == Some(Rich::Markdown) {
        parcel.text = text::flatten_markdown(&parcel.text);
    }
    parcel
}

/// Lets identical replies that wait behind `send` leave in it.
fn absorb_twins(
    tx: &mut Tx,
    hub: &Hub,
    channels: &Channels,
    lane: &Lane,
    send: &mut Send,
    mut held_up: Vec<String>,
) -> Result<()> {
    if send.parcel.origin.seq.is_none() {
        return Ok(());
    }
    for mut other in outbox::queued(tx, lane, send.id, LOOK_AHEAD - 1)? {
        let is_twin = (&other.parcel.text, &other.parcel.rich)
            == (&send.parcel.text, &send.parcel.rich)
            && other.parcel.origin.seq.is_some()
            && other.first_try_ms.is_none()
            && !other.parcel.mentions.iter().any(|person| held_up.contains(person));
        if !is_twin || !matches!(examine(tx, hub, channels, &mut other)?, Fitness::Fit) {
            held_up.extend(other.parcel.mentions);
            continue;
        }
        outbox::merge(tx, other.id, send.id)?;
        let mentions = &mut send.parcel.mentions;
        other.parcel.mentions.retain(|person| !mentions.contains(person));
        mentions.extend(other.parcel.mentions);
    }
    Ok(())
}
