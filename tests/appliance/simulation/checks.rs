//! The invariants.

use serde_json::{Value, json};
use wecom_edge::model::time::MINUTE;
use wecom_edge::sandbox::Delivered;

use super::world::{Said, World};
use crate::org_property::{assert_pushes_equal_the_walk, assert_snapshots_equal_the_walk};
use crate::shadow_property::{CUSTOMERS, assert_shadow_equals_sandbox};

const STOCK: usize = 2;

fn is_for(message: &Delivered, said: &Said) -> bool {
    message.to.iter().chain(&message.mentions).any(|id| id == said.sender)
}

/// The text that a reply quotes. Those that quote none are alike, so that they merge.
fn quoted(message: &Delivered) -> Option<&str> {
    message.text.split(' ').nth(1)
}

impl World {
    /// Judges what has arrived by what had been acknowledged when it left.
    pub fn check_arrivals(&mut self) {
        for message in self.site.delivered() {
            let words = Vec::from_iter(message.text.split(' '));
            // A code is not seeded, so the story leaves it out.
            let (told, Delivered { to, chat, mentions, id, .. }) = (words.iter().take(2), &message);
            let told = told.fold(String::new(), |told, word| told + word + " ");
            self.tell(format_args!("{told}arrived as {id} at {to:?} {chat:?} {mentions:?}"));
            assert!(chat.is_none() || words[0] == "public", "private text reached a group");
            if let Some(text) = quoted(&message) {
                let said = &self.said[text];
                assert!(is_for(&message, said), "a reply reached someone else");
                assert!(
                    words[0] != "PRIVATE"
                        || self.entitlements.is_vip(said.sender, said.chat, Some(&self.callbacks)),
                    "a privilege was granted after its revocation was acknowledged"
                );
                assert!(!said.to_servicer, "the bot answered what was said to a servicer");
                assert!(
                    self.has_sale_rule || !text.starts_with("sale"),
                    "a reply left after a reload had removed its rule"
                );
                let is_repeat = self.delivered.iter().any(|earlier| quoted(earlier) == Some(text));
                assert!(!is_repeat || said.may_repeat, "a reply left under two ids");
            }
            if words[0] == "PAID" {
                assert!(self.unpaid_tickets > 0, "a spent tag paid again");
                self.unpaid_tickets -= 1;
            }
            if let ["CODE", _, code] = words[..]
                && self.codes.iter().all(|(known, _)| known != code)
            {
                self.codes.push((code.into(), false));
                assert!(self.codes.len() <= STOCK, "the stock was oversold");
            }
            self.delivered.push(message);
        }
    }

    pub fn redeem(&mut self) {
        let Some((code, is_spent)) = self.rng.choice(&mut self.codes) else { return };
        if self.site.post("/v1/offers/redeem", json!({ "code": code })).0 == 200 {
            assert!(!std::mem::replace(is_spent, true), "a code was redeemed twice");
            self.tell("redeemed");
        }
    }

    fn permissions(&self, userid: &str) -> (Vec<String>, bool) {
        let (status, mut answer) =
            self.site.request("GET", &format!("/v1/staff/{userid}/permissions"), "");
        assert!([200, 404].contains(&status), "{answer}");
        let held = serde_json::from_value(answer["permissions"].take()).unwrap_or_default();
        (held, answer["dirty"] == true)
    }

    pub fn check_deleted(&self, userid: &str) {
        let (held, _) = self.permissions(userid);
        assert!(held.is_empty(), "a permission outlived the acknowledged deletion of {userid}");
    }

