//! Rights that end: a tag that is spent, and a rule that a reload takes away.

use wecom_edge::sandbox::{Contact, Sandbox};

use super::world::World;

/// A customer whom no other change touches, so that every ticket that they get is counted.
const HOLDER: &str = "wmHolder";
const SALESPERSON: &str = "007";
const TICKET: &str = "etTicket";

/// The rule names its tag, so it applies only while the tag has that name.
pub const TICKET_RULE: &str = r#"
[[rule]]
name = "ticket"
keywords = ["ticket"]
cooldown_s = 0
case = [
  { tags = ["票/门票"], remove_tags = ["票/门票"], private = "PAID {{ text }}" },
  { reply = "public {{ text }}" },
]
"#;

/// Reloads add and remove this one.
pub const SALE_RULE: &str = r#"
[[rule]]
name = "sale"
keywords = ["sale"]
cooldown_s = 0
case = [{ reply = "public {{ text }}" }]
"#;

pub fn add_ticket_holder(sandbox: &Sandbox) {
    sandbox.seed(|| {
        sandbox.create_tag_group("etTickets", "票");
        sandbox.create_tag("etTickets", TICKET, "门票");
        let contact = Contact { tags: &[TICKET], ..Contact::named("持票") };
        sandbox.add_contact(SALESPERSON, HOLDER, contact)
    });
}

impl World {
    /// The holder may get a new ticket, and asks for its reward several times.
    pub fn use_a_ticket(&mut self) {
        let relations = self.site.sandbox.relations();
        let has_ticket = relations.iter().any(|it| it.customer == HOLDER && !it.tags.is_empty());
        if !has_ticket && self.rng.bool() {
            let events = self.site.sandbox.set_tags(SALESPERSON, HOLDER, &[TICKET]);
            self.queue_callbacks(events, false);
            self.deliver_events(true);
            self.unpaid_tickets += 1;
        }
        for _ in 0..self.rng.usize(1..4) {
            self.say("ticket", None, HOLDER, false);
            if self.rng.bool() {
                self.work_a_little();
            }
        }
    }

    /// Renames the ticket, a tag that a rule names by id, or a directory tag that a deny may name.
    pub fn rename_a_tag(&mut self) {
        let new_name = format!("改名{}", self.story.len());
        self.tell("rename");
        let sandbox = &self.site.sandbox;
        let events = match self.rng.u8(..5) {
            0 => sandbox.rename_tag(TICKET, &new_name),
            1 => sandbox.rename_tag(TICKET, "门票"),
            2 => sandbox.rename_tag("etGold", &new_name),
            _ => return sandbox.create_directory_tag(self.rng.u32(1..=3), &new_name),
        };
        self.queue_callbacks(events, true);
    }

    /// Adds or removes the sale rule, often while one of its replies is waiting.
    pub fn reload(&mut self) {
        self.say("sale", None, "wmFriend", false);
        self.work_a_little();
        self.has_sale_rule = !self.has_sale_rule;
        self.tell(if self.has_sale_rule { "reload adds" } else { "reload removes" });
        let sale_rule = if self.has_sale_rule { SALE_RULE } else { "" };
        self.site.reload(&format!("{}{sale_rule}", self.config)).unwrap();
    }
}
