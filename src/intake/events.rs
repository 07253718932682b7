//! Applies an event inside the transaction that acknowledges it. A deletion takes effect at once.
//! For any other change we store a refetch mark, and a pull reads the new data later.

use anyhow::Result;

use crate::channel::arrival::{from_seconds, stamp};
use crate::channel::kf;
use crate::config::ruleset::Trigger;
use crate::hub::Hub;
use crate::index::EVERY_TAG;
use crate::model::ids::{ChatId, TagId, fingerprint};
use crate::model::message::{Body, Extras, Kind, Message, channels};
use crate::model::records::{GroupStatus, Subject};
use crate::model::time::SECOND;
use crate::problems::{Code, Problem};
use crate::store::customers::{self, Follow};
use crate::store::marks::{self, ANYTHING, DISMISSAL, OWNER};
use crate::store::settings::{self, Setting};
use crate::store::{Tx, erase, groups, inbox, member_chain, org, reconciles, tags};
use crate::wecom::event::{Callback, ContactChange, ContactEvent, GroupChange, TagChange};

pub fn apply(tx: &mut Tx, hub: &Hub, event: Callback) -> Result<()> {
    if !settings::has(tx, Setting::EventSeen)? {
        settings::put(tx, Setting::EventSeen, true)?;
    }
    let is_customer_event =
        matches!(event, Callback::Contact(_) | Callback::Group { .. } | Callback::Tag { .. });
    if is_customer_event && !settings::has(tx, Setting::CustomerEventSeen)? {
        settings::put(tx, Setting::CustomerEventSeen, true)?;
    }
    match event {
        Callback::Contact(event) => contact(tx, hub, event),
        Callback::Group { chat, change, at_s } => group(tx, hub, &chat, change, at_s),
        Callback::Tag { id, change } => tag(tx, id, change),
        Callback::Directory(event) => org::signals::on_event(tx, event),
        Callback::KfNotification { account, token } => {
            kf::on_notification(tx, hub, &account, token.as_deref())
        }
        Callback::AppInactive(event) => {
            hub.problems.report(Problem::new(
                Code::AppSuspended,
                "wecom.app",
                format!("WeCom is suspending or limiting the app for disuse ({event})"),
                "open the app's page under 应用管理 and follow the notice there",
            ));
            Ok(())
        }
        Callback::AppActive => {
            hub.problems.clear(Code::AppSuspended, "wecom.app");
            Ok(())
        }
        Callback::Message(_) | Callback::Ignored => Ok(()),
    }
}

/// WeCom's events have no id, so we derive one. A redelivered event gets the same id and is dropped
/// as a repeat. The parts are hashed, so the id reveals no customer.
fn event_id(parts: &[&str], at_s: Option<i64>) -> String {
    format!("{:x}-{}", fingerprint(parts), at_s.unwrap_or_default())
}

fn contact(tx: &mut Tx, hub: &Hub, event: ContactEvent) -> Result<()> {
    let ContactEvent { sales, customer, change, .. } = &event;
    let (subject, salesperson) = (Subject::Customer(customer.clone()), sales.folded());
    let at_s = event.at_s.unwrap_or(tx.wall / SECOND);
    customers::note_staff(tx, sales)?;
    match change {
        ContactChange::Unfollowed => {
            return customers::note_follow(tx, customer, sales, Follow::Removed, at_s);
        }
        ContactChange::Consented => {
            if event.welcome_code.is_some() {
                welcome(tx, hub, &event)?;
            }
            return marks::after_event(tx, &subject, ANYTHING);
        }
        ContactChange::Other => return marks::after_event(tx, &subject, ANYTHING),
        ContactChange::Deleted => {
            customers::remove(tx, customer, sales)?;
            return marks::after_event(tx, &subject, &salesperson);
        }
        ContactChange::Added => customers::note_follow(tx, customer, sales, Follow::Added, at_s)?,
        ContactChange::Edited => {}
    }
    // A customer who has removed the salesperson gets no privilege whatever the refetch shows, so
    // their messages need not wait for it.
    let is_following = !customers::is_unfollowed(tx, customer, sales)?;
    if is_following {
        marks::after_event_in_doubt(tx, &subject, &salesperson)?;
    } else {
        marks::after_event(tx, &subject, &salesperson)?;
    }
    if *change == ContactChange::Added && is_following {
        welcome(tx, hub, &event)?;
    }
    Ok(())
}

/// Adds a "new contact" message to the inbox, if any rule handles those.
fn welcome(tx: &mut Tx, hub: &Hub, event: &ContactEvent) -> Result<()> {
    let is_wanted =
        hub.config().ruleset.rules.iter().any(|rule| rule.on == Some(Trigger::NewContact));
    if !is_wanted || erase::is_erased(tx, &event.customer)? {
        return Ok(());
    }
    let second_welcome = event.change == ContactChange::Consented;
    let mut id = event_id(&[&event.customer, &event.sales.folded()], event.at_s);
    if second_welcome {
        id += "-consent";
    }
    let extras = Extras {
        ticket: event.welcome_code.clone(),
        employee: Some(event.sales.clone()),
        second_welcome,
        ..Extras::default()
    };
    let content = Body::Wordless(Kind::NewContact);
    let message = Message::direct(channels::WELCOME, id, &event.customer, content, extras);
    inbox::append(tx, &stamp(hub, message, from_seconds(event.at_s)))?;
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
        GroupChange::Owner => return marks::after_event_in_doubt(tx, &subject, OWNER),
        GroupChange::Dismissed => {
            groups::close(tx, chat, GroupStatus::Dismissed)?;
            return marks::after_event(tx, &subject, DISMISSAL);
        }
        GroupChange::Members(change) => {
            member_chain::on_event(tx, chat, &change)?;
            change.join_scene.map(|_| change.members).unwrap_or_default()
        }
        GroupChange::Other { joined } => {
            marks::after_event(tx, &subject, ANYTHING)?;
            joined
        }
    };
    let config = hub.config();
    let greeting_rules =
        config.ruleset.rules.iter().filter(|rule| rule.on == Some(Trigger::StrangerJoined));
    let mut for_this_group =
        greeting_rules.filter(|rule| rule.groups.is_empty() || rule.groups.contains(chat));
    let Some(bridge) = for_this_group.find_map(|rule| config.greeting_bridge(rule)) else {
        return Ok(());
    };
    for id in erase::others(tx, &joined)? {
        // The bot decides whether they are a stranger, after any pending refetch.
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
        (TagChange::Shuffled, _) => marks::after_event(tx, library, ANYTHING),
        // WeCom's library omits the tags of 规则组 (rule groups), so only a reconcile can show which
        // tags were in this tag group.
        (TagChange::GroupDeleted, Some(id)) if !tags::knows_group(tx, &id)? => {
            tags::delete(tx, &id)?;
            reconciles::request(tx)
        }
        (_, None) => marks::after_event_in_doubt(tx, library, EVERY_TAG),
        (TagChange::Named, Some(id)) => marks::after_event_in_doubt(tx, library, &id),
        (TagChange::Deleted | TagChange::GroupDeleted, Some(id)) => {
            tags::delete(tx, &id)?;
            marks::after_event(tx, library, &id)
        }
    }
}
