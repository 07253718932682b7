//! Reads directory events. WeCom sends them with all fields or with ids only (developer
//! documentation, pages 90970 and 96079).

use super::xml::Fields;
use crate::model::org::{Account, DirectoryEvent, Hints, Topic, sorted_ids};

/// Reads a `change_contact` event.
pub fn read_change(fields: &Fields, change: &str) -> Option<DirectoryEvent> {
    let topic = match change.rsplit_once('_')?.1 {
        "user" => Topic::Person(fields.get("UserID")?.into()),
        "party" => Topic::Department(fields.number("Id")?),
        "tag" => Topic::Tag(fields.number("TagId")?),
        _ => return None,
    };
    let ids = |list: &str| sorted_ids(list.split(',').filter_map(|id| id.trim().parse().ok()));
    let is_new = |new: &&str| fields.get("UserID").is_some_and(|id| !id.eq_ignore_ascii_case(new));
    let hints = Hints {
        deleted: change == "delete_user",
        // A new employee may reuse an old userid, so the stored status cannot be trusted.
        status_changed: change == "create_user",
        departments: fields.get("Department").map(ids),
        new_userid: fields.get("NewUserID").filter(is_new).map(Into::into),
    };
    Some(DirectoryEvent { topic, hints, status: fields.number("Status").map(Account::from_code) })
}

/// Reads `subscribe` or `unsubscribe`. No other event tells us that an account was disabled or left
/// the app's visible range.
pub fn read_subscription(fields: &Fields) -> Option<DirectoryEvent> {
    Some(DirectoryEvent {
        topic: Topic::Person(fields.get("FromUserName")?.into()),
        hints: Hints { status_changed: true, ..Hints::default() },
        status: None,
    })
}
