//! Normalises a message's own words, without quotes and mentions, into the forms that rules match.

mod emoji;
mod quotes;
mod simplified;

use std::borrow::Cow;

use unicode_normalization::char::canonical_combining_class;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfkc_quick};

/// Each opens a conversation and asks nothing.
const GREETINGS: [&str; 16] = [
    "你好",
    "您好",
    "你好呀",
    "你好啊",
    "在吗",
    "在么",
    "在不在",
    "有人吗",
    "有人在吗",
    "哈喽",
    "嗨",
    "早上好",
    "下午好",
    "晚上好",
    "hi",
    "hello",
];
/// Each closes a conversation and needs no answer.
const THANKS: [&str; 12] = [
    "谢谢",
    "谢谢你",
    "谢谢您",
    "多谢",
    "感谢",
    "好的",
    "好",
    "收到",
    "知道了",
    "再见",
    "ok",
    "thanks",
];

#[derive(Debug, Clone, Default)]
pub struct NewText {
    /// Without quote and mentions, otherwise as typed.
    pub raw: String,
    /// What the message quotes.
    pub quote: Option<String>,
    /// Half-width and simplified, with single spaces and a symbol for each emoji code. Its case is kept.
    pub spaced: String,
    /// As `spaced`, with its traditional characters. `None` if it has none.
    traditional: Option<String>,
    /// As `raw`, with a symbol for each emoji code. `None` if it has none.
    raw_with_symbols: Option<String>,
    /// As `spaced`, with spaces only between ASCII characters. `None` if it has no space.
    tight: Option<String>,
    /// As `tight`, in lower case. `None` if it has no capital.
    lowered: Option<String>,
}

fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}' | '\u{fe0e}' | '\u{fe0f}' | '\u{feff}' | '\u{fffd}')
        || (c.is_control() && !c.is_whitespace())
}

/// The character's NFKC form, if that does not depend on its neighbours.
fn normalize_alone(c: char) -> Option<char> {
    match c {
        ' '..='~' | '。' | '、' | '\u{4e00}'..='\u{9fff}' => Some(c),
        '！'..='～' => char::from_u32(c as u32 - 0xfee0),
        _ => {
            let is_normal = is_nfkc_quick([c].into_iter()) == IsNormalized::Yes
                && canonical_combining_class(c) == 0;
            (is_normal && !is_invisible(c)).then_some(c)
        }
    }
}

/// NFKC, without invisible characters, and with single spaces.
fn normalize(text: &str) -> String {
    let mut normal = String::with_capacity(text.len());
    let push = |normal: &mut String, c: char| {
        if !c.is_whitespace() {
            normal.push(c);
        } else if !normal.is_empty() && !normal.ends_with(' ') {
            normal.push(' ');
        }
    };
    // Nearly every message can be done character by character, which is several times faster.
    let mut needs_full_nfkc = false;
    for c in text.chars() {
        let Some(c) = normalize_alone(c) else {
            needs_full_nfkc = true;
            break;
        };
        push(&mut normal, c);
    }
    if needs_full_nfkc {
        normal.clear();
        for c in text.chars().filter(|&c| !is_invisible(c)).nfkc() {
            push(&mut normal, c);
        }
    }
    normal.truncate(normal.trim_end().len());
    normal
}

/// Removes the spaces, except between ASCII characters.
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

/// `None` if the conversion changed nothing.
fn changed(converted: Cow<str>) -> Option<String> {
    match converted {
        Cow::Owned(text) => Some(text),
        Cow::Borrowed(_) => None,
    }
}

/// Trims the punctuation and emoji that do not change the meaning of a short answer.
fn bare(folded: &str) -> &str {
    folded.trim_matches(|c| {
        matches!(c, '.' | '。' | '!' | '~' | ',' | ' ') || emoji::is_decoration(c)
    })
}

impl NewText {
    /// `bot_name` lets a typed mention of a name with a space in it be dropped.
    pub fn of(message: &str, bot_name: Option<&str>) -> Self {
        let (quote, rest) = quotes::split_quote(message);
        Self {
            quote: quote.map(Into::into),
            ..Self::verbatim(&quotes::without_mentions(rest, bot_name))
        }
    }

    /// For keywords from the config, in which `@` is just a character.
    pub fn verbatim(text: &str) -> Self {
        let raw = text.trim();
        let raw_with_symbols = changed(emoji::to_symbols(raw));
        let normal = normalize(raw_with_symbols.as_deref().unwrap_or(raw));
        let (spaced, traditional) = match changed(simplified::simplify(&normal)) {
            Some(simplified) => (simplified, Some(normal)),
            None => (normal, None),
        };
        let tight = spaced.contains(' ').then(|| tighten(&spaced));
        let has_case = |c: char| !('\u{2e80}'..='\u{9fff}').contains(&c) && c.is_uppercase();
        let lowered =
            spaced.contains(has_case).then(|| tight.as_ref().unwrap_or(&spaced).to_lowercase());
        let raw = raw.to_owned();
        Self { raw, quote: None, spaced, traditional, raw_with_symbols, tight, lowered }
    }

