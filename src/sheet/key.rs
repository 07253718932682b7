//! The kinds of key by which a row names its customer, and the titles of their columns.

use crate::model::text::half_width;
/// Strongest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Key {
    ExternalUserid,
    Unionid,
    Phone,
}

const TITLES: [(Key, &[&str]); 3] = [
    (Key::ExternalUserid, &["externaluserid", "外部联系人id", "外部联系人userid"]),
    (Key::Unionid, &["unionid", "微信unionid"]),
    (
        Key::Phone,
        &[
            "phone",
            "phonenumber",
            "phoneno",
            "mobile",
            "mobilephone",
            "mobilenumber",
            "mobileno",
            "cellphone",
            "tel",
            "telephone",
            "手机",
            "手机号",
            "手机号码",
            "电话",
            "电话号码",
            "联系电话",
            "移动电话",
        ],
    ),
];

impl Key {
    /// For a title that is nothing but a key's name.
    pub fn named(title: &str) -> Option<Self> {
        let letters = letters(title);
        TITLES.iter().find(|(_, names)| names.contains(&&*letters)).map(|(key, _)| *key)
    }

    /// For a title such as `买家手机号` or `Customer phone (required)`.
    pub fn ending(title: &str) -> Option<Self> {
        let letters = letters(title);
        let without_note = letters.split('(').next().unwrap_or_default();
        // `tel` also ends `hotel`.
        let ends_it = |name: &&str| *name != "tel" && without_note.ends_with(name);
        TITLES.iter().find(|(_, names)| names.iter().any(ends_it)).map(|(key, _)| *key)
    }
}

fn letters(title: &str) -> String {
    let kept = title.chars().map(half_width).filter(|c| !" _-.*:".contains(*c));
    kept.collect::<String>().to_lowercase()
}

/// False for what a total, a footer or a repeated header has in a column of ids.
pub fn could_be_id(text: &str) -> bool {
    const FOOTER_WORDS: [&str; 8] =
        ["total", "totals", "subtotal", "sum", "count", "average", "end", "eof"];
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
        && text.bytes().any(|byte| byte.is_ascii_alphabetic())
        && !FOOTER_WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
        && Key::named(text).is_none()
}
