//! How the bot behaves in 微信客服.

use anyhow::Result;

use super::hints;
use crate::channel::behavior::{Attendant, Behavior, ServiceDesk};
use crate::config::Config;
use crate::model::ids::SendId;
use crate::model::join::Join;
use crate::model::message::Message;
use crate::model::outgoing::{Effect, Hold, Outgoing};
use crate::model::records::Session;
use crate::model::time::{Millis, SECOND};
use crate::store::Tx;
use crate::store::kf::{Visitor, sessions, visitors};

/// Long enough for someone who has said hello to type their question.
const HINT_DELAY: Millis = 45 * SECOND;

pub struct KfBehavior;

/// A dry run has no account, and so finds no record.
fn visitor(message: &Message) -> Visitor<'_> {
    Visitor {
        account: message.extras().account.as_deref().unwrap_or_default(),
        id: &message.sender,
    }
}

impl Behavior for KfBehavior {
    fn has_groups(&self) -> bool {
        false
    }

    /// WeCom lets us send only after the customer has written.
    fn take_private(
        &self,
        config: &Config,
        outgoing: &mut Outgoing,
        _: &Join,
        now: Millis,
    ) -> Option<Hold> {
        outgoing.expires_ms = now + config.kf.as_ref().map_or(0, |kf| kf.hold_s.times(SECOND));
        Some(Hold::Visitor)
    }

    fn same_text_on_its_way(
        &self,
        tx: &Tx,
        outgoing: &Outgoing,
        message: &Message,
    ) -> Result<Option<SendId>> {
        visitors::same_text_on_its_way(tx, &outgoing.target, &outgoing.text, message.received_ms)
    }

    fn service_desk(&self) -> Option<&dyn ServiceDesk> {
        Some(self)
    }
}

impl ServiceDesk for KfBehavior {
    fn attendant(&self, tx: &Tx, message: &Message, seq: i64) -> Result<Attendant> {
        let state = sessions::get(tx, visitor(message))?;
        Ok(if state.unchecked_seq.is_some_and(|from| seq >= from) {
            Attendant::NotKnownYet
        } else if state.session != Session::Bot || state.is_transferring || seq < state.bot_from_seq
        {
            Attendant::Person
        } else {
            Attendant::Bot
        })
    }

    fn transfer(&self, config: &Config, message: &Message) -> Effect {
        let servicers = config.handover.as_ref().map(|handover| &handover.servicers);
        let servicer = servicers.and_then(|servicers| servicers.get(visitor(message).account));
        Effect::Transfer { servicer: servicer.cloned() }
    }

    fn note_transfer(&self, tx: &mut Tx, message: &Message, transfer: SendId) -> Result<()> {
        sessions::note_transfer(tx, visitor(message), transfer)
    }

    fn hint<'a>(
        &self,
        tx: &mut Tx,
        config: &'a Config,
        message: &Message,
    ) -> Result<Option<&'a str>> {
        hints::claim(tx, config, visitor(message))
    }

    fn hint_later(&self, tx: &mut Tx, message: &Message) -> Result<()> {
        let due_ms = tx.now + HINT_DELAY;
        visitors::plan_hint(tx, visitor(message), due_ms)
    }

    fn note_answered(&self, tx: &mut Tx, message: &Message) -> Result<()> {
        visitors::note_answered(tx, visitor(message))
    }

    fn note_unanswered(&self, tx: &mut Tx, message: &Message) -> Result<bool> {
        visitors::note_unanswered(tx, visitor(message))?;
        visitors::wrote_within_window(tx, visitor(message), tx.now)
    }
}
