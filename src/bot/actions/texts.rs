//! The actions `reply` and `private`, which each say one text.

use anyhow::Result;

use crate::bot::offer::OfferCode;
use crate::bot::say::Say;
use crate::bot::turn::{Right, Turn};
use crate::config::ruleset::{Private, Reply};

impl Turn<'_, '_> {
    pub fn reply(&mut self, reply: &Reply, right: &Right, code: Option<&OfferCode>) -> Result<()> {
        let Reply { text, markdown, menu } = reply;
        self.say(
            text,
            Say { right: Some(right), code, markdown: *markdown, menu, ..Say::default() },
        )?;
        Ok(())
    }

    pub fn reply_privately(
        &mut self,
        private: &Private,
        right: &Right,
        code: Option<&OfferCode>,
    ) -> Result<()> {
        let say = Say {
            privately: true,
            via: private.via.as_deref(),
            right: Some(right),
            code,
            markdown: private.markdown,
            ..Say::default()
        };
        self.say(&private.text, say)?;
        Ok(())
    }
}
