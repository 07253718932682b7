//! Traditional characters are matched as their simplified forms.

use std::borrow::Cow;
use std::sync::LazyLock;

use foldhash::HashMap;
use hanconv::RawDictionary;

/// OpenCC's table of single characters. Its phrase tables are not needed, since keywords and
/// messages both pass through this one. Taking only this constant keeps them out of the executable.
const TABLE: &str = RawDictionary::TSCharacters.text();

static SIMPLIFIED: LazyLock<HashMap<char, char>> = LazyLock::new(|| {
    let pair = |line: &str| {
        let (traditional, simplified) = line.split_once('\t')?;
        Some((traditional.parse().ok()?, simplified.chars().next()?))
    };
    TABLE.lines().filter_map(pair).collect()
});

pub fn simplify(text: &str) -> Cow<'_, str> {
    let table = &*SIMPLIFIED;
    if !text.chars().any(|c| !c.is_ascii() && table.contains_key(&c)) {
        return text.into();
    }
    text.chars().map(|c| table.get(&c).copied().unwrap_or(c)).collect()
}
