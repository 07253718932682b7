//! One API call as a handler sees it: strictly typed parameters, cursors, and refusals.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bytes::Bytes;
use serde_json::Value;

use super::corp::Id;

pub type CallResult<T = Value> = Result<T, Refusal>;

/// An `errcode` and its `errmsg`.
pub struct Refusal {
    pub code: i64,
    pub message: String,
    /// No correct client gets this, so it is recorded as a violation.
    pub is_misuse: bool,
}

/// A refusal that a correct client can also get, such as for an expired token.
pub fn refusal(code: i64, message: impl Into<String>) -> Refusal {
    Refusal { code, message: message.into(), is_misuse: false }
}

/// A refusal that shows a bug in the client.
pub fn misuse(code: i64, message: impl Into<String>) -> Refusal {
    Refusal { is_misuse: true, ..refusal(code, message) }
}

pub fn bad_parameter(name: &str) -> Refusal {
    misuse(40058, format!("missing or invalid parameter `{name}`"))
}

/// Which of the company's two secrets a token came from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Secret {
    App,
    Directory,
}

#[derive(Default)]
pub struct Call {
    pub is_post: bool,
    pub query: HashMap<String, String>,
    pub raw: Bytes,
    /// The file in a multipart body's `media` field.
    pub upload: Option<Bytes>,
    /// `raw`, parsed once the call is admitted.
    pub body: Value,
    /// The secret behind its token, once it is admitted.
    pub secret: Option<Secret>,
}

impl Call {
    pub fn parse_body(&mut self) -> CallResult<()> {
        if escapes_non_ascii(&self.raw) {
            return Err(misuse(40033, "send raw UTF-8, not \\u escapes"));
        }
        let body = serde_json::from_slice(&self.raw).ok().filter(Value::is_object);
        self.body = body.ok_or_else(|| misuse(40035, "Warning: wrong json format."))?;
        Ok(())
    }

    pub fn param<T: FromStr>(&self, name: &str) -> CallResult<T> {
        self.optional_param(name)?.ok_or_else(|| bad_parameter(name))
    }

    pub fn optional_param<T: FromStr>(&self, name: &str) -> CallResult<Option<T>> {
        let given = self.query.get(name).filter(|value| !value.is_empty());
        given.map(|value| value.parse().map_err(|_| bad_parameter(name))).transpose()
    }
}

/// Whether the JSON writes a character outside ASCII as a `\u` escape, which WeCom refuses.
fn escapes_non_ascii(json: &[u8]) -> bool {
    let mut rest = json;
    while let Some(at) = rest.iter().position(|&byte| byte == b'\\') {
        match &rest[at + 1..] {
            [b'u', b'0', b'0', b'0'..=b'7', ..] => {}
            [b'u', ..] => return true,
            _ => {}
        }
        rest = rest.get(at + 2..).unwrap_or_default();
    }
    false
}

/// Reads the fields of a JSON object. A field of the wrong type is always refused.
pub trait Fields {
    /// A string that must be there and not be empty.
    fn text(&self, name: &str) -> CallResult<&str>;
    /// `None` if absent or empty.
    fn optional_text(&self, name: &str) -> CallResult<Option<&str>>;
    fn number(&self, name: &str) -> CallResult<Option<usize>>;
    /// Empty if absent.
    fn list(&self, name: &str, most: usize) -> CallResult<&[Value]>;
    fn texts(&self, name: &str, most: usize) -> CallResult<Vec<&str>>;
}

impl Fields for Value {
    fn text(&self, name: &str) -> CallResult<&str> {
        self.optional_text(name)?.ok_or_else(|| bad_parameter(name))
    }

    fn optional_text(&self, name: &str) -> CallResult<Option<&str>> {
        Ok(typed(self, name, Value::as_str)?.filter(|text| !text.is_empty()))
    }

    fn number(&self, name: &str) -> CallResult<Option<usize>> {
        typed(self, name, |value| value.as_u64()?.try_into().ok())
    }

    fn list(&self, name: &str, most: usize) -> CallResult<&[Value]> {
        let list = typed(self, name, Value::as_array)?.map_or(&[][..], Vec::as_slice);
        if list.len() > most {
            return Err(misuse(40032, format!("`{name}` holds more than {most}")));
        }
        Ok(list)
    }

    fn texts(&self, name: &str, most: usize) -> CallResult<Vec<&str>> {
        self.list(name, most)?
            .iter()
            .map(|item| item.as_str().ok_or_else(|| bad_parameter(name)))
            .collect()
    }
}

fn typed<'a, T>(
    object: &'a Value,
    name: &str,
    read: impl Fn(&'a Value) -> Option<T>,
) -> CallResult<Option<T>> {
    let given = object.get(name).filter(|value| !value.is_null());
    given.map(|value| read(value).ok_or_else(|| bad_parameter(name))).transpose()
}

/// Encodes the key of a listing's next row as an opaque cursor.
pub fn write_cursor(first: impl std::fmt::Display, second: &str) -> String {
    URL_SAFE_NO_PAD.encode(format!("{first}\n{second}"))
}

/// Decodes a cursor. With no cursor it returns the smallest key, which starts the listing.
pub fn read_cursor(cursor: Option<&str>) -> CallResult<(Id, Id)> {
    let Some(cursor) = cursor else { return Ok(Default::default()) };
    let text = URL_SAFE_NO_PAD.decode(cursor).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let key = text.as_deref().and_then(|text| text.split_once('\n'));
    key.map(|(first, second)| (first.into(), second.into())).ok_or_else(bad_cursor)
}

pub fn bad_cursor() -> Refusal {
    refusal(50100, "invalid cursor")
}

/// One page of rows keyed by pairs, and the cursor of the next page, which is empty at the end.
pub fn page<'a, A: std::fmt::Display + 'a, V>(
    mut rows: impl Iterator<Item = Row<'a, A, V>>,
    size: usize,
) -> (Vec<Row<'a, A, V>>, String) {
    let page = rows.by_ref().take(size).collect();
    (page, rows.next().map(|(key, _)| write_cursor(&key.0, &key.1)).unwrap_or_default())
}

type Row<'a, A, V> = (&'a (A, Id), V);

/// The rows of the given employees, starting at the key `from`. It does not scan other employees' rows.
pub fn rows_of<'a, V>(
    rows: &'a BTreeMap<(Id, Id), V>,
    staff: BTreeSet<Id>,
    from: (Id, Id),
) -> impl Iterator<Item = Row<'a, Id, &'a V>> {
    staff.into_iter().flat_map(move |key| {
        let start = from.clone().max((key.clone(), Id::default()));
        rows.range(start..).take_while(move |(pair, _)| pair.0 == key)
    })
}