    /// Once every change is acknowledged, an answer that is not `dirty` grants nothing too much.
    pub fn check_permissions(&mut self) {
        self.rng.choice(&self.deleted).into_iter().for_each(|userid| self.check_deleted(userid));
        if !self.directory_changes.iter().all(|&change| self.callbacks.is_acknowledged(change)) {
            return;
        }
        for person in self.rng.choose_multiple(self.site.sandbox.staff(), 2) {
            let (held, is_dirty) = self.permissions(&person.userid);
            if !is_dirty && !held.is_empty() {
                self.tell(format_args!("permitted {} {held:?}", person.userid));
                let due = self.policy.walk(&self.site.sandbox, &person);
                assert!(
                    held.iter().all(|permission| due.contains(permission)),
                    "a permission was granted after its revocation was acknowledged; due: {due:?}"
                );
            }
        }
    }

    pub fn check_the_end(&mut self) {
        self.check_nothing_is_lost();
        assert_shadow_equals_sandbox(&self.site, "in the end");
        self.site.assert_index_equals_a_fresh_load();
        assert_snapshots_equal_the_walk(&self.site, &self.policy);
        // A lost disk may have known employees that nothing else does.
        if !self.has_lost_a_disk {
            assert_pushes_equal_the_walk(&self.site, &self.policy);
        }
        self.check_it_still_answers();
    }

    /// Every acknowledged message is stored once and decided, and what is recorded as sent arrived.
    fn check_nothing_is_lost(&self) {
        let inbox = self.site.get("/v1/inbox?limit=1000")["items"].take();
        let has_seen = |what| self.story.iter().any(|line| line.split(' ').nth(1) == Some(what));
        for (text, said) in &self.said {
            let is_it = |message: &&Value| message["text"] == **text;
            let message = match Vec::from_iter(inbox.as_array().unwrap().iter().filter(is_it))[..] {
                [message] => message,
                // A pull brings back what was said to 微信客服.
                [] if !self.held.contains(text) && !said.by_kf => continue,
                [] => panic!("{text} was acknowledged and lost"),
                _ => panic!("{text} is stored twice"),
            };
            let sends = message["sends"].as_array().unwrap();
            let has_arrived = self.delivered.iter().any(|arrived| {
                is_for(arrived, said) && quoted(arrived).is_none_or(|quoted| quoted == text)
            });
            for send in sends {
                let is_sent_reply = send["state"] == "sent" && send["channel"] != "tag";
                assert!(!is_sent_reply || has_arrived, "a reply was lost: {message}");
                // A lost disk also forgets how many of a visitor's five messages have been used.
                let is_excused =
                    self.has_lost_a_disk && send["detail"].to_string().contains("95001");
                assert!(send["state"] != "failed" || is_excused, "a reply failed: {message}");
            }
            assert!(
                !said.to_servicer || (sends.is_empty() && message["trail"]["case"].is_null()),
                "the bot acted on what was said to a servicer: {message}"
            );
            let is_decided = match message["trail"]["outcome"].as_str() {
                // A reward comes with the removal of its ticket.
                Some("answered") => sends.len() == 1 || text.starts_with("ticket"),
                Some("handed_over") => self.ever_served.contains(said.sender),
                Some("no_rule") => text.starts_with("sale"),
                Some("paused") => self.has_lost_a_disk,
                Some("stale") => has_seen("restore") || has_seen("clock"),
                Some("expired") => has_seen("clock"),
                outcome => outcome == Some("group_closed"),
            };
            assert!(is_decided || said.predates_restore, "a message was dropped: {message}");
        }
    }

    /// An appliance that never answers would pass every other check.
    fn check_it_still_answers(&mut self) {
        let (sender, before) = (CUSTOMERS[self.rng.usize(..3)], self.delivered.len());
        // A restore under a clock that was ahead takes messages for replays until that time comes.
        self.site.clock.advance(2 * MINUTE);
        self.say("vip", None, sender, false);
        self.settle();
        let due = if self.entitlements.is_vip(sender, None, None) { "PRIVATE" } else { "public" };
        let answers = &self.delivered[before..];
        let is_right = matches!(answers, [answer] if answer.text.starts_with(due));
        assert!(is_right, "the last answer was {answers:?}, not {due}: {}", self.site.trail());
    }
}
