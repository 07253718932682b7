//! Brings names to the one spelling that the rest of the program compares.

use super::Config;
use super::ruleset::{Action, Case, RuleSet};
use crate::model::condition::AttributeTests;
use crate::model::records::Tag;
use crate::model::text::attribute_name;

fn tidy_tags(tags: &mut [String]) {
    for tag in tags {
        *tag = Tag::tidy_path(tag);
    }
}

fn tidy_attributes(tests: &mut AttributeTests) {
    let renamed =
        std::mem::take(tests).into_iter().map(|(name, test)| (attribute_name(&name), test));
    *tests = renamed.collect();
}

impl Config {
    pub(super) fn tidy(&mut self) {
        self.org.tidy();
        self.wecom.corp_id = self.wecom.corp_id.trim().to_owned();
        for name in &mut self.public_attributes {
            *name = attribute_name(name);
        }
        for account in self.kf.iter_mut().flat_map(|kf| &mut kf.accounts) {
            *account = account.trim().to_owned();
        }
        let known = self.clone();
        let of_bridges = self.bridges.values_mut().map(|bridge| &mut bridge.private_via);
        let of_archive = self.archive.iter_mut().map(|archive| &mut archive.private_via);
        for name in of_bridges.chain(of_archive).flatten() {
            known.tidy_channel(name);
        }
    }

    fn tidy_channel(&self, name: &mut String) {
        *name = self.channel_named(name.trim()).unwrap_or(name).to_owned();
    }

    pub(super) fn tidy_ruleset(&self, ruleset: &mut RuleSet) {
        for level in &mut ruleset.vip_levels {
            tidy_tags(&mut level.tags);
            tidy_attributes(&mut level.attributes);
        }
        for rule in &mut ruleset.rules {
            for name in &mut rule.channels {
                self.tidy_channel(name);
            }
            for chat in &mut rule.groups {
                *chat = chat.trim().into();
            }
            for case in &mut rule.cases {
                self.tidy_case(case);
            }
        }
    }

    fn tidy_case(&self, case: &mut Case) {
        tidy_tags(&mut case.condition.tags);
        tidy_attributes(&mut case.condition.attributes);
        for action in &mut case.actions {
            if let Action::Tags(tags) = action {
                tidy_tags(&mut tags.add);
                tidy_tags(&mut tags.remove);
            }
            if let Action::Private(private) = action
                && let Some(name) = &mut private.via
            {
                self.tidy_channel(name);
            }
        }
    }
}
