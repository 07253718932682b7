//! A callback's plaintext, and a small writer for WeCom's XML.

use std::fmt::Display;

use super::state::State;

/// Which of the appliance's URLs a callback goes to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Receiver {
    App,
    Directory,
    SmartBot,
    /// The appliance's `bridge.main`.
    Bridge,
}

/// One callback, not yet sent.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Event {
    pub receiver: Receiver,
    /// XML; JSON for the smart bot and the bridge.
    pub plaintext: String,
}

/// The inside of an `<xml>` element.
#[derive(Default)]
pub(super) struct Xml(String);

impl Xml {
    /// Adds an element whose value is wrapped in CDATA.
    pub fn text(self, name: &str, value: &str) -> Self {
        self.bare(name, format_args!("<![CDATA[{}]]>", value.replace("]]>", "]]]]><![CDATA[>")))
    }

    /// Leaves the element out if the value is empty.
    pub fn optional(self, name: &str, value: &str) -> Self {
        if value.is_empty() { self } else { self.text(name, value) }
    }

    /// Adds an element whose value is written as it is, such as a number.
    pub fn bare(mut self, name: &str, value: impl Display) -> Self {
        self.0 += &format!("<{name}>{value}</{name}>");
        self
    }

    /// Adds a list of `<Item>` elements.
    pub fn items(self, name: &str, items: &[String]) -> Self {
        self.bare(name, items.iter().fold(Self::default(), |list, item| list.text("Item", item)).0)
    }

    /// Adds a list as one text, separated by commas.
    pub fn commas(self, name: &str, items: impl IntoIterator<Item = impl ToString>) -> Self {
        let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
        self.text(name, &items.join(","))
    }

    pub fn finish(self) -> String {
        format!("<xml>{}</xml>", self.0)
    }

    pub fn to(self, receiver: Receiver) -> Event {
        Event { receiver, plaintext: self.finish() }
    }
}

impl State {
    pub(super) fn xml(&self, from: &str, kind: &str) -> Xml {
        Xml::default()
            .text("ToUserName", &self.credentials.corp_id)
            .optional("FromUserName", from)
            .bare("CreateTime", self.unix_seconds)
            .text("MsgType", kind)
    }

    pub(super) fn change_xml(&self, event: &str, change: &str) -> Xml {
        self.xml("sys", "event").text("Event", event).text("ChangeType", change)
    }
}
