//! People who take over 微信客服 sessions, and end them.

use super::world::World;
use crate::shadow_property::CUSTOMERS;

impl World {
    /// A servicer takes or ends a session, and the visitor writes just before or just after.
    pub fn take_or_end_a_session(&mut self) {
        let visitor = CUSTOMERS[self.rng.usize(..3)];
        let writes_first = self.rng.bool();
        if writes_first {
            self.say_in_kf(visitor);
            self.work_a_little();
        }
        if self.served.contains(visitor) {
            self.end_session(visitor);
        } else {
            self.tell(format_args!("servicer takes {visitor}"));
            let sandbox = &self.site.sandbox;
            let notification = match self.rng.bool() {
                true => sandbox.kf_servicer_takes(visitor, "zhou"),
                false => sandbox.kf_servicer_says(visitor, "zhou", "您好"),
            };
            // A notification may be lost. The next pull finds the change all the same.
            if self.rng.bool() {
                self.site.announce([notification]);
            }
            self.served.insert(visitor);
            self.ever_served.insert(visitor);
        }
        if !writes_first {
            self.say_in_kf(visitor);
        }
    }

    fn say_in_kf(&mut self, visitor: &'static str) {
        let keyword = if self.rng.bool() { "offer" } else { "vip" };
        self.say(keyword, None, visitor, true);
    }

    pub fn end_session(&mut self, visitor: &'static str) {
        self.tell(format_args!("servicer ends {visitor}"));
        self.site.announce([self.site.sandbox.kf_servicer_ends(visitor)]);
        self.served.remove(visitor);
    }
}
