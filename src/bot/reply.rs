//! From a decision to outbox rows: who may see which values, and by which route a text leaves.
//! A private text is never given a group as its target, whatever else fails.

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Value, context};
use serde_json::json;

use super::template::{self, AttributeView, Markup};
use super::turn::{NotYet, Turn};
use crate::config::HttpUrl;
use crate::config::rules::{Case, Handover, Offer};
use crate::model::condition::Condition;
use crate::model::ids::fingerprint;
use crate::model::join::Place;
use crate::model::message::channels::{APP, BROADCAST, CALL, KF, SMARTBOT, TAG};
use crate::model::message::{Continuation, Extras, Kind, Message};
use crate::model::parcel::{Guard, Hold, Origin, Parcel, Rich};
use crate::model::time::{MINUTE, Millis, SECOND};
use crate::store::{customers, groups, kf, outbox};

/// How long WeCom honours a welcome code.
const WELCOME_LIFE: Millis = 20 * SECOND;
/// After this a call counts as failed: the customer is waiting to hear.
const CALL_LIFE: Millis = MINUTE;

pub struct Gift {
    code: String,
    link: String,
}

impl Gift {
    pub fn new(offer: &Offer, code: String) -> Result<Self> {
        let url = offer.url.as_deref().unwrap_or_default();
        Ok(Self {
            link: template::render(url, context!(code => code.as_str()), Markup::None)?,
            code,
        })
    }
}

#[derive(Clone, Copy, Default)]
pub struct Say<'a> {
    pub privately: bool,
    pub via: Option<&'a str>,
    /// Judged again when the text is about to leave.
    pub condition: Option<&'a Condition>,
    pub gift: Option<&'a Gift>,
    /// A call's reply, and whether a group may see it.
    pub call: Option<(&'a serde_json::Value, bool)>,
    pub markdown: bool,
    pub menu: &'a [String],
}

impl Turn<'_, '_> {
    fn extras(&self) -> Extras {
        Extras {
            media: None,
            continuation: None,
            ..self.message.extras.as_deref().cloned().unwrap_or_default()
        }
    }

    fn parcel(&self, channel: &str, target: &str, condition: Option<&Condition>) -> Parcel {
        let (message, speaker) = (self.message, self.message.speaker());
        let condition = condition.filter(|condition| condition.is_privileged()).cloned();
        let can_lapse = condition.is_some() || matches!(speaker.place, Place::Group(_));
        Parcel {
            channel: channel.into(),
            target: target.into(),
            guard: can_lapse.then(|| Guard { speaker, condition: condition.unwrap_or_default() }),
            origin: Origin {
                seq: Some(self.seq),
                rule: self.trail.rule.clone(),
                chat: message.chat.clone(),
                person: Some(message.sender.to_string()),
            },
            expires_ms: message.expires_ms,
            ..Parcel::default()
        }
    }

    fn enqueue(&mut self, parcel: Parcel, hold: Option<Hold>) -> Result<()> {
        let id = outbox::enqueue(self.tx, &parcel, self.message.received_ms, self.config.dry_run)?;
        self.sent.push(parcel);
        hold.map_or(Ok(()), |hold| outbox::hold(self.tx, id, hold))
    }

    /// The channel for a private text, where it is not the one that the message came by.
    fn private_channel<'v>(&'v self, via: Option<&'v str>) -> Option<&'v str> {
        let (channel, in_group) = (&*self.message.channel, self.message.chat.is_some());
        let bridge =
            self.config.bridges.get(channel).filter(|bridge| in_group || bridge.send_url.is_none());
        // The smart bot's answer to a group message would appear in the group.
        let staff_route = (channel == SMARTBOT && in_group).then_some(APP);
        via.or(bridge.and_then(|bridge| bridge.private_via.as_deref()))
            .or(staff_route)
            .filter(|other| *other != channel)
    }

