//! What a person newly said, in the forms that rules are matched against.

use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::char::canonical_combining_class;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfkc_quick};

/// WeCom ends a mention with U+2005, so the name may hold spaces; a typed one ends at a space.
static LEADING_MENTIONS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:\s*[@＠](?:[^@＠\n\u{2005}]{1,64}\u{2005}|\S{1,64}\s))+")
        .expect("a valid pattern")
});

/// A quoted reply is plain text: an opening, the quoted lines, a row of dashes, then the new text.
static QUOTE: LazyLock<Regex> = LazyLock::new(|| {
    let opening = r#"这是一条引用/回复消息|This is a quote/reply|[「"“][^\n]*[:：]"#;
    Regex::new(&format!(r"(?s)^\s*(?:{opening}).*(?:- ?){{6,}}")).expect("a valid pattern")
});

#[derive(Debug, Clone, Default)]
pub struct NewText {
    /// Without quote and leading mentions, otherwise as typed.
    pub raw: String,
    /// Half-width, with single spaces. Its case is kept.
    pub spaced: String,
    /// As `spaced`, with spaces only between ASCII characters. `None` if it has no space.
    tight: Option<String>,
    /// As `tight`, in lower case. `None` if it has no capital.
    lowered: Option<String>,
}

fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}' | '\u{fe0e}' | '\u{fe0f}' | '\u{feff}' | '\u{fffd}')
        || (c.is_control() && !c.is_whitespace())
}

/// Nearly all messages are only of characters that NFKC changes one by one, or not at all.
fn plain(c: char) -> Option<char> {
    match c {
        ' '..='~' | '。' | '、' | '\u{4e00}'..='\u{9fff}' => Some(c),
        '！'..='～' => char::from_u32(c as u32 - 0xfee0),
        _ => (is_nfkc_quick([c].into_iter()) == IsNormalized::Yes
            && canonical_combining_class(c) == 0
            && !is_invisible(c))
        .then_some(c),
    }
}

fn tighten(spaced: &str) -> String {
    let mut tight = String::with_capacity(spaced.len());
    for word in spaced.split(' ') {
        if tight.ends_with(|c: char| c.is_ascii()) && word.starts_with(|c: char| c.is_ascii()) {
            tight.push(' ');
        }
        tight.push_str(word);
    }
    tight
}

impl NewText {
    pub fn of(message: &str) -> Self {
        let strip = |pattern: &Regex, text| -> &str {
            pattern.find(text).map_or(text, |found| &text[found.end()..])
        };
        let unquoted = strip(&QUOTE, strip(&LEADING_MENTIONS, message));
        Self::verbatim(strip(&LEADING_MENTIONS, unquoted))
    }

    /// For keywords from the config, in which `@` is just a character.
    pub fn verbatim(text: &str) -> Self {
        let mut spaced = String::with_capacity(text.len());
        let push = |spaced: &mut String, c: char| match c.is_whitespace() {
            true if spaced.is_empty() || spaced.ends_with(' ') => {}
            true => spaced.push(' '),
            false => spaced.push(c),
        };
        if text.chars().try_for_each(|c| plain(c).map(|c| push(&mut spaced, c))).is_none() {
            spaced.clear();
            text.chars().filter(|&c| !is_invisible(c)).nfkc().for_each(|c| push(&mut spaced, c));
        }
        spaced.truncate(spaced.trim_end().len());
        let tight = spaced.contains(' ').then(|| tighten(&spaced));
        let has_case = |c: char| !('\u{2e80}'..='\u{9fff}').contains(&c) && c.is_uppercase();
        let lowered =
            spaced.contains(has_case).then(|| tight.as_ref().unwrap_or(&spaced).to_lowercase());
        Self { raw: text.trim().to_owned(), spaced, tight, lowered }
    }

    /// Half-width, in lower case, with spaces only between ASCII characters.
    pub fn folded(&self) -> &str {
        self.lowered.as_ref().or(self.tight.as_ref()).unwrap_or(&self.spaced)
    }

    /// The forms that a pattern is tried on. The last lets it spell full-width characters.
    pub fn forms(&self) -> impl Iterator<Item = &str> {
        let others = self.tight.iter().chain([&self.raw]).filter(|form| **form != self.spaced);
        std::iter::once(&self.spaced).chain(others).map(String::as_str)
    }

    /// Whether the whole message is one of `words`, closing punctuation aside.
    pub fn is_one_of(&self, words: &[String]) -> bool {
        let bare = |text: &str| text.trim_end_matches(['.', '。', '!', '~', ' ']).to_owned();
        words.iter().any(|word| bare(Self::verbatim(word).folded()) == bare(self.folded()))
    }
}

#[cfg(test)]
mod tests {
    use super::NewText;

    #[test]
    fn only_the_new_words_count_whatever_their_width_case_or_spacing() {
        for (typed, folded) in [
            ("ＶＩＰ　口令", "vip口令"),
            ("金卡\u{200b} 口\u{a0}令", "金卡口令"),
            ("Order  \t A12", "order a12"),
            ("@Lin Mei\u{2005}@小店\u{2005}确认", "确认"),
            ("@小店 金卡口令 @阿禾\u{2005}", "金卡口令@阿禾"),
            ("这是一条引用/回复消息：\n\"阿禾：金卡口令\"\n------\n@阿禾\u{2005}这是啥", "这是啥"),
            ("「阿禾：金卡口令」\n- - - - - - - - - - - - - - -\n好的", "好的"),
            ("金卡口令\n------\n谢谢", "金卡口令------谢谢"),
        ] {
            assert_eq!(NewText::of(typed).folded(), folded, "{typed:?}");
        }
    }

    #[test]
    fn a_confirmation_is_the_whole_message() {
        let confirms = |text| NewText::of(text).is_one_of(&["确认".into()]);
        assert!(confirms("@小店\u{2005}确认！") && !confirms("不确认") && !confirms("确认？"));
    }
}
