//! The kinds of key by which a row names its customer, and the titles of their columns.

use crate::model::text::half_width;
/// In order of preference: a row that has several keys is identified by the first.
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
    /// The key whose name is this whole title.
    pub fn from_title(title: &str) -> Option<Self> {
        let simplified = simplify(title);
        TITLES.iter().find(|(_, names)| names.contains(&&*simplified)).map(|(key, _)| *key)
    }

    /// The key whose name ends this title, as in `买家手机号` or `Customer phone (required)`.
    pub fn from_title_ending(title: &str) -> Option<Self> {
        let simplified = simplify(title);
        let without_note = simplified.split('(').next().unwrap_or_default();
        // `tel` is left out, because a title such as `hotel` would match it.
        let ends_it = |name: &&str| *name != "tel" && without_note.ends_with(name);
        TITLES.iter().find(|(_, names)| names.iter().any(ends_it)).map(|(key, _)| *key)
    }
}

/// The title in lower case, without spaces and separators.
fn simplify(title: &str) -> String {
    let kept = title.chars().map(half_width).filter(|c| !" _-.*:".contains(*c));
    kept.collect::<String>().to_lowercase()
}

/// Whether the text can be an `external_userid` or a `unionid`. This rules out what a totals row,
/// a footer or a repeated header puts in that column.
pub fn could_be_id(text: &str) -> bool {
    const FOOTER_WORDS: [&str; 8] =
        ["total", "totals", "subtotal", "sum", "count", "average", "end", "eof"];
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
        && text.bytes().any(|byte| byte.is_ascii_alphabetic())
        && !FOOTER_WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
        && Key::from_title(text).is_none()
}
