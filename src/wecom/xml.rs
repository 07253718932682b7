//! Parses WeCom's XML into named values. Only the root's children and grandchildren are kept.

use std::borrow::Cow;

use quick_xml::Reader;
use quick_xml::events::Event;

/// WeCom's deepest documents have five levels.
const MAX_DEPTH: usize = 16;
/// More than the longest list of members needs. It keeps a body of empty elements from filling
/// memory.
const MAX_FIELDS: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
#[error("the XML is broken, or nested too deeply")]
pub struct BrokenXml;

struct Field<'a> {
    /// The parent's name, or empty for a child of the root.
    parent: &'a str,
    name: &'a str,
    text: Cow<'a, str>,
}

impl Field<'_> {
    /// `path` is `Name` or `Parent/Name`.
    fn is_at(&self, path: &str) -> bool {
        match path.strip_suffix(self.name) {
            Some("") => self.parent.is_empty(),
            Some(before) => before.strip_suffix('/') == Some(self.parent),
            None => false,
        }
    }
}

pub struct Fields<'a>(Vec<Field<'a>>);

impl<'a> Fields<'a> {
    pub fn parse(xml: &'a str) -> Result<Self, BrokenXml> {
        let xml = xml.trim_start_matches('\u{feff}');
        let mut reader = Reader::from_str(xml);
        reader.config_mut().allow_dangling_amp = true;
        let mut fields: Vec<Field> = Vec::with_capacity(12);
        let (mut depth, mut parent) = (0, 0);
        loop {
            let start = reader.buffer_position() as usize;
            let text = match reader.read_event().map_err(|_| BrokenXml)? {
                Event::Start(element) => {
                    depth += 1;
                    // The name is borrowed, because copying a long parent's name for each child
                    // could fill memory.
                    let tag = xml.get(start..).unwrap_or_default();
                    let name = tag.get(1..=element.name().into_inner().len()).ok_or(BrokenXml)?;
                    let parent = match depth {
                        _ if depth > MAX_DEPTH || fields.len() >= MAX_FIELDS => {
                            return Err(BrokenXml);
                        }
                        2 => {
                            parent = fields.len();
                            ""
                        }
                        3 => fields[parent].name,
                        _ => continue,
                    };
                    fields.push(Field { parent, name, text: Cow::Borrowed("") });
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
        self.0.iter().find(|field| field.is_at(path)).map(|field| &*field.text)
    }

    /// `None` where the element is absent or empty: both mean "not reported".
    pub fn get(&self, path: &str) -> Option<&str> {
        self.raw(path).map(str::trim).filter(|text| !text.is_empty())
    }

    pub fn number<T: std::str::FromStr>(&self, path: &str) -> Option<T> {
        self.get(path)?.parse().ok()
    }

    pub fn all(&self, path: &str) -> impl Iterator<Item = &str> {
        let found = self.0.iter().filter(move |field| field.is_at(path));
        found.map(|field| field.text.trim()).filter(|text| !text.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::Fields;

    #[test]
    fn a_name_is_found_only_at_its_own_level() {
        let xml = "\u{feff}<?xml version='1.0'?>\n<xml>\n <Ext><Name>inner</Name> &amp;<Id>1</Id></Ext>\
                   <!-- 注 --><UserName>other</UserName>\t<Name a='>'>outer</Name></xml>";
        let fields = Fields::parse(xml).unwrap();
        let found = ["Name", "Ext/Name", "Ext/Id", "Id"].map(|path| fields.get(path));
        assert_eq!(found, [Some("outer"), Some("inner"), Some("1"), None]);
    }
}
