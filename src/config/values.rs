//! Kinds of value that check themselves as they are read, so that an error carries its key.

use std::cell::RefCell;
use std::fmt;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;
use toml::Value;

use crate::model::time::Millis;

/// Many times the longest secret, and it still fits in a request's head.
const MAX_SECRET_KIB: u64 = 4;

thread_local! {
    /// serde passes no context down, and relative paths need the config file's folder.
    static FOLDER: RefCell<PathBuf> = RefCell::default();
}

pub fn in_folder<T>(folder: &Path, read: impl FnOnce() -> T) -> T {
    FOLDER.set(folder.to_owned());
    read()
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct FilePath(PathBuf);

impl TryFrom<String> for FilePath {
    type Error = &'static str;

    fn try_from(path: String) -> Result<Self, Self::Error> {
        match path.trim() {
            "" => Err("it is empty; give a path"),
            path if path.starts_with('~') => Err("`~` is not expanded; give the full path"),
            path => Ok(Self(FOLDER.with_borrow(|folder| folder.join(path)))),
        }
    }
}

impl Deref for FilePath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

/// Text that never shows in `Debug` or in an error.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }

    pub fn matches(&self, offered: &str) -> bool {
        self.0.as_bytes().ct_eq(offered.as_bytes()).into()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("<secret>")
    }
}

impl TryFrom<Value> for Secret {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let read = |path: &Path| match crate::disk::read_at_most(path, MAX_SECRET_KIB) {
            Ok(bytes) => Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
            Err(error) => Err(format!("cannot read {}: {error}", path.display())),
        };
        let variable = |name: &str| {
            std::env::var(name).map_err(|_| format!("set the environment variable {name}"))
        };
        let source = value.as_table().filter(|table| table.len() == 1).and_then(|table| {
            table.iter().next().and_then(|(kind, name)| Some((kind.as_str(), name.as_str()?)))
        });
        let text = match (value.as_str(), source) {
            (Some(text), _) => text.to_owned(),
            (_, Some(("file", path))) => read(&FilePath::try_from(path.to_owned())?)?,
            (_, Some(("env", name))) => variable(name)?,
            (_, Some(("credential", name))) => {
                read(&Path::new(&variable("CREDENTIALS_DIRECTORY")?).join(name))?
            }
            _ => {
                return Err("write it in quotes, or as { file = \"…\" }, { env = \"…\" } or \
                            { credential = \"…\" }"
                    .into());
            }
        };
        match text.trim() {
            "" => Err("it is empty; fill it in".into()),
            text if text.len() as u64 > MAX_SECRET_KIB << 10 => {
                Err(format!("it is over {MAX_SECRET_KIB} KiB; paste it again"))
            }
            text if !text.chars().all(|c| c.is_ascii_graphic() || c == ' ') => {
                Err("it holds a line break or a character outside ASCII; paste it again".into())
            }
            text => Ok(Self(text.to_owned())),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Positive(pub f64);

pub(super) fn number<const N: u32>() -> Positive {
    Positive(N.into())
}

impl Positive {
    /// This many of `unit`. It is capped at a century, so that adding times cannot overflow.
    pub fn times(self, unit: Millis) -> Millis {
        (self.0 * unit as f64).clamp(1.0, 3.2e12) as Millis
    }
}

impl TryFrom<Value> for Positive {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let number = value.as_float().or(value.as_integer().map(|number| number as f64));
        (number.filter(|number| number.is_finite() && *number > 0.0).map(Self))
            .ok_or("give a number above 0, without quotes")
    }
}

/// `Debug` shows no more than the host: gateways put their secrets in URLs.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct HttpUrl(pub url::Url);

impl HttpUrl {
    /// Without a final slash, ready for a path.
    pub fn base(&self) -> &str {
        self.0.as_str().trim_end_matches('/')
    }
}

impl fmt::Debug for HttpUrl {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0.host_str().unwrap_or_default())
    }
}

impl TryFrom<String> for HttpUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        (url::Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https")))
            .map(Self)
            .ok_or("give a whole address that starts with http:// or https://")
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Zone(pub TimeZone);

impl Default for Zone {
    fn default() -> Self {
        // Asia/Shanghai, which has had no daylight saving since 1991.
        Self(TimeZone::fixed(jiff::tz::offset(8)))
    }
}

impl TryFrom<String> for Zone {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        TimeZone::get(name.trim()).map(Self).map_err(|_| "name a zone such as \"Asia/Shanghai\"")
    }
}

/// A point in time, in the config's zone unless it carries an offset.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "String")]
pub enum Moment {
    Exact(jiff::Timestamp),
    Local(jiff::civil::DateTime),
    Day(jiff::civil::Date),
}

impl Moment {
    pub fn as_start(self, zone: &Zone) -> Millis {
        let local = match self {
            Self::Exact(moment) => return moment.as_millisecond(),
            Self::Local(local) => local,
            Self::Day(day) => day.into(),
        };
        zone.0.to_timestamp(local).map_or(Millis::MAX, |moment| moment.as_millisecond())
    }

    /// A bare date includes that whole day.
    pub fn as_end(self, zone: &Zone) -> Millis {
        match self {
            Self::Day(day) => Self::Day(day.tomorrow().unwrap_or(day)).as_start(zone),
            _ => self.as_start(zone),
        }
    }
}

impl TryFrom<Value> for Moment {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let text = match value {
            Value::String(text) => text.trim().to_owned(),
            Value::Datetime(moment) => moment.to_string(),
            _ => String::new(),
        };
        let parsed = if text.contains(':') {
            text.parse().map(Self::Exact).or_else(|_| text.parse().map(Self::Local))
        } else {
            text.parse().map(Self::Day)
        };
        parsed.map_err(|_| "write a date such as 2027-11-11, or 2027-11-11 20:00:00")
    }
}

impl From<Moment> for String {
    fn from(moment: Moment) -> Self {
        match moment {
            Moment::Exact(exact) => exact.to_string(),
            Moment::Local(local) => local.to_string(),
            Moment::Day(day) => day.to_string(),
        }
    }
}

/// Whether `wall` lies in a span, either end of which may be open.
pub fn is_within(starts: Option<Moment>, ends: Option<Moment>, wall: Millis, zone: &Zone) -> bool {
    starts.is_none_or(|starts| wall >= starts.as_start(zone))
        && ends.is_none_or(|ends| wall < ends.as_end(zone))
}
