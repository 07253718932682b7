//! Turns a text into a send: chooses its channel and target, renders it, and puts it in the outbox.
//! A private text never gets a group as its target, even if it has no other route.

use anyhow::Result;
use minijinja::context;

use super::offer::OfferCode;
use super::template::{self, Markup};
use super::turn::{NotYet, Right, Turn, welcome_ends};
use super::values::Given;
use crate::channel::behavior;
use crate::channel::behavior::{ReplyRoute, STAFF_CHANNEL, TextFormat};
use crate::model::ids::SendId;
use crate::model::join::Place;
use crate::model::message::Kind;
use crate::model::outgoing::{Content, Effect, Guard, Hold, Origin, Outgoing, Suggestion};
use crate::model::time::{Millis, SECOND};
use crate::store::outbox;

/// A prompt to a group's owner waits this long, so that a burst of questions becomes one prompt.
const GATHER_SUGGESTIONS: Millis = 3 * SECOND;
/// The most characters of a name or a question that such a prompt shows.
const SHOWN_CHARS: usize = 60;

/// How a text is to be said.
#[derive(Clone, Copy, Default)]
pub struct Say<'a> {
    pub privately: bool,
    /// The channel that the case names for its private text.
    pub via: Option<&'a str>,
    pub right: Option<&'a Right>,
    pub code: Option<&'a OfferCode>,
    /// A call's reply, and whether a group may see it.
    pub call: Option<(&'a serde_json::Value, bool)>,
    pub markdown: bool,
    pub menu: &'a [String],
    /// It is a dialogue's question, which is not sent once the dialogue is over.
    pub is_question: bool,
    /// It goes to an employee, who may see private values.
    pub is_notice: bool,
    /// It is not a template.
    pub is_literal: bool,
}

impl Say<'_> {
    pub fn literally() -> Self {
        Self { is_literal: true, ..Self::default() }
    }

    fn given(&self) -> Given<'_> {
        Given { code: self.code, call: self.call }
    }
}

impl Turn<'_, '_> {
    /// A send that this message causes, with no content yet.
    pub fn outgoing(&self, channel: &str, target: &str, right: Option<&Right>) -> Outgoing {
        let (message, speaker) = (self.message, self.message.speaker());
        // The guard is judged again just before the send leaves.
        let needs_guard = right.is_some() || matches!(speaker.place, Place::Group(_));
        let Right { condition, grant } = right.cloned().unwrap_or_default();
        let is_too_old = message.expires_ms <= self.tx.now;
        Outgoing {
            channel: channel.into(),
            target: target.into(),
            guard: needs_guard.then_some(Guard { speaker, condition, grant, question_in: None }),
            origin: Origin {
                seq: self.seq,
                rule: self.trail.rule.clone(),
                chat: message.chat.clone(),
                person: Some(message.sender.to_string()),
            },
            // An expired message can still cause a handover, whose sends must not expire at once.
            expires_ms: if is_too_old {
                self.tx.now + self.config.ttl()
            } else {
                message.expires_ms
            },
            ..Outgoing::default()
        }
    }

    /// A send that carries an effect, such as a tag change, on the channel for that effect.
    pub fn effect(&self, effect: Effect, target: &str, right: Option<&Right>) -> Outgoing {
        let channel = effect.channel().unwrap_or(&self.message.channel);
        Outgoing { effect: Some(effect), ..self.outgoing(channel, target, right) }
    }

    pub fn enqueue(&mut self, outgoing: Outgoing) -> Result<SendId> {
        let id =
            outbox::enqueue(self.tx, &outgoing, self.message.received_ms, self.config.dry_run)?;
        self.sent.push(outgoing);
        Ok(id)
    }

    /// Whether the channel allows one answer for each message, and that answer has been given.
    pub fn has_used_only_answer(&self) -> bool {
        let has_answered = self.sent.iter().any(|sent| sent.extras.ticket.is_some());
        let is_call_result = self.message.kind == Kind::CallResult;
        self.behavior.second_answer_via(self.config).is_some()
            && (has_answered || (is_call_result && self.message.extras().ticket.is_none()))
    }

    /// The channel by which the text goes to the sender alone, if that is not the message's own.
    fn other_channel<'s>(&'s self, say: &Say<'s>) -> Option<&'s str> {
        let private = say.via.or(self.behavior.private_via(self.config, self.message));
        let other = private.filter(|other| say.privately && *other != self.message.channel);
        let second = self.behavior.second_answer_via(self.config);
        other.or(second.filter(|_| self.has_used_only_answer()))
    }