    /// `Err` says why there is nobody to address.
    fn address(&self, say: &Say) -> Result<(Parcel, Option<Hold>), &'static str> {
        let message = self.message;
        let mut parcel = self.parcel(&message.channel, &message.sender, say.condition);
        match (self.private_channel(say.via).filter(|_| say.privately), &message.chat) {
            (Some(_), _) if !message.has_official_sender() => {
                return Err("the sender has no official id for the private route");
            }
            (Some(KF), _) => {
                let hold = self.config.kf.as_ref().map_or(0, |kf| kf.hold_s.times(SECOND));
                (parcel.channel, parcel.expires_ms) = (KF.into(), self.tx.now + hold);
                return Ok((parcel, Some(Hold::Visitor)));
            }
            (Some(BROADCAST), _) => {
                parcel.rich =
                    Some(Rich::Broadcast { recipients: vec![parcel.target], groups: false });
                (parcel.channel, parcel.target) = (
                    BROADCAST.into(),
                    self.join.sales.first().map(ToString::to_string).unwrap_or_default(),
                );
            }
            (Some(other), _) => parcel.channel = other.into(),
            (None, Some(_)) if say.privately => {
                parcel.extras = Extras { ticket: None, ..self.extras() }
            }
            (None, Some(chat)) => {
                parcel.extras = self.extras();
                let mention = parcel.extras.fields.get("mention").cloned().unwrap_or(parcel.target);
                (parcel.target, parcel.to_group, parcel.mentions) =
                    (chat.to_string(), true, vec![mention]);
            }
            (None, None) => {
                parcel.extras = self.extras();
                if matches!(message.kind, Kind::NewContact | Kind::KfEnter) {
                    parcel.extras.ticket.as_ref().ok_or("WeCom gave no welcome code")?;
                    parcel.expires_ms = message
                        .expires_ms
                        .min(message.expires_ms - self.config.ttl() + WELCOME_LIFE);
                }
            }
        }
        Ok((parcel, None))
    }

    /// What a template can name. For a group, the private values are simply not there.
    fn values(&self, source: &str, say: &Say, for_group: bool) -> Result<Value> {
        let (tx, message) = (&*self.tx, self.message);
        let chat = message.chat.as_deref().filter(|_| self.join.group_status.is_some());
        let (mut name, mut contact, mut group_name, mut kf_link) = (None, None, None, None);
        if source.contains("customer") && message.has_official_sender() {
            let relations = customers::of(tx, &message.sender)?
                .into_iter()
                .map(|relation| relation.contact)
                .collect::<Vec<_>>();
            let in_group = chat
                .map(|chat| groups::member_name(tx, chat, &message.sender))
                .transpose()?
                .flatten();
            name = relations.first().map(|any| any.name.clone()).or(in_group);
            contact =
                relations.into_iter().find(|contact| self.join.sales.contains(&contact.sales));
        }
        if let Some(chat) = chat.filter(|_| source.contains("group")) {
            group_name = groups::get(tx, chat)?.map(|group| group.name);
        }
        if let Some(account) = self
            .config
            .kf
            .as_ref()
            .and_then(|kf| kf.accounts.first())
            .filter(|_| source.contains("kf.link"))
        {
            kf_link = Some(
                kf::account(tx, account)?.and_then(|account| account.entry_link).ok_or(NotYet)?,
            );
        }
        let mut attributes = self.attributes.clone();
        attributes.retain(|name, _| {
            !self.join.sales.is_empty()
                && (!for_group || self.config.public_attributes.contains(name))
        });
        let private = |value: Value| if for_group { Value::UNDEFINED } else { value };
        let safe = |link: Option<String>| link.map(Value::from_safe_string);
        Ok(context! {
            text => self.reading.text.raw.as_str(),
            sender => message.sender.as_str(),
            chat_id => message.chat.as_deref(),
            customer => context! {
                id => message.sender.as_str(),
                name => name.or_else(|| self.extras().fields.remove("sender_name")),
                remark => private(contact.as_ref().map(|contact| contact.remark.as_str()).into()),
                phone => private(contact.as_ref().and_then(|contact| contact.phones.first()).map(String::as_str).into()),
                vip_level => private(self.trail.vip_level.into()),
                tags => private(Serde(self.join.tags.iter().filter_map(|tag| tag.path.as_ref()).collect::<Vec<_>>()).into()),
                attributes => Value::from_object(AttributeView(attributes)),
            },
            group => context! { name => group_name, owner => self.join.owner.as_deref() },
            kf => context! { link => safe(kf_link) },
            slots => Serde(&self.trail.slots),
            offer => private(say.gift.map(|gift| context! { code => gift.code.as_str(), link => safe(Some(gift.link.clone())) }).into()),
            call => Serde(say.call.filter(|(_, public)| *public || !for_group).map(|(reply, _)| reply)),
        })
    }

    fn fill(&self, parcel: &mut Parcel, source: &str, say: &Say) -> Result<()> {
        let markup = match &*parcel.channel {
            SMARTBOT => Markup::Markdown,
            _ if say.markdown => Markup::Markdown,
            name if self.config.bridges.contains_key(name) => Markup::None,
            _ => Markup::Tags,
        };
        parcel.text = template::render(source, self.values(source, say, parcel.to_group)?, markup)?;
        if parcel.rich.is_none() && !say.menu.is_empty() {
            let (text, menu) = Rich::menu(std::mem::take(&mut parcel.text), say.menu);
            (parcel.text, parcel.rich) = (text, Some(menu));
        } else if parcel.rich.is_none() && say.markdown {
            parcel.rich = Some(Rich::Markdown);
        }
        Ok(())
    }

    /// A text that comes out empty is not sent.
    pub fn say(&mut self, source: &str, say: Say) -> Result<()> {
        let (mut parcel, hold) = match self.address(&say) {
            Ok(addressed) => addressed,
            Err(why) => {
                self.trail.error = Some(why.into());
                // A missing welcome code is usual. A private text with nowhere to go is a fault to show.
                if say.privately && self.message.kind == Kind::Text {
                    let parcel = self.parcel(
                        say.via.unwrap_or(&self.message.channel),
                        &self.message.sender,
                        None,
                    );
                    tracing::warn!(rule = self.trail.rule, "a private text has no route: {why}");
                    outbox::record_failure(self.tx, &parcel, why)?;
                }
                return Ok(());
            }
        };
        self.fill(&mut parcel, source, &say)?;
        if parcel.text.trim().is_empty()
            || (parcel.channel == KF
                && say.privately
                && kf::already_waits(
                    self.tx,
                    &parcel.target,
                    &parcel.text,
                    self.message.received_ms,
                )?)
        {
            return Ok(());
        }
        self.enqueue(parcel, hold)
    }

    pub fn call(&mut self, url: &HttpUrl, continuation: Continuation) -> Result<()> {
        let message = self.message;
        // A nickname can copy anyone's id, so it never stands where a receiver expects one.
        let is_official = message.has_official_sender();
        let body = json!({
            "dialogue": continuation.dialogue,
            "rule": continuation.rule,
            "channel": message.channel,
            "sender": is_official.then_some(&message.sender),
            "unverified_sender": (!is_official).then_some(&message.sender),
            "chat_id": message.chat.as_ref().filter(|_| !self.extras().unverified_chat),
            "text": self.reading.text.raw,
            "slots": continuation.slots,
        });
        // A lane for each address, so that a dead one does not hold up this sender's other calls.
        let lane = format!("{:x}", fingerprint(&[&message.sender, url.0.as_str()]));
        let mut parcel = self.parcel(CALL, &lane, Some(&continuation.condition));
        let then = Message {
            kind: Kind::CallResult,
            text: String::new(),
            extras: Some(Box::new(Extras { continuation: Some(continuation), ..self.extras() })),
            received_ms: self.tx.now,
            expires_ms: self.tx.now + self.config.ttl(),
            ..message.clone()
        };
        parcel.rich = Some(Rich::Call { url: url.0.to_string(), body, then: Some(Box::new(then)) });
        parcel.expires_ms = self.tx.now + CALL_LIFE;
        self.enqueue(parcel, None)
    }

    /// Tags belong to a relation, so a stranger cannot be given one.
    pub fn tag(&mut self, case: &Case, condition: &Condition) -> Result<()> {
        if case.add_tags.is_empty() && case.remove_tags.is_empty() {
            return Ok(());
        }
        let [add, remove] = [&case.add_tags, &case.remove_tags].map(|names| {
            names
                .iter()
                .filter_map(|name| self.tx.index().library().resolve(name))
                .collect::<Vec<_>>()
        });
        self.join.sales.iter().try_for_each(|sales| {
            let rich =
                Some(Rich::Tag { sales: sales.clone(), add: add.clone(), remove: remove.clone() });
            self.enqueue(
                Parcel { rich, ..self.parcel(TAG, &self.message.sender, Some(condition)) },
                None,
            )
        })
    }

    pub fn notify_staff(&mut self, handover: &Handover) -> Result<()> {
        let responsible = self.join.owner.as_ref().or(self.join.sales.first());
        let staff =
            responsible.map_or_else(|| handover.notify.clone(), |userid| vec![userid.to_string()]);
        staff.iter().try_for_each(|userid| {
            let mut parcel = Parcel { guard: None, ..self.parcel(APP, userid, None) };
            self.fill(&mut parcel, &handover.notice, &Say::default())?;
            self.enqueue(parcel, None)
        })
    }

    pub fn transfer_kf(&mut self, handover: &Handover) -> Result<()> {
        let Some(account) = self.extras().account else { return Ok(()) };
        let rich = Some(Rich::Transfer { servicer: handover.servicers.get(&account).cloned() });
        let extras = Extras { account: Some(account), ..Extras::default() };
        self.enqueue(Parcel { rich, extras, ..self.parcel(KF, &self.message.sender, None) }, None)
    }
}
