//! WeCom's shallow XML as named values.

use std::borrow::Cow;

use compact_str::CompactString;
use quick_xml::Reader;
use quick_xml::events::Event;

/// WeCom's deepest documents have five levels.
const MAX_DEPTH: usize = 16;
/// Above the longest member list; keeps a body of empty elements from filling memory.
const MAX_FIELDS: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
#[error("the XML is broken, or nested too deeply")]
pub struct BrokenXml;

struct Field<'a> {
    /// `Name` for a child of the root, `Parent/Name` for a grandchild. Deeper ones are left out.
    path: CompactString,
    text: Cow<'a, str>,
}

pub struct Fields<'a>(Vec<Field<'a>>);

impl<'a> Fields<'a> {
    pub fn parse(xml: &'a str) -> Result<Self, BrokenXml> {
        let mut reader = Reader::from_str(xml);
        reader.config_mut().allow_dangling_amp = true;
        let mut fields: Vec<Field> = Vec::with_capacity(12);
        let (mut depth, mut parent) = (0, 0);
        loop {
            let text = match reader.read_event().map_err(|_| BrokenXml)? {
                Event::Start(element) => {
                    depth += 1;
                    let name = element.name().into_inner();
                    let path = match depth {
                        _ if depth > MAX_DEPTH || fields.len() >= MAX_FIELDS => {
                            return Err(BrokenXml);
                        }
                        2 => {
                            parent = fields.len();
                            name.into()
                        }
                        3 => compact_str::format_compact!("{}/{name}", fields[parent].path),
                        _ => continue,
                    };
                    fields.push(Field { path, text: Cow::Borrowed("") });
                    continue;
                }
                Event::End(_) if depth == 1 => return Ok(Self(fields)),
                Event::End(_) => {
                    depth -= 1;
                    continue;
                }
                Event::Eof => return Err(BrokenXml),
                Event::Text(text) => text.into_inner(),
                Event::CData(text) => text.into_inner(),
                Event::GeneralRef(name) => {
                    let reference = format!("&{};", &*name);
                    Cow::Owned(
                        quick_xml::escape::unescape(&reference)
                            .map_or(reference.clone(), Cow::into_owned),
                    )
                }
                _ => continue,
            };
            let field = match depth {
                2 => &mut fields[parent],
                3 => fields.last_mut().ok_or(BrokenXml)?,
                _ => continue,
            };
            field.text += text;
        }
    }

    /// The first value at `path`, untrimmed.
    pub fn raw(&self, path: &str) -> Option<&str> {
        self.0.iter().find(|field| field.path == path).map(|field| &*field.text)
    }

    /// `None` where the element is absent or empty: both mean "not reported".
    pub fn get(&self, path: &str) -> Option<&str> {
        self.raw(path).map(str::trim).filter(|text| !text.is_empty())
    }

    pub fn number<T: std::str::FromStr>(&self, path: &str) -> Option<T> {
        self.get(path)?.parse().ok()
    }

    pub fn all(&self, path: &str) -> impl Iterator<Item = &str> {
        let found = self.0.iter().filter(move |field| field.path == path);
        found.map(|field| field.text.trim()).filter(|text| !text.is_empty())
    }
}
