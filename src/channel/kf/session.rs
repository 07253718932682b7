//! Follows who has each visitor's session.
//!
//! ```text
//! bot ── our transfer ──→ queued ── picked up ──→ servicer ── ended ──→ bot
//! ```
//!
//! Events, servicers' messages and refused sends all change who has the session. A session also
//! lapses after 48 hours, and no event reports that. So if a visitor writes while their session is
//! stored as queued or with a servicer, the appliance asks WeCom for its state.

use anyhow::Result;

use crate::model::message::{Kind, channels, conversation_key};
use crate::model::records::Session;
use crate::store::kf::{Visitor, accounts, sessions, visitors};
use crate::store::{Tx, conversations, inbox};

/// Stores who has the session now, and closes any dialogue that the bot had with the visitor.
pub fn change(tx: &mut Tx, visitor: Visitor, session: Session) -> Result<()> {
    sessions::set(tx, visitor, session)?;
    conversations::end(tx, conversation_key(channels::KF, visitor.account, visitor.id))
}

/// WeCom refused a send because of the session's state, without saying which state that is.
pub fn on_refusal(tx: &mut Tx, visitor: Visitor) -> Result<()> {
    change(tx, visitor, Session::Servicer)?;
    let next_seq = inbox::head(tx)? + 1;
    sessions::ask_for_check(tx, visitor, next_seq)
}

/// Stores the session's state as WeCom reported it. `None` means that the session has ended.
pub fn on_check(tx: &mut Tx, visitor: Visitor, answer: Option<Session>) -> Result<()> {
    match answer {
        Some(Session::Bot) => note_lapsed(tx, visitor),
        Some(session) => change(tx, visitor, session),
        // Opening the chat begins no new session.
        None if has_only_entered(tx, visitor)? => note_lapsed(tx, visitor),
        // A message after the end would have begun a new session. So the waiting messages came
        // before the end, and were meant for the servicer.
        None => change(tx, visitor, Session::Servicer),
    }
}

/// Notes that the session seems to have lapsed, and asks for a pull to confirm it. A servicer may
/// instead have just ended the session, in which case the waiting messages were meant for the
/// servicer. The pull would bring that event, so the messages wait for it.
fn note_lapsed(tx: &mut Tx, visitor: Visitor) -> Result<()> {
    sessions::note_lapsed(tx, visitor)?;
    accounts::ask_for_pull(tx, visitor.account)
}

/// Whether WeCom was asked because the visitor opened the chat, rather than because they wrote.
fn has_only_entered(tx: &Tx, visitor: Visitor) -> Result<bool> {
    let Some(seq) = sessions::get(tx, visitor)?.unchecked_seq else { return Ok(false) };
    let first_waiting = inbox::get(tx, seq)?.map(|stored| stored.message);
    Ok(first_waiting.is_some_and(|it| it.kind == Kind::KfEnter && it.sender == visitor.id))
}

/// Gives the sessions that are still noted as lapsed back to the bot, and releases their held
/// sends. A pull has read all of the account's messages, and found no event that ended them.
pub fn on_caught_up(tx: &mut Tx, account: &str) -> Result<()> {
    for id in sessions::end_lapsed(tx, account)? {
        let now = tx.now;
        visitors::release_held(tx, Visitor { account, id: &id }, now)?;
    }
    Ok(())
}
