//! Calls the company's own system, and tells the sender how that ended.

use anyhow::Result;
use serde_json::{Value, json};

use crate::bot::say::Say;
use crate::bot::turn::{Right, Turn};
use crate::channel::call;
use crate::config::HttpUrl;
use crate::config::ruleset::Call;
use crate::model::message::{CallEnding, Continuation, Extras, Kind, Message};
use crate::model::outgoing::{Effect, Outgoing};
use crate::model::time::{MINUTE, Millis};
use crate::store::conversations::Phase;
use crate::store::decisions::Outcome;

const DEFAULT_FAILED: &str = "抱歉，暂时无法处理，请稍后再试";
const DEFAULT_UNKNOWN: &str = "已提交，但还没有收到处理结果，请稍后查询，不要重复提交";
/// After this a call counts as failed: the customer is waiting to hear.
const CALL_LIFE: Millis = MINUTE;

fn right_of(continuation: &Continuation) -> Right {
    Right { condition: continuation.condition.clone(), grant: continuation.grant.clone() }
}

impl Turn<'_, '_> {
    pub fn call_for_case(&mut self, call: &Call, rule: &str, right: Right) -> Result<()> {
        let continuation = Continuation {
            rule: rule.into(),
            condition: right.condition,
            grant: right.grant,
            done: call.done.clone(),
            failed: call.failed.clone(),
            unknown: call.unknown.clone(),
            privately: call.privately,
            public_call: call.public_call,
            ..Continuation::default()
        };
        self.call(&call.url, continuation, self.reading.text.quote.clone())
    }

    pub fn call(
        &mut self,
        url: &HttpUrl,
        continuation: Continuation,
        quote: Option<String>,
    ) -> Result<()> {
        let (message, url) = (self.message, url.0.as_str());
        // Anyone can set their nickname to someone's id, so a nickname never goes in `sender`.
        let is_official = message.has_official_sender();
        let body = json!({
            "dialogue": continuation.dialogue,
            "rule": continuation.rule,
            "channel": message.channel,
            "sender": is_official.then_some(&message.sender),
            "unverified_sender": (!is_official).then_some(&message.sender),
            "chat_id": message.chat.as_ref().filter(|_| !message.extras().unverified_chat),
            "text": self.reading.text.raw,
            "quote": quote,
            "slots": continuation.slots,
        });
        let target = call::target(url, &message.sender);
        let right = right_of(&continuation);
        let mut extras =
            Extras { continuation: Some(continuation), ..message.extras().for_answer() };
        if self.has_used_only_answer() {
            extras.ticket = None;
        }
        let result = Message {
            kind: Kind::CallResult,
            text: String::new(),
            extras: Some(Box::new(extras)),
            received_ms: self.tx.now,
            expires_ms: self.tx.now + self.config.ttl(),
            ..message.clone()
        };
        let effect = Effect::Call { url: url.into(), body, then: Some(Box::new(result)) };
        let expires_ms = self.tx.now + CALL_LIFE;
        self.enqueue(Outgoing { expires_ms, ..self.effect(effect, &target, Some(&right)) })?;
        Ok(())
    }

    /// Handles the message that reports the end of a call.
    pub fn finish_call(&mut self) -> Result<Outcome> {
        let Some(continuation) = &self.message.extras().continuation else {
            return Ok(Outcome::NoRule);
        };
        self.trail.rule = Some(continuation.rule.clone());
        self.trail.matched = Some("call".into());
        let reply = serde_json::from_str(&self.message.text).unwrap_or_default();
        self.tell_ending(continuation, &reply)?;
        Ok(Outcome::Answered)
    }

    /// Closes the dialogue, if there is one, and says the `done`, `failed` or `unknown` text.
    pub fn tell_ending(&mut self, continuation: &Continuation, reply: &Value) -> Result<()> {
        let open =
            self.conversation.dialogue.as_ref().filter(|open| open.phase == Phase::Processing);
        if open.is_some_and(|open| Some(&open.name) == continuation.dialogue.as_ref()) {
            self.end_dialogue();
        }
        self.trail.slots = continuation.slots.clone();
        let right = right_of(continuation);
        let mut say = Say { privately: continuation.privately, ..Say::default() };
        let text = match continuation.ending {
            CallEnding::Succeeded => {
                say.right = Some(&right);
                say.call = Some((reply, continuation.public_call));
                continuation.done.as_deref()
            }
            CallEnding::Unknown => continuation.unknown.as_deref().or(Some(DEFAULT_UNKNOWN)),
            CallEnding::Failed => continuation.failed.as_deref().or(Some(DEFAULT_FAILED)),
        };
        if let Some(text) = text {
            self.say(text, say)?;
        }
        Ok(())
    }
}
