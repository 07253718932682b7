//! Hiding phone numbers and offer codes in whatever leaves the API.
//!
//! It works on the finished JSON, so a new field is masked by default. Only the fields
//! that are named here are exempt.

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::phones::{self, Phones};
use super::{Page, PageQuery, codes};
use crate::hub::Hub;

/// Callers pass ids back to us, and a userid may well be a phone number. Fields that end in
/// `_id` or `_userid` count too.
const ID_FIELDS: [&str; 15] = [
    "id",
    "userid",
    "unionid",
    "user",
    "owner",
    "customer",
    "sender",
    "to",
    "mentions",
    "removed",
    "unread_staff",
    "tags",
    "member_version",
    "next_cursor",
    "csrf_token",
];
/// Names that the shop gave in its config, and that callers pass back.
const SHOP_FIELDS: [&str; 5] = ["rule", "offer", "channel", "permission", "permissions"];
/// The field names inside these come from outside, so nothing there is exempt.
const FREE_FORM_FIELDS: [&str; 4] = ["attributes", "sample", "slots", "result"];
/// In an object whose `from_gateway` is true, these may hold nicknames.
const GATEWAY_ID_FIELDS: [&str; 4] = ["sender", "to", "mentions", "chat_id"];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Field {
    Text,
    Id,
    ShopText,
    PhoneNumber,
    FreeForm,
}

impl Field {
    fn named(name: &str) -> Self {
        match name {
            "phone" | "phones" => Self::PhoneNumber,
            _ if FREE_FORM_FIELDS.contains(&name) => Self::FreeForm,
            _ if SHOP_FIELDS.contains(&name) => Self::ShopText,
            _ if ID_FIELDS.contains(&name)
                || name.ends_with("_id")
                || name.ends_with("_userid") =>
            {
                Self::Id
            }
            _ => Self::Text,
        }
    }
}

fn has_shape_of_id(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.@:=".contains(&byte))
}

/// Visits each string and number that may be private.
fn for_each_private(value: &mut Value, field: Field, visit: &mut dyn FnMut(&mut Value, Field)) {
    match value {
        Value::Array(items) => {
            for item in items {
                for_each_private(item, field, visit);
            }
        }
        Value::Object(members) => {
            let from_gateway = members.get("from_gateway") == Some(&Value::Bool(true));
            for (name, member) in members {
                // Each pause names a rule, channel or group as the shop gave it.
                if name == "pauses" && field != Field::FreeForm {
                    continue;
                }
                let inner = if field == Field::FreeForm {
                    Field::FreeForm
                } else if from_gateway && GATEWAY_ID_FIELDS.contains(&name.as_str()) {
                    Field::Text
                } else {
                    Field::named(name)
                };
                for_each_private(member, inner, visit);
            }
        }
        Value::String(_) if field == Field::ShopText => {}
        Value::String(text) if field == Field::Id && has_shape_of_id(text) => {}
        Value::String(_) => visit(value, field),
        // Other numbers are our own counts and times.
        Value::Number(_) if field == Field::FreeForm => visit(value, field),
        _ => {}
    }
}

/// Masks the phone numbers in the value of the field `name`.
pub fn mask_phones(name: &str, value: &mut Value) {
    for_each_private(value, Field::named(name), &mut |value, field| {
        let masked = match &*value {
            Value::String(text) if field == Field::PhoneNumber => Some(phones::mask_number(text)),
            Value::String(text) => phones::mask_in(text),
            Value::Number(number) if number.is_u64() => phones::mask_in(&number.to_string()),
            _ => None,
        };
        if let Some(masked) = masked {
            *value = masked.into();
        }
    });
}

/// Offer codes are blanked for every caller, since whoever sees one can redeem it.
pub fn mask_reply(hub: &Hub, reply: &mut Value, phones: Phones) -> Result<()> {
    let mut outcome = Ok(());
    for_each_private(reply, Field::Text, &mut |value, _| {
        if let Value::String(text) = value
            && outcome.is_ok()
        {
            outcome = codes::blank(&hub.store, text);
        }
    });
    if phones == Phones::Masked {
        mask_phones("", reply);
    }
    outcome
}

/// For a command that answers without the API, so that it prints the same either way.
pub fn masked<T: Serialize + DeserializeOwned>(hub: &Hub, reply: T) -> Result<T> {
    let mut reply = serde_json::to_value(reply)?;
    mask_reply(hub, &mut reply, Phones::Masked)?;
    Ok(serde_json::from_value(reply)?)
}

/// The start of a long text. It is never cut inside a phone number or a code, because the part
/// that was left would not be recognised and masked.
pub fn shorten(text: &str, max_chars: usize) -> &str {
    const LONGEST_TAIL: usize = 200;
    let Some((end, _)) = text.char_indices().nth(max_chars) else { return text };
    let may_be_part =
        |c: char| phones::is_digit(c) || phones::is_separator(c) || codes::code_char(c).is_some();
    let start = &text[..end];
    let without_tail = start.trim_end_matches(may_be_part);
    if start.len() - without_tail.len() <= LONGEST_TAIL {
        return without_tail;
    }
    start.trim_end_matches(phones::is_digit)
}

/// A search of names for a caller who sees them masked. It leaves out what matches only in hidden
/// digits, or searches could uncover a number digit by digit. `texts` gives an item's id and name.
pub fn search_as_masked<T>(
    query: &PageQuery,
    search: impl Fn(&PageQuery) -> Result<Page<T>>,
    texts: impl Fn(&T) -> (String, &str),
) -> Result<Page<T>> {
    let wanted = query.q.trim().to_ascii_lowercase();
    let is_whole_number = phones::mask_in(&wanted).is_some();
    if is_whole_number || !wanted.chars().any(phones::is_digit) {
        return search(query);
    }
    let has_it = |text: &str| text.to_ascii_lowercase().contains(&wanted);
    let is_visible = |item: &T| {
        let (id, name) = texts(item);
        has_it(&id) || !has_it(name) || phones::mask_in(name).is_none_or(|masked| has_it(&masked))
    };
    // One at a time, so that no cursor reveals a match that was left out.
    let mut step = PageQuery { q: query.q.clone(), cursor: query.cursor.clone(), limit: Some(1) };
    let mut items = Vec::new();
    loop {
        let page = search(&step)?;
        items.extend(page.items.into_iter().filter(is_visible));
        match page.next_cursor {
            Some(cursor) if items.len() < query.limit() => step.cursor = cursor,
            next_cursor => return Ok(Page { items, next_cursor }),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_is_masked_unless_it_is_known_to_be_exempt() {
        let reply = |hidden: &str| {
            json!({
                "a_new_field": [{"deep": hidden}],
                "userid": "13800000001",
                "sales_userid": "13800000001",
                "rule": "热线13800000001",
                "permissions": [{"permission": "13800000001", "name": hidden}],
                "database_bytes": 13_800_000_001_u64,
                "sender": format!("王姐{hidden}"),
                "sends": [{"from_gateway": true, "to": hidden}],
                "attributes": {"id": hidden, "rule": hidden},
            })
        };
        let mut masked = reply("13800000001");
        mask_phones("", &mut masked);
        assert_eq!(masked, reply("138****0001"));
    }

    #[test]
    fn a_shortened_text_never_ends_in_part_of_a_number_or_code() {
        for secret in ["138 0000 0001", "k7q2m9xw4tb8rd3f"] {
            let text = format!("请联系{secret}，谢谢");
            for length in 3..=3 + secret.len() {
                assert_eq!(shorten(&text, length), "请联系");
            }
            assert_eq!(shorten(&text, 100), text);
        }
    }
}
