//! One type for each kind of id. All are text: `000731` is not a number.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use compact_str::CompactString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The longest id that another program may give us. WeCom's own have at most 64.
pub const MAX_ID_BYTES: usize = 256;

macro_rules! text_id {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        pub struct $name(#[schemars(with = "String")] CompactString);

        impl From<&str> for $name {
            fn from(id: &str) -> Self {
                Self(id.into())
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

text_id! {
    /// An employee's `userid`. It keeps its spelling and compares without regard to case.
    StaffId
}
text_id! {
    /// A customer's `external_userid`.
    #[derive(PartialEq, Eq, Hash, PartialOrd, Ord)]
    CustomerId
}
text_id! {
    /// A group's `chat_id`.
    #[derive(PartialEq, Eq, Hash, PartialOrd, Ord)]
    ChatId
}
text_id! {
    /// A corp customer tag, or a group of them.
    #[derive(PartialEq, Eq, Hash, PartialOrd, Ord)]
    TagId
}

impl StaffId {
    /// The one spelling that all spellings of this id share.
    pub fn folded(&self) -> CompactString {
        self.0.to_ascii_lowercase()
    }
}

impl PartialEq for StaffId {
    fn eq(&self, other: &Self) -> bool {
        self.eq_ignore_ascii_case(other)
    }
}

impl Eq for StaffId {}

impl Hash for StaffId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.folded().hash(state);
    }
}

/// A send's row number. Receivers see it as `ob-417` and use it to drop repeats.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, JsonSchema)]
#[schemars(with = "String")]
pub struct SendId(pub i64);

impl SendId {
    /// Also reads the id of a later part or of a resend, such as `ob-417-2` or `ob-417-r1`.
    pub fn parse(text: &str) -> Option<Self> {
        text.strip_prefix("ob-")?.split('-').next()?.parse().ok().map(Self)
    }
}

impl fmt::Display for SendId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "ob-{}", self.0)
    }
}

impl Serialize for SendId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A hash of several ids that is the same in every release, so it may be stored.
pub fn fingerprint(parts: &[&str]) -> u64 {
    parts.iter().fold(0, |seed, part| xxhash_rust::xxh3::xxh3_64_with_seed(part.as_bytes(), seed))
}

/// Unguessable letters and digits, without the ones that people confuse. Five bits a character.
pub fn random_token(length: usize) -> anyhow::Result<String> {
    const ALPHABET: &[u8; 32] = b"ABCDEFGHJKLMNPQRSTUVWXYZ23456789";
    let mut bytes = vec![0; length];
    getrandom::fill(&mut bytes).map_err(|error| anyhow::anyhow!("no random source: {error}"))?;
    Ok(bytes.iter().map(|byte| char::from(ALPHABET[usize::from(byte % 32)])).collect())
}
