//! Parses a decrypted callback (developer documentation, pages 90239 and 92130).

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::directory_event::{read_change, read_subscription};
use super::xml::Fields;
use crate::model::ids::{ChatId, CustomerId, StaffId, TagId};
use crate::model::message::{Body, Kind};
use crate::model::org::DirectoryEvent;
use crate::model::records::MemberChange;

#[derive(Debug, Clone, PartialEq)]
pub enum Callback {
    Message(AppMessage),
    Contact(ContactEvent),
    Group {
        chat: ChatId,
        change: GroupChange,
        at_s: Option<i64>,
    },
    Tag {
        id: Option<TagId>,
        change: TagChange,
    },
    Directory(DirectoryEvent),
    /// A 微信客服 account has something to pull.
    KfNotification {
        account: String,
        token: Option<String>,
    },
    /// WeCom has suspended or limited the app because nobody uses it, or is about to. The text is
    /// the event's name.
    AppInactive(String),
    /// The app is in use again.
    AppActive,
    /// A documented event that we have no use for.
    Ignored,
}

#[derive(Debug, Clone, PartialEq)]
pub struct AppMessage {
    pub id: String,
    pub sender: String,
    pub at_s: Option<i64>,
    pub content: Body,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ContactEvent {
    pub sales: StaffId,
    pub customer: CustomerId,
    pub change: ContactChange,
    pub at_s: Option<i64>,
    pub welcome_code: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ContactChange {
    /// The relation was added, or the customer added it and the employee has yet to confirm.
    Added,
    Edited,
    /// The employee removed the customer, or the customer was reassigned to another employee.
    Deleted,
    /// The customer removed the employee.
    Unfollowed,
    /// The customer agreed to the conversation archive. Before that, WeCom refuses a welcome.
    Consented,
    /// Nothing that a rule can see has changed, but a pull does no harm.
    Other,
}

#[derive(Debug, Clone, PartialEq)]
pub enum GroupChange {
    Members(MemberChange),
    /// A new owner, or a change that we do not know and that might be one.
    Owner,
    Dismissed,
    /// The group was created or renamed, or its members changed but the event is too incomplete to
    /// apply.
    Other {
        joined: Vec<String>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TagChange {
    /// A tag or a tag group was created or renamed.
    Named,
    Deleted,
    /// A tag group was deleted. WeCom sends no event for the tags in it.
    GroupDeleted,
    /// Only the order changed.
    Shuffled,
}

/// `None` for a callback that we do not understand.
pub fn parse(xml: &str) -> Option<Callback> {
    if let Some((without, text)) = extract_content(xml) {
        return read_message(&Fields::parse(&without).ok()?, Some(text));
    }
    let fields = Fields::parse(xml).ok()?;
    // Callbacks to a third-party app use `InfoType` and `TimeStamp` instead.
    let Some(event) = fields.get("Event").or(fields.get("InfoType")) else {
        return read_message(&fields, None);
    };
    let at_s = fields.number("CreateTime").or(fields.number("TimeStamp"));
    let change = fields.get("ChangeType").unwrap_or_default();
    let text = |name| fields.get(name).map(str::to_owned);
    Some(match event {
        "change_external_contact" => Callback::Contact(ContactEvent {
            sales: fields.get("UserID")?.into(),
            customer: fields.get("ExternalUserID")?.into(),
            change: match change {
                "add_external_contact" | "add_half_external_contact" => ContactChange::Added,
                "del_external_contact" => ContactChange::Deleted,
                "del_follow_user" => ContactChange::Unfollowed,
                "msg_audit_approved" => ContactChange::Consented,
                "transfer_fail" => ContactChange::Other,
                _ => ContactChange::Edited,
            },
            at_s,
            welcome_code: text("WelcomeCode"),
        }),
        "change_external_chat" => Callback::Group {
            chat: fields.get("ChatId")?.into(),
            change: read_group_change(&fields, change),
            at_s,
        },
        "change_external_tag" => Callback::Tag {
            id: fields.get("Id").map(TagId::from),
            change: match change {
                "delete" if fields.get("TagType") == Some("tag_group") => TagChange::GroupDeleted,
                "delete" => TagChange::Deleted,
                "shuffle" => TagChange::Shuffled,
                _ => TagChange::Named,
            },
        },
        "change_contact" => Callback::Directory(read_change(&fields, change)?),
        "subscribe" | "unsubscribe" => Callback::Directory(read_subscription(&fields)?),
        "kf_msg_or_event" => {
            Callback::KfNotification { account: text("OpenKfId")?, token: text("Token") }
        }
        "inactive_alert" | "close_inactive_agent" | "low_active_alert" | "low_active" => {
            Callback::AppInactive(event.into())
        }
        "reopen_inactive_agent" | "active_restored" => Callback::AppActive,
        "enter_agent" | "LOCATION" | "click" | "view" | "batch_job_result" | "msgaudit_notify" => {
            Callback::Ignored
        }
        _ => return None,
    })
}

/// If a message's text contains `]]>`, returns the XML without that text, and the text. Otherwise
/// the `]]>` would end the CDATA section early, and whatever the sender typed after it would be
/// parsed as XML.
fn extract_content(xml: &str) -> Option<(String, String)> {
    const CLOSE: &str = "]]></Content>";
    static CDATA_END: LazyLock<Finder> = LazyLock::new(|| Finder::new("]]>"));
    static CONTENT: LazyLock<Finder> = LazyLock::new(|| Finder::new("<Content><![CDATA["));
    let (before, rest) = xml.split_at(CONTENT.find(xml.as_bytes())?);
    let rest = &rest[CONTENT.needle().len()..];
    let later_ends = CDATA_END.find_iter(rest.as_bytes()).skip(1);
    let last = later_ends.filter(|&at| rest[at..].starts_with(CLOSE)).last()?;
    let (text, after) = (&rest[..last], &rest[last + CLOSE.len()..]);
    Some((format!("{before}{after}"), text.replace("]]><![CDATA[", "")))
}

fn read_message(fields: &Fields, extracted: Option<String>) -> Option<Callback> {
    let content = match fields.get("MsgType")? {
        "text" => Body::Text(
            extracted.or_else(|| fields.raw("Content").map(str::to_owned)).unwrap_or_default(),
        ),
        "image" => match fields.get("MediaId") {
            Some(id) => Body::Image { media_id: id.into() },
            None => Body::Wordless(Kind::Image),
        },
        "voice" => Body::Wordless(Kind::Voice),
        "video" => Body::Wordless(Kind::Video),
        "file" => Body::Wordless(Kind::File),
        "link" => {
            Body::card(["Title", "Description", "Url"].iter().filter_map(|at| fields.get(at)))
        }
        "location" => Body::card(fields.get("Label")),
        _ => Body::Wordless(Kind::Other),
    };
    Some(Callback::Message(AppMessage {
        id: fields.get("MsgId")?.into(),
        sender: fields.get("FromUserName")?.into(),
        at_s: fields.number("CreateTime"),
        content,
    }))
}

fn read_group_change(fields: &Fields, change: &str) -> GroupChange {
    // Only `UpdateDetail` is reliable: a rename has been seen to carry member versions and a count
    // too.
    let joined = match (change, fields.get("UpdateDetail").unwrap_or_default()) {
        ("dismiss", _) => return GroupChange::Dismissed,
        ("create", _) | (_, "change_name" | "change_notice") => {
            return GroupChange::Other { joined: Vec::new() };
        }
        (_, "add_member") => true,
        (_, "del_member") => false,
        _ => return GroupChange::Owner,
    };
    let members: Vec<String> = fields.all("MemChangeList/Item").map(str::to_owned).collect();
    let is_complete = !members.is_empty()
        && fields.number("MemChangeCnt").is_none_or(|count: usize| count == members.len());
    match (fields.get("LastMemVer"), fields.get("CurMemVer")) {
        (Some(from), Some(to)) if is_complete && from != to => GroupChange::Members(MemberChange {
            from_version: from.into(),
            to_version: to.into(),
            // The callback says 0 for the ways of joining that the API calls 1 and 2.
            join_scene: joined.then(|| fields.number("JoinScene").unwrap_or(0).max(1)),
            members,
        }),
        _ => GroupChange::Other { joined: if joined { members } else { Vec::new() } },
    }
}
