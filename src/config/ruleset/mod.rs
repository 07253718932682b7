//! The rule set: what to answer, and to whom. It is a value of its own, which can be written out
//! and read back. [`Config::with_ruleset`](super::Config::with_ruleset) validates one.

mod action;
mod case;
mod dialogue;
mod grants;
mod offer;
mod rule;
mod texts;

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

pub use action::{Action, Call, Private, Reply, Tags};
pub use case::Case;
pub use dialogue::{Dialogue, Question};
pub use offer::Offer;
pub use rule::{Intent, Rule, Trigger};
pub use texts::Text;

use crate::model::condition::{AttributeTest, VipLevel};

/// Its keys at the top level of the config file.
pub const KEYS: [&str; 5] = ["vip", "rule", "offer", "dialogue", "intent"];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct RuleSet {
    #[serde(rename = "vip")]
    pub vip_levels: Vec<VipLevel>,
    #[serde(rename = "rule")]
    pub rules: Vec<Rule>,
    #[serde(rename = "offer")]
    pub offers: BTreeMap<String, Offer>,
    #[serde(rename = "dialogue")]
    pub dialogues: BTreeMap<String, Dialogue>,
    #[serde(rename = "intent")]
    pub intents: Vec<Intent>,
}

impl RuleSet {
    pub fn rule(&self, name: &str) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.name == name)
    }

    /// Every test of an attribute, in cases and in VIP levels.
    pub fn attribute_tests(&self) -> impl Iterator<Item = (&String, &AttributeTest)> {
        let cases = self.rules.iter().flat_map(|rule| &rule.cases);
        let of_cases = cases.flat_map(|case| &case.condition.attributes);
        of_cases.chain(self.vip_levels.iter().flat_map(|level| &level.attributes))
    }

    /// Attributes that are compared with bounds, so that an import can insist on numbers.
    pub fn numeric_attributes(&self) -> HashSet<String> {
        let with_bounds = self
            .attribute_tests()
            .filter(|(_, test)| matches!(test, AttributeTest::Between { .. }));
        with_bounds.map(|(name, _)| name.clone()).collect()
    }
}