    /// Half-width, simplified and in lower case, with spaces only between ASCII characters.
    pub fn folded(&self) -> &str {
        self.lowered.as_ref().or(self.tight.as_ref()).unwrap_or(&self.spaced)
    }

    /// The forms that a pattern is tried on. The last is as typed, for patterns that contain
    /// full-width characters.
    pub fn forms(&self) -> impl Iterator<Item = &str> {
        let raw = self.raw_with_symbols.as_ref().unwrap_or(&self.raw);
        let others = self.tight.iter().chain([raw]).filter(|form| **form != self.spaced);
        self.traditional.iter().chain([&self.spaced]).chain(others).map(String::as_str)
    }

    /// A part of one of the forms as a slot's value: half-width, but otherwise as typed.
    pub fn slot_value(part: &str) -> String {
        emoji::to_codes(&normalize(part))
    }

    /// Whether the whole message is one of `words`, apart from punctuation, emoji and a mention.
    pub fn is_one_of(&self, words: &[String]) -> bool {
        let said = bare(self.without_final_mention());
        words.iter().map(|word| Self::verbatim(word)).any(|word| match bare(word.folded()) {
            // The word is itself an emoji.
            "" => self.folded() == word.folded(),
            word => word == bare(self.folded()) || word == said,
        })
    }

    /// The folded text. A mention that ends a message may have lost the space that marks its end.
    fn without_final_mention(&self) -> &str {
        let ends_in_mention =
            self.spaced.split_once('@').is_some_and(|(_, rest)| quotes::is_name(bare(rest)));
        match self.folded().split_once('@') {
            Some((before, _)) if ends_in_mention => before,
            _ => self.folded(),
        }
    }

    pub fn is_greeting(&self) -> bool {
        let parts = self.folded().split(['?', ',', '!', '。', '~']).map(bare);
        let parts: Vec<&str> = parts.filter(|part| !part.is_empty()).collect();
        !parts.is_empty() && parts.iter().all(|part| GREETINGS.contains(part))
    }

    /// Thanks, or nothing but emoji.
    pub fn needs_no_answer(&self) -> bool {
        let mut parts = self.folded().split([',', '!', '。', '~']).map(bare);
        !self.spaced.is_empty() && parts.all(|part| part.is_empty() || THANKS.contains(&part))
    }
}

#[cfg(test)]
mod tests {
    use super::NewText;

    #[test]
    fn only_the_new_words_count_whatever_their_width_case_script_or_spacing() {
        for (typed, folded) in [
            ("ＶＩＰ　口令", "vip口令"),
            ("金卡\u{200b} 口\u{a0}令", "金卡口令"),
            ("Order  \t A12", "order a12"),
            ("轉人工", "转人工"),
            ("@Lin Mei\u{2005}@小店\u{2005}确认", "确认"),
            ("@小店 金卡口令 @阿禾\u{2005}", "金卡口令"),
            ("问问@金卡 小助手\u{2005}吧", "问问吧"),
            ("@Shop Helper 确认", "确认"),
            ("发到 a@shop.example", "发到a@shop.example"),
            ("[VIP]口令", "[vip]口令"),
            ("这是一条引用/回复消息：\n\"阿禾：金卡口令\"\n------\n@阿禾\u{2005}这是啥", "这是啥"),
            ("「阿禾：金卡口令」\n- - - - - - - - - - - - - - -\n好的", "好的"),
            ("金卡口令\n------\n谢谢", "金卡口令------谢谢"),
        ] {
            assert_eq!(NewText::of(typed, Some("Shop Helper")).folded(), folded, "{typed:?}");
        }
    }

    #[test]
    fn a_quote_is_kept_without_its_author_and_marks() {
        for typed in [
            "「阿禾：订单：A1024」\n- - - - - - - - - - - - - - -\n查这单",
            "这是一条引用/回复消息：\n“阿禾：\n订单：A1024”\n------\n查这单",
        ] {
            let text = NewText::of(typed, None);
            assert_eq!((text.quote.as_deref(), &*text.raw), (Some("订单：A1024"), "查这单"));
        }
    }

    #[test]
    fn a_confirmation_is_the_whole_message() {
        let confirms = |text| NewText::of(text, None).is_one_of(&["确认".into()]);
        for yes in
            ["@小店\u{2005}确认！", "确认[微笑]", "确认👌🏻", "確認", "确认 @小店", "确认@小店"]
        {
            assert!(confirms(yes), "{yes}");
        }
        for no in ["不确认", "确认？", "确认❓", "确认[疑问]", "确认[订单]", "👌"]
        {
            assert!(!confirms(no), "{no}");
        }
    }
}