    /// A send with its channel and target, and why it must wait, if it must. `Err` says why the
    /// text has no route.
    fn address(&self, say: &Say) -> Result<(Outgoing, Option<Hold>), &'static str> {
        let message = self.message;
        let mut outgoing = self.outgoing(&message.channel, &message.sender, say.right);
        if let Some(other) = self.other_channel(say) {
            if !message.has_official_sender() {
                return Err("the sender has no official id for the private route");
            }
            outgoing.channel = other.into();
            let other = behavior(self.config, other);
            let hold = other.take_private(self.config, &mut outgoing, self.join, self.tx.now);
            return Ok((outgoing, hold));
        }
        outgoing.extras = message.extras().for_answer();
        match &message.chat {
            // The ticket would send the answer to the group.
            Some(_) if say.privately => outgoing.extras.ticket = None,
            Some(chat) => {
                let mention = outgoing.extras.fields.get("mention").cloned();
                outgoing.mentions = vec![mention.unwrap_or(outgoing.target)];
                outgoing.target = chat.to_string();
                outgoing.to_group = true;
            }
            None if matches!(message.kind, Kind::NewContact | Kind::KfEnter) => {
                outgoing.extras.ticket.as_ref().ok_or("WeCom gave no welcome code")?;
                outgoing.expires_ms = welcome_ends(self.config, message);
            }
            None => {}
        }
        Ok((outgoing, None))
    }

    /// Gives the send its content.
    pub fn fill(&self, outgoing: &mut Outgoing, source: &str, say: &Say) -> Result<()> {
        let markup = match behavior(self.config, &outgoing.channel).text_format() {
            _ if say.markdown => Markup::Markdown,
            TextFormat::Markdown => Markup::Markdown,
            TextFormat::Tags => Markup::Tags,
            TextFormat::Plain => Markup::None,
        };
        // A text that was meant for a group has a group's values, by whichever route it leaves.
        let for_group = self.message.chat.is_some() && !say.privately && !say.is_notice;
        outgoing.text = if say.is_literal {
            source.to_owned()
        } else {
            template::render(source, self.values(source, say.given(), for_group)?, markup)?
        };
        if outgoing.content.is_none() && !say.menu.is_empty() {
            let (text, menu) = Content::menu(std::mem::take(&mut outgoing.text), say.menu);
            outgoing.text = text;
            outgoing.content = Some(menu);
        } else if outgoing.content.is_none() && say.markdown {
            outgoing.content = Some(Content::Markdown);
        }
        Ok(())
    }

    /// Returns the send that takes the text to the sender. A text that comes out empty is not sent.
    pub fn say(&mut self, source: &str, say: Say) -> Result<Option<SendId>> {
        match self.behavior.reply_route(self.config) {
            ReplyRoute::GroupOwner if !say.privately => self.suggest_to_owner(source, &say)?,
            ReplyRoute::Nowhere if !say.privately => self.trail.no_route = true,
            _ => return self.say_to_sender(source, &say),
        }
        Ok(None)
    }

    fn say_to_sender(&mut self, source: &str, say: &Say) -> Result<Option<SendId>> {
        let (mut outgoing, hold) = match self.address(say) {
            Ok(addressed) => addressed,
            Err(why) => {
                self.note_no_address(say, why)?;
                return Ok(None);
            }
        };
        // The contact's first event has already sent whatever leaves by another channel.
        if self.message.extras().second_welcome && outgoing.channel != self.message.channel {
            return Ok(None);
        }
        self.fill(&mut outgoing, source, say)?;
        if outgoing.text.trim().is_empty() {
            return Ok(None);
        }
        let route = behavior(self.config, &outgoing.channel);
        if say.privately
            && let Some(earlier) = route.same_text_on_its_way(self.tx, &outgoing, self.message)?
        {
            // Its own rule or group may have gone since, but the sender has just qualified again.
            outbox::replace_guard(self.tx, earlier, &outgoing)?;
            return Ok(None);
        }
        if say.is_question {
            outgoing.guard = Some(Guard {
                speaker: self.message.speaker(),
                condition: Default::default(),
                grant: None,
                question_in: Some(self.message.conversation()),
            });
        }
        let id = self.enqueue(outgoing)?;
        if let Some(hold) = hold {
            outbox::hold(self.tx, id, hold)?;
        }
        Ok(Some(id))
    }

    /// A private text without a route is recorded as a failed send. A missing welcome code is
    /// normal, so it shows only in the trail.
    fn note_no_address(&mut self, say: &Say, why: &str) -> Result<()> {
        self.trail.error = Some(why.into());
        if say.privately && self.message.kind == Kind::Text {
            tracing::warn!(rule = self.trail.rule, "a private text has no route: {why}");
            let channel = say.via.unwrap_or(&self.message.channel);
            let outgoing = self.outgoing(channel, &self.message.sender, None);
            outbox::record_failure(self.tx, &outgoing, why)?;
        }
        Ok(())
    }

    fn suggest_to_owner(&mut self, source: &str, say: &Say) -> Result<()> {
        if self.join.owner_in_doubt {
            return Err(NotYet.into());
        }
        let Some(owner) = &self.join.owner else {
            self.trail.no_route = true;
            return Ok(());
        };
        let mut outgoing = self.outgoing(STAFF_CHANNEL, owner, say.right);
        self.fill(&mut outgoing, source, say)?;
        if outgoing.text.trim().is_empty() {
            return Ok(());
        }
        let asker = self.sender_details()?.0.filter(|name| !name.is_empty());
        let suggestion = Suggestion {
            group: one_line(&self.group_name()?.unwrap_or_default())?,
            asker: one_line(asker.as_deref().unwrap_or("一位群成员"))?,
            question: one_line(&self.reading.text.raw)?,
            answer: std::mem::take(&mut outgoing.text),
            is_markdown: outgoing.content == Some(Content::Markdown),
        };
        outgoing.text = Suggestion::prompt([&suggestion]);
        outgoing.content = Some(Content::Suggestion(suggestion));
        let id = self.enqueue(outgoing)?;
        let due_ms = self.tx.now + GATHER_SUGGESTIONS;
        outbox::postpone(self.tx, id, due_ms)
    }
}

/// Shortens and escapes what someone typed, and joins its lines, so that it cannot imitate another
/// part of the prompt.
fn one_line(words: &str) -> Result<String> {
    let line = words.split_whitespace().collect::<Vec<_>>().join(" ");
    let line: String = line.chars().take(SHOWN_CHARS).collect();
    Ok(template::render("{{ line }}", context!(line), Markup::Tags)?)
}
