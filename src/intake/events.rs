//! What each event does before it is acknowledged: it revokes at once what it takes away, and
//! marks the rest for a pull.

use anyhow::Result;

use super::{from_seconds, stamp};
use crate::config::rules::Trigger;
use crate::hub::Hub;
use crate::index::EVERY_TAG;
use crate::model::ids::{ChatId, TagId, fingerprint};
use crate::model::message::{Extras, Kind, Message, channels};
use crate::model::records::{GroupStatus, Subject};
use crate::model::time::SECOND;
use crate::store::customers::{self, Follow};
use crate::store::marks::{self, ANYTHING, DISMISSAL, OWNER};
use crate::store::{Tx, erase, groups, inbox, kf, member_chain, org, sync, tags};
use crate::wecom::event::{Callback, ContactChange, ContactEvent, GroupChange, TagChange};

pub fn apply(tx: &mut Tx, hub: &Hub, event: Callback) -> Result<()> {
    match event {
        Callback::Contact(event) => contact(tx, hub, event),
        Callback::Group { chat, change, at_s } => group(tx, hub, &chat, change, at_s),
        Callback::Tag { id, change } => tag(tx, id, change),
        Callback::Directory(event) => org::signals::on_event(tx, event),
        Callback::KfDoorbell { account, token } => {
            let is_ours = hub.config().kf.as_ref().is_some_and(|kf| kf.accounts.contains(&account));
            if is_ours { kf::ring(tx, &account, token.as_deref()) } else { Ok(()) }
        }
        Callback::Disuse(event) => {
            tracing::error!(
                event,
                "WeCom is suspending or limiting the app for disuse; see 应用管理"
            );
            Ok(())
        }
        Callback::Message(_) | Callback::Ignored => Ok(()),
    }
}

/// Events have no id. This one makes a redelivery a repeat, and holds nobody's id in the clear.
fn event_id(parts: &[&str], at_s: Option<i64>) -> String {
    format!("{:x}-{}", fingerprint(parts), at_s.unwrap_or_default())
}

fn contact(tx: &mut Tx, hub: &Hub, event: ContactEvent) -> Result<()> {
    let ContactEvent { sales, customer, change, .. } = &event;
    let (subject, pair) = (Subject::Customer(customer.clone()), sales.folded());
    let at_s = event.at_s.unwrap_or(tx.wall / SECOND);
    customers::note_staff(tx, sales)?;
    match change {
        ContactChange::Unfollowed => {
            return customers::note_follow(tx, customer, sales, Follow::Removed, at_s);
        }
        ContactChange::Other => return marks::after_event(tx, &subject, ANYTHING, false),
        ContactChange::Deleted => {
            customers::remove(tx, customer, sales)?;
            return marks::after_event(tx, &subject, &pair, false);
        }
        ContactChange::Added => customers::note_follow(tx, customer, sales, Follow::Added, at_s)?,
        ContactChange::Edited => {}
    }
    // Nothing that a pull shows can privilege someone who has removed us, so nobody need wait.
    let is_following = !customers::is_unfollowed(tx, customer, sales)?;
    marks::after_event(tx, &subject, &pair, is_following)?;
    let greets = hub.config().rules.iter().any(|rule| rule.on == Some(Trigger::NewContact));
    if *change == ContactChange::Added && is_following && greets && !erase::is_erased(tx, customer)?
    {
        let message = Message {
            channel: channels::WELCOME.into(),
            id: event_id(&[customer, &pair], event.at_s),
            sender: (**customer).into(),
            kind: Kind::NewContact,
            extras: Some(Box::new(Extras { ticket: event.welcome_code, ..Extras::default() })),
            ..Message::default()
        };
        inbox::append(tx, &stamp(hub, message, from_seconds(event.at_s)))?;
    }
    Ok(())
}

fn group(
    tx: &mut Tx,
    hub: &Hub,
    chat: &ChatId,
    change: GroupChange,
    at_s: Option<i64>,
) -> Result<()> {
    let subject = Subject::Group(chat.clone());
    let joined = match change {
        GroupChange::Owner => return marks::after_event(tx, &subject, OWNER, true),
        GroupChange::Dismissed => {
            groups::close(tx, chat, GroupStatus::Dismissed)?;
            return marks::after_event(tx, &subject, DISMISSAL, false);
        }
        GroupChange::Members(change) => {
            member_chain::on_event(tx, chat, &change)?;
            change.join_scene.map(|_| change.members).unwrap_or_default()
        }
        GroupChange::Other { joined } => {
            marks::after_event(tx, &subject, ANYTHING, false)?;
            joined
        }
    };
    let config = hub.config();
    let greeters = config.rules.iter().filter(|rule| rule.on == Some(Trigger::StrangerJoined));
    let mut here = greeters.filter(|rule| rule.groups.is_empty() || rule.groups.contains(chat));
    let Some(bridge) = here.find_map(|rule| config.greeting_bridge(rule)) else { return Ok(()) };
    for id in erase::others(tx, &joined)? {
        // Whether they are a stranger is the bot's to judge, once any pending change has settled.
        let message = Message {
            channel: bridge.into(),
            id: event_id(&[chat, &id], at_s),
            chat: Some(chat.clone()),
            sender: id.into(),
            kind: Kind::StrangerJoined,
            ..Message::default()
        };
        inbox::append(tx, &stamp(hub, message, from_seconds(at_s)))?;
    }
    Ok(())
}

fn tag(tx: &mut Tx, id: Option<TagId>, change: TagChange) -> Result<()> {
    let library = &Subject::TagLibrary;
    match (change, id) {
        (TagChange::Shuffled, _) => marks::after_event(tx, library, ANYTHING, false),
        (TagChange::RuleGroupDeleted, _) => sync::request(tx),
        (_, None) => marks::after_event(tx, library, EVERY_TAG, true),
        (TagChange::Named, Some(id)) => marks::after_event(tx, library, &id, true),
        (TagChange::Deleted, Some(id)) => {
            tags::delete(tx, &id)?;
            marks::after_event(tx, library, &id, false)
        }
    }
}
