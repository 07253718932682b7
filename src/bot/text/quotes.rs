//! Separates quotes and mentions from a message's own words.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// A mention picked from the member list ends with U+2005, so its name may hold spaces.
static PICKED_MENTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[@＠][^@＠\n\u{2005}]{1,64}\u{2005}").expect("a valid pattern"));

/// Besides a space, these end the name in a typed mention.
const PUNCTUATION: &str = ",，。!！?？;；:：、";

/// A typed mention follows a space, unlike the `@` of a mail address. At the very start of a
/// message it must be followed by a space, a comma or a colon, or it could be the whole message.
static TYPED_MENTIONS: LazyLock<Regex> = LazyLock::new(|| {
    let mention = format!(r"[@＠][^\s{PUNCTUATION}]{{1,64}}");
    Regex::new(&format!(r"^(?:\s*{mention}[\s,，:：])+|\s+{mention}")).expect("a valid pattern")
});

/// A quoted reply is plain text: an opening, the quoted lines, a row of dashes, then the new text.
static QUOTE: LazyLock<Regex> = LazyLock::new(|| {
    let mentions = r"(?:\s*[@＠](?:[^@＠\n\u{2005}]{1,64}\u{2005}|\S{1,64}\s))*";
    let heading = r"(?:这是一条引用/回复消息|This is a quote/reply)[:：]?\s*";
    let author = r#"[「"“][^\n]*?[:：]"#;
    let opening = format!("{heading}(?:{author})?|{author}");
    Regex::new(&format!(r"(?s)^{mentions}\s*(?:{opening})(.*)(?:- ?){{6,}}"))
        .expect("a valid pattern")
});

/// The quoted words, if any, and the rest of the message.
pub fn split_quote(message: &str) -> (Option<&str>, &str) {
    let found = message.contains('-').then(|| QUOTE.captures(message)).flatten();
    let Some(found) = found else { return (None, message) };
    let quoted = found.get(1).map_or("", |quoted| quoted.as_str());
    let quoted = quoted.trim_end_matches(['-', ' ']).trim().trim_end_matches(['」', '"', '”']);
    (Some(quoted), &message[found.get_match().end()..])
}

/// Whether all of `text` could be the name in a typed mention.
pub fn is_name(text: &str) -> bool {
    !text.contains(|c: char| c.is_whitespace() || PUNCTUATION.contains(c))
}

/// `bot_name` may hold spaces, even where it was typed.
pub fn without_mentions<'a>(text: &'a str, bot_name: Option<&str>) -> Cow<'a, str> {
    if !text.contains(['@', '＠']) {
        return text.into();
    }
    let mut text = text.to_owned();
    if let Some(name) = bot_name {
        for sign in ['@', '＠'] {
            text = text.replace(&format!("{sign}{name}"), " ");
        }
    }
    // Picked mentions go first, or a name with a space in it would lose only its first word.
    let text = PICKED_MENTION.replace_all(&text, " ");
    TYPED_MENTIONS.replace_all(&text, "").into_owned().into()
}
