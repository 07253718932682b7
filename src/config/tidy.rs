//! Brings names to the one spelling that the rest of the program compares.

use super::Config;
use crate::model::condition::AttributeTests;
use crate::model::records::Tag;
use crate::sheet::attribute_name;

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
        let known = self.clone();
        let tidy_channel = |name: &mut String| {
            *name = known.channel_named(name.trim()).unwrap_or(name).to_owned();
        };
        self.org.tidy();
        self.wecom.corp_id = self.wecom.corp_id.trim().to_owned();
        self.public_attributes.iter_mut().for_each(|name| *name = attribute_name(name));
        for account in self.kf.iter_mut().flat_map(|kf| &mut kf.accounts) {
            *account = account.trim().to_owned();
        }
        for level in &mut self.vip_levels {
            tidy_tags(&mut level.tags);
            tidy_attributes(&mut level.attributes);
        }
        for bridge in self.bridges.values_mut() {
            bridge.private_via.iter_mut().for_each(tidy_channel);
        }
        if let Some(archive) = &mut self.archive {
            archive.private_via.iter_mut().for_each(tidy_channel);
        }
        for rule in &mut self.rules {
            rule.channels.iter_mut().for_each(tidy_channel);
            rule.groups.iter_mut().for_each(|chat| *chat = chat.trim().into());
            for case in &mut rule.cases {
                case.private_via.iter_mut().for_each(tidy_channel);
                case.tags.iter_mut().for_each(|tags| tidy_tags(tags));
                tidy_tags(&mut case.add_tags);
                tidy_tags(&mut case.remove_tags);
                tidy_attributes(&mut case.attributes);
            }
        }
    }
}
