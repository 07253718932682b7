//! Whether a case applies to a speaker. Deciding, sending and explaining all use this code.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::join::{HeldTag, Join, Relation};
use super::json::scalar_text;
use super::records::Attributes;

/// Ordered so that "all of" is the minimum and "any of" the maximum.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    No,
    /// A pending change could make it either.
    Unsure,
    Yes,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = "a value, a list of values, or bounds such as { min = 100, max = 500 }")]
pub enum AttributeTest {
    OneOf(Vec<Value>),
    Text(String),
    Number(serde_json::Number),
    Flag(bool),
    /// Both ends count.
    Between {
        min: Option<f64>,
        max: Option<f64>,
    },
}

impl AttributeTest {
    fn accepts(&self, value: &Value) -> bool {
        let text = scalar_text(value).unwrap_or_default();
        let equals = |wanted: &Value| match (wanted.as_f64(), value.as_f64()) {
            (Some(wanted), Some(number)) => wanted == number,
            _ => scalar_text(wanted).is_some_and(|wanted| wanted.eq_ignore_ascii_case(&text)),
        };
        match self {
            Self::OneOf(values) => values.iter().any(equals),
            Self::Text(wanted) => equals(&wanted.as_str().into()),
            Self::Number(wanted) => equals(&wanted.clone().into()),
            Self::Flag(wanted) => equals(&(*wanted).into()),
            // A spreadsheet may hold a number as text.
            Self::Between { min, max } => text.parse::<f64>().is_ok_and(|number| {
                number.is_finite()
                    && min.is_none_or(|min| number >= min)
                    && max.is_none_or(|max| number <= max)
            }),
        }
    }
}

pub type AttributeTests = BTreeMap<String, AttributeTest>;

/// A friend who has one of `tags` and passes all of `attributes` is at this level or above.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VipLevel {
    pub level: u32,
    #[serde(default)]
    pub tags: Vec<String>,
    #[serde(default)]
    pub attributes: AttributeTests,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Condition {
    pub relation: Option<Relation>,
    pub tags: Vec<String>,
    pub vip: Option<u32>,
    pub attributes: AttributeTests,
}

impl Condition {
    /// Whether it can hold only for a friend, and so can be lost while a reply waits.
    pub fn is_privileged(&self) -> bool {
        self.relation == Some(Relation::Friend)
            || self.vip.is_some()
            || !self.tags.is_empty()
            || !self.attributes.is_empty()
    }
}

/// Everything that conditions can ask about one speaker.
pub struct Facts<'a> {
    pub join: &'a Join,
    pub attributes: &'a Attributes,
    pub levels: &'a [VipLevel],
}

impl Facts<'_> {
    /// The verdict, and the key of the config that decided it unless that is `Yes`.
    pub fn judge(&self, condition: &Condition) -> (Verdict, &'static str) {
        let relation = match (condition.relation, self.is_friend()) {
            (None, _) => Verdict::Yes,
            (Some(Relation::Friend), verdict) | (_, verdict @ Verdict::Unsure) => verdict,
            (_, Verdict::Yes) => Verdict::No,
            (_, Verdict::No) => Verdict::Yes,
        };
        let vip = condition.vip.map_or(Verdict::Yes, |least| {
            let high_enough = self.levels.iter().filter(|level| level.level >= least);
            high_enough.map(|level| self.reaches(level)).max().unwrap_or(Verdict::No)
        });
        let parts = [
            (relation, "relation"),
            (self.has_one_of(&condition.tags), "tags"),
            (vip, "vip"),
            (self.passes(&condition.attributes), "attributes"),
        ];
        parts
            .into_iter()
            .fold((Verdict::Yes, ""), |worst, part| if part.0 < worst.0 { part } else { worst })
    }

    /// The highest level that certainly holds; 0 for none.
    pub fn vip_level(&self) -> u32 {
        let reached = self.levels.iter().filter(|level| self.reaches(level) == Verdict::Yes);
        reached.map(|level| level.level).max().unwrap_or(0)
    }

    fn reaches(&self, level: &VipLevel) -> Verdict {
        self.has_one_of(&level.tags).min(self.passes(&level.attributes))
    }

    fn or_unsure(&self, certain: bool) -> Verdict {
        match (certain, self.join.in_doubt) {
            (true, _) => Verdict::Yes,
            (false, true) => Verdict::Unsure,
            (false, false) => Verdict::No,
        }
    }

    fn is_friend(&self) -> Verdict {
        self.or_unsure(self.join.relation == Relation::Friend)
    }

    fn has_one_of(&self, wanted: &[String]) -> Verdict {
        let is_wanted = |tag: &HeldTag| {
            wanted.iter().any(|name| **name == *tag.id || tag.path.as_ref() == Some(name))
        };
        let verdict = self.or_unsure(wanted.is_empty() || self.join.tags.iter().any(is_wanted));
        let rename_could_match = wanted.iter().any(|name| name.contains('/'))
            && self.join.tags.iter().any(|tag| tag.name_in_doubt);
        if rename_could_match { verdict.max(Verdict::Unsure) } else { verdict }
    }

    fn passes(&self, tests: &AttributeTests) -> Verdict {
        let passed = |(name, test): (&String, &AttributeTest)| {
            self.attributes.get(name).is_some_and(|value| test.accepts(value))
        };
        match (tests.is_empty(), tests.iter().all(passed)) {
            (true, _) => Verdict::Yes,
            (false, true) => self.is_friend(),
            (false, false) => Verdict::No,
        }
    }
}
