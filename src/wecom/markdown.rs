//! Escapes users' text so that it cannot act as markdown, whether WeCom renders the message or we
//! convert it to plain text.
//!
//! WeCom does not document backslash escapes, so we do not use them. A character that could be
//! markup is put between two invisible word joiners, which our conversion recognises. A character
//! that could start a link or a tag is replaced by its full-width form.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

const JOINER: char = '\u{2060}';
const FULL_WIDTH_OFFSET: u32 = 0xfee0;
/// To hide an ASCII character from the markdown parser, we add this to it, which gives a
/// private-use character.
const HIDDEN_OFFSET: u32 = 0xf0000;

/// A web address, up to its last letter or digit.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("https?://[-A-Za-z0-9_~./?=%&#:+\u{2060}]*[A-Za-z0-9]").expect("a valid pattern")
});

fn shifted(c: char, offset: u32) -> char {
    char::from_u32(c as u32 + offset).unwrap_or(c)
}

/// The ASCII character that `c` is a shifted form of, or else `c`.
fn unshifted(c: char, offset: u32) -> char {
    let original = (c as u32).checked_sub(offset).and_then(char::from_u32);
    original.filter(char::is_ascii).unwrap_or(c)
}

/// Escapes a value that will be inserted into markdown.
pub fn escape(value: &str) -> String {
    let value = value.replace(JOINER, "");
    let mut escaped = String::new();
    for (at, c) in value.char_indices() {
        let (before, after) = (&value[..at], &value[at + c.len_utf8()..]);
        match c {
            '<' | '[' | ']' => escaped.push(shifted(c, FULL_WIDTH_OFFSET)),
            '*' | '`' | '#' | '>' => {
                escaped.extend([JOINER, shifted(c, FULL_WIDTH_OFFSET), JOINER]);
            }
            _ if could_be_markup(before, c, after) => escaped.extend([JOINER, c, JOINER]),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Whether `c` could be markup, given the rest of the value and any text around it. We escape no
/// more than that, because a customer who copies a code or an id would copy the joiners too.
fn could_be_markup(before: &str, c: char, after: &str) -> bool {
    let starts_line = |before: &str| {
        let before = before.trim_end_matches([' ', '\t']);
        before.is_empty() || before.ends_with(['\n', '\r'])
    };
    let precedes_word = after.starts_with(char::is_alphanumeric);
    match c {
        '\\' | '~' | '|' | '\n' | '\r' => true,
        '_' => !(before.ends_with(char::is_alphanumeric) && precedes_word),
        // An entity, such as `&lt;`.
        '&' => {
            let rest = after.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
            rest.is_empty() || rest.starts_with(';')
        }
        // A bullet, a rule, or the line under a heading.
        '-' | '+' | '=' => !precedes_word && starts_line(before),
        // The number of a list's item.
        '.' | ')' => {
            let before_number = before.trim_end_matches(|c: char| c.is_ascii_digit());
            !precedes_word && starts_line(before_number)
        }
        // These would join with brackets beside the value to form a link or an image.
        '(' | ':' => before.is_empty(),
        '!' => after.is_empty(),
        // Indentation, or a space that would undo emphasis around the value.
        ' ' | '\t' => before.is_empty() || after.is_empty(),
        _ => false,
    }
}

/// Removes the joiners that [`escape`] put inside web addresses, since they would break the link.
pub fn mend_addresses(markdown: &str) -> Cow<'_, str> {
    ADDRESS.replace_all(markdown, |address: &Captures| {
        let mut mended = address[0].to_owned();
        for c in ["_", "~", "-"] {
            mended = mended.replace(&format!("{JOINER}{c}{JOINER}"), c);
        }
        mended
    })
}

/// Hides from the markdown parser the characters that only look like markup: escaped ones, `_` and
/// `~` inside a web address, and a single `~` as in `3~5`.
pub fn hide_text(markdown: &str) -> String {
    let markdown = ADDRESS.replace_all(markdown, |address: &Captures| {
        let hide = |c| if matches!(c, '_' | '~') { shifted(c, HIDDEN_OFFSET) } else { c };
        address[0].chars().map(hide).collect::<String>()
    });
    let chars: Vec<char> = markdown.chars().collect();
    let (mut hidden, mut rest) = (String::new(), &chars[..]);
    loop {
        let (c, length) = match *rest {
            [] => return hidden,
            [JOINER, c, JOINER, ..] => match unshifted(c, FULL_WIDTH_OFFSET) {
                ascii if ascii.is_ascii() => (shifted(ascii, HIDDEN_OFFSET), 3),
                other => (other, 3),
            },
            ['~', next, ..] if next != '~' && !hidden.ends_with('~') => {
                (shifted('~', HIDDEN_OFFSET), 1)
            }
            [c, ..] => (c, 1),
        };
        hidden.push(c);
        rest = &rest[length..];
    }
}

/// Undoes [`hide_text`] in what the parser gave.
pub fn show_text(text: &str) -> String {
    text.chars().map(|c| unshifted(c, HIDDEN_OFFSET)).collect()
}

/// Escapes a value for WeCom's plain-text messages, in which `<a href>` and `<@id>` still work. A
/// `<` at the end counts as a tag, because another value may follow it.
pub fn disarm_tags(text: String) -> String {
    let begins_tag = |after: &str| after.is_empty() || after.starts_with(['a', 'A', '@', '/']);
    let has_tag = text.match_indices('<').any(|(at, _)| begins_tag(&text[at + 1..]));
    if has_tag { text.replace('<', "＜") } else { text }
}
