//! How the bot answers messages from the archive, which cannot send.

use crate::channel::behavior::{Behavior, ReplyRoute};
use crate::config::Config;
use crate::config::archive::ReplyRoute as ArchiveReplies;
use crate::model::message::Message;

pub struct ArchiveBehavior;

impl Behavior for ArchiveBehavior {
    fn is_said_to_bot(&self, _: &Config, _: &Message) -> bool {
        false
    }

    fn reply_route(&self, config: &Config) -> ReplyRoute {
        match config.archive.as_ref().and_then(|archive| archive.reply_via) {
            Some(ArchiveReplies::Owner) => ReplyRoute::GroupOwner,
            None => ReplyRoute::Nowhere,
        }
    }

    fn private_via<'a>(&self, config: &'a Config, _: &Message) -> Option<&'a str> {
        config.archive_private_via()
    }
}
