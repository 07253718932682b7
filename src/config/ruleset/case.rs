//! A case: conditions, and a list of actions. It is written as one flat table of keys.

use serde::{Deserialize, Serialize};

use super::action::{Action, Call, Private, Reply, Tags};
use crate::config::values::HttpUrl;
use crate::model::condition::{AttributeTests, Condition};
use crate::model::join::Relation;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(from = "Keys", into = "Keys")]
pub struct Case {
    pub condition: Condition,
    /// The case holds only if the sender can have a code of this offer.
    pub offer: Option<String>,
    /// In the order in which they are done.
    pub actions: Vec<Action>,
    /// A key that makes no sense beside the others, and the remedy. Validation reports it.
    pub faulty_key: Option<(&'static str, &'static str)>,
}

impl Case {
    pub fn tags(&self) -> Option<&Tags> {
        self.actions.iter().find_map(|action| match action {
            Action::Tags(tags) => Some(tags),
            _ => None,
        })
    }

    /// Every tag that it tests, adds or removes.
    pub fn tag_names(&self) -> impl Iterator<Item = &String> {
        let changed = self.tags().into_iter().flat_map(|tags| tags.add.iter().chain(&tags.remove));
        self.condition.tags.iter().chain(changed)
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename = "Case", deny_unknown_fields, default)]
struct Keys {
    relation: Option<Relation>,
    tags: Option<Vec<String>>,
    vip: Option<u32>,
    #[serde(skip_serializing_if = "AttributeTests::is_empty")]
    attributes: AttributeTests,
    reply: Option<String>,
    private: Option<String>,
    private_via: Option<String>,
    #[serde(skip_serializing_if = "is_false")]
    markdown: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    menu: Vec<String>,
    offer: Option<String>,
    dialogue: Option<String>,
    call: Option<HttpUrl>,
    done: Option<String>,
    failed: Option<String>,
    unknown: Option<String>,
    #[serde(skip_serializing_if = "is_false")]
    privately: bool,
    #[serde(skip_serializing_if = "is_false")]
    public_call: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    add_tags: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    remove_tags: Vec<String>,
    #[serde(skip_serializing_if = "is_false")]
    handover: bool,
}

fn is_false(flag: &bool) -> bool {
    !flag
}

impl Keys {
    fn faulty_key(&self) -> Option<(&'static str, &'static str)> {
        let has_no_tag = |tags: &Vec<String>| tags.is_empty() || tags.contains(&String::new());
        // An empty list would otherwise read as "no condition" and privilege everyone.
        if self.tags.as_ref().is_some_and(has_no_tag) {
            Some(("tags", "list at least one tag, or remove the key"))
        } else if self.dialogue.is_some() && self.call.is_some() {
            Some(("call", "move it into the dialogue"))
        } else if self.call.is_none() && (self.done.is_some() || self.failed.is_some()) {
            let key = if self.done.is_some() { "done" } else { "failed" };
            Some((key, "`done` and `failed` follow a `call`; add one, or use `reply`"))
        } else if self.reply.is_none() && !self.menu.is_empty() {
            Some(("menu", "add a `reply` to head it"))
        } else {
            None
        }
    }
}

impl From<Keys> for Case {
    fn from(keys: Keys) -> Self {
        let (faulty_key, markdown) = (keys.faulty_key(), keys.markdown);
        let mut actions = Vec::new();
        if let Some(text) = keys.reply {
            actions.push(Action::Reply(Reply { text, markdown, menu: keys.menu }));
        }
        if let Some(text) = keys.private {
            actions.push(Action::Private(Private { text, markdown, via: keys.private_via }));
        }
        if !keys.add_tags.is_empty() || !keys.remove_tags.is_empty() {
            actions.push(Action::Tags(Tags { add: keys.add_tags, remove: keys.remove_tags }));
        }
        if let Some(name) = keys.dialogue {
            actions.push(Action::Dialogue(name));
        }
        if let Some(url) = keys.call {
            let Keys { done, failed, unknown, privately, public_call, .. } = keys;
            actions.push(Action::Call(Call { url, done, failed, unknown, privately, public_call }));
        }
        if keys.handover {
            actions.push(Action::Handover);
        }
        let condition = Condition {
            relation: keys.relation,
            tags: keys.tags.unwrap_or_default(),
            vip: keys.vip,
            attributes: keys.attributes,
        };
        Self { condition, offer: keys.offer, actions, faulty_key }
    }
}

impl From<Case> for Keys {
    fn from(case: Case) -> Self {
        let Condition { relation, tags, vip, attributes } = case.condition;
        let tags = (!tags.is_empty()).then_some(tags);
        let mut keys =
            Self { relation, tags, vip, attributes, offer: case.offer, ..Self::default() };
        for action in case.actions {
            keys = match action {
                Action::Reply(Reply { text, markdown, menu }) => {
                    Self { reply: Some(text), markdown, menu, ..keys }
                }
                Action::Private(Private { text, markdown, via }) => {
                    Self { private: Some(text), markdown, private_via: via, ..keys }
                }
                Action::Tags(Tags { add, remove }) => {
                    Self { add_tags: add, remove_tags: remove, ..keys }
                }
                Action::Dialogue(name) => Self { dialogue: Some(name), ..keys },
                Action::Call(Call { url, done, failed, unknown, privately, public_call }) => {
                    Self { call: Some(url), done, failed, unknown, privately, public_call, ..keys }
                }
                Action::Handover => Self { handover: true, ..keys },
            };
        }
        keys
    }
}
