//! The whole system under a seeded mix of messages, changes, lost and reordered events, lagging
//! pulls, quota blocks, failing calls, crashes and clock jumps.
//!
//! `WECOM_EDGE_SEEDS=41..42 cargo test simulation` replays one seed.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::json;
use wecom_edge::model::time::{HOUR, MINUTE, Millis, SECOND};
use wecom_edge::sandbox::{BRIDGE, Delivered, EVERYTHING, Event, Fault, Standing, When};

use crate::shadow_property::{
    CHATS, CUSTOMERS, assert_shadow_equals_sandbox, company, random_change, seeds,
};
use crate::site::Site;

const STOCK: usize = 2;
const CONFIG: &str = r#"
[kf]
accounts = ["@KF@"]
[[rule]]
name = "vip"
keywords = ["vip"]
cooldown_s = 0
  [[rule.case]]
  tags = ["etGold"]
  private = "PRIVATE {{ chat_id }} {{ text }}"
  [[rule.case]]
  reply = "public"
[[rule]]
name = "offer"
keywords = ["offer"]
cooldown_s = 0
  [[rule.case]]
  offer = "tea"
  private = "CODE {{ text }} {{ offer.code }}"
  [[rule.case]]
  reply = "public"
[offer.tea]
stock = 2
"#;

/// A part of an entitlement.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Fact {
    Owns { staff: String, chat: String },
    Gold { staff: String, customer: String },
}

struct Said {
    chat: Option<&'static str>,
    sender: &'static str,
    event: Event,
}

struct World {
    site: Site,
    rng: Rng,
    /// What the appliance may still believe: `None` while it is true, and afterwards the number of
    /// the change that ended it, until every event of that change has been acknowledged.
    believable: BTreeMap<Fact, Option<usize>>,
    /// For each change, how many of its events are not acknowledged yet.
    unacknowledged: Vec<BTreeSet<usize>>,
    in_transit: Vec<(usize, usize, Event)>,
    /// By its text, which no other has.
    said: BTreeMap<String, Said>,
    delivered: Vec<Delivered>,
}

impl World {
    fn facts(&self) -> BTreeSet<Fact> {
        let groups = self.site.sandbox.groups().into_iter().filter(|group| !group.dismissed);
        let gold = self.site.sandbox.relations().into_iter().filter(|relation| {
            relation.standing == Standing::Friend && relation.tags.iter().any(|tag| tag == "etGold")
        });
        (groups.map(|group| Fact::Owns { staff: group.owner, chat: group.chat_id }))
            .chain(
                gold.map(|relation| Fact::Gold {
                    staff: relation.staff,
                    customer: relation.customer,
                }),
            )
            .collect()
    }

    fn change(&mut self) {
        let events = random_change(&self.site.sandbox, &mut self.rng, &self.site.clock);
        let (number, facts) = (self.unacknowledged.len(), self.facts());
        for (_, ended_by) in self.believable.iter_mut().filter(|(fact, _)| !facts.contains(fact)) {
            ended_by.get_or_insert(number);
        }
        self.believable.extend(facts.into_iter().map(|fact| (fact, None)));
        self.unacknowledged.push((0..events.len().max(1)).collect());
        for (at, event) in events.into_iter().enumerate() {
            let least =
                usize::from(event.plaintext.contains("del_follow_user") || self.rng.u8(..4) > 0);
            self.in_transit
                .extend(std::iter::repeat_n((number, at, event), least * self.rng.usize(1..=2)));
        }
    }

    fn deliver_events(&mut self, count: usize) {
        self.rng.shuffle(&mut self.in_transit);
        for (change, at, event) in self.in_transit.split_off(self.in_transit.len() - count) {
            self.site.announce([event]);
            self.unacknowledged[change].remove(&at);
        }
        self.believable.retain(|_, ended_by| {
            ended_by.is_none_or(|change| !self.unacknowledged[change].is_empty())
        });
    }

    fn speak(&mut self) {
        let text =
            format!("{}-{}", if self.rng.u8(..4) == 0 { "offer" } else { "vip" }, self.said.len());
        let (sender, sandbox) = (CUSTOMERS[self.rng.usize(..CUSTOMERS.len())], &self.site.sandbox);
        let chat = CHATS.get(self.rng.usize(..6).saturating_sub(2)).copied();
        let event = match chat.is_none() && self.rng.bool() {
            true => sandbox.kf_says(sender, &text),
            false => sandbox.bridge_message(&text, chat, sender, &text),
        };
        self.site.announce([event.clone()]);
        self.said.insert(text, Said { chat, sender, event });
    }

    fn misbehave(&mut self) {
        let (sandbox, rng) = (&self.site.sandbox, &mut self.rng);
        let faults =
            [Fault::Status(500), Fault::Status(503), Fault::EffectThen500, Fault::Errcode(-1)];
        match rng.u8(..8) {
            0 => sandbox.block(
                ["externalcontact/get", "externalcontact/groupchat/get", "kf/send_msg"]
                    [rng.usize(..3)],
                rng.i64(1..60) * SECOND,
            ),
            1 => sandbox.expire_tokens(),
            2..5 => sandbox.fail(
                [EVERYTHING, BRIDGE][rng.usize(..2)],
                faults[rng.usize(..4)],
                When::next(rng.u64(1..6)),
            ),
            5 => sandbox.set_lag(rng.i64(0..=2 * SECOND)),
            _ => self.site.clock.set_wall(self.site.clock.wall() + rng.i64(-HOUR..2 * MINUTE)),
        }
    }

    /// Lets time pass, and checks what arrived against what had been acknowledged by then.
    fn pass(&mut self, length: Millis) {
        self.site.pass(length);
        self.check_arrivals();
    }

    fn check_arrivals(&mut self) {
        for message in self.site.delivered() {
            assert!(
                message.chat.is_none() || message.text == "public",
                "private text reached a group: {message:?}"
            );
            if let Some(rest) = message.text.strip_prefix("PRIVATE ") {
                let said = &self.said[rest.split_once(' ').unwrap().1];
                assert_eq!(message.to.as_deref(), Some(said.sender));
                let is_entitled = self.believable.keys().any(|fact| match fact {
                    Fact::Gold { staff, customer } if customer == said.sender => {
                        said.chat.is_none_or(|chat| {
                            self.believable.contains_key(&Fact::Owns {
                                staff: staff.clone(),
                                chat: chat.into(),
                            })
                        })
                    }
                    _ => false,
                });
                assert!(
                    is_entitled,
                    "a privilege was granted after its revocation was acknowledged: {message:?}"
                );
            }
            let is_repeat = message.text != "public"
                && self.delivered.iter().any(|earlier| earlier.text == message.text);
            assert!(!is_repeat, "a reply left under two ids: {message:?}");
            self.delivered.push(message);
        }
        let codes = self
            .delivered
            .iter()
            .filter_map(|message| message.text.strip_prefix("CODE ")?.split(' ').nth(1));
        assert!(codes.collect::<BTreeSet<_>>().len() <= STOCK, "the stock was oversold");
    }

    fn step(&mut self) {
        match self.rng.u8(..40) {
            0..10 => self.change(),
            10..16 => {
                let count = self.rng.usize(..=self.in_transit.len());
                self.deliver_events(count);
            }
            16..25 => self.speak(),
            25 => {
                let again = self.said.values().nth(self.rng.usize(..=self.said.len()));
                again.into_iter().for_each(|said| self.site.announce([said.event.clone()]));
            }
            26..28 => self.misbehave(),
            28 => drop(self.site.post("/v1/sync", json!({}))),
            29 => self.crash(),
            30..32 => {
                let stage = ["bot", "outbox", "refetch", "reconcile"][self.rng.usize(..4)];
                self.site.work_only(|name| name == stage);
                self.check_arrivals();
            }
            _ => {
                let length = self.rng.i64(0..2500);
                self.pass(length);
            }
        }
    }

    /// Between two steps of any stage, which may leave a call in flight.
    fn crash(&mut self) {
        for worker in self.site.running.iter_mut().flat_map(|(workers, _)| workers) {
            if self.rng.bool() {
                worker.stage.step().unwrap();
            }
        }
        self.site.restart();
        self.check_arrivals();
    }

    /// Every acknowledged message is stored once and decided, and what is recorded as sent arrived.
    fn check_nothing_is_lost(&self) {
        let inbox = self.site.get("/v1/inbox?limit=1000")["items"].take();
        for (text, said) in &self.said {
            let stored: Vec<_> = inbox
                .as_array()
                .unwrap()
                .iter()
                .filter(|message| message["text"] == **text)
                .collect();
            let [message] = stored[..] else { panic!("{text} is stored {} times", stored.len()) };
            let sends = message["sends"].as_array().unwrap();
            match message["trail"]["outcome"].as_str().unwrap() {
                "answered" => assert_eq!(sends.len(), 1, "{message}"),
                outcome => {
                    assert!(["group_closed", "expired", "stale"].contains(&outcome), "{message}")
                }
            }
            for send in sends.iter().filter(|send| send["state"] == "sent") {
                let is_for_them = |arrived: &&Delivered| {
                    arrived.to.iter().chain(&arrived.mentions).any(|id| id == said.sender)
                };
                let mut theirs = self.delivered.iter().filter(is_for_them);
                assert!(
                    theirs.any(|arrived| send["text"] == "public" || arrived.text.contains(text)),
                    "{send}"
                );
            }
            assert!(sends.iter().all(|send| send["state"] != "failed"), "{message}");
        }
    }
}

fn run(seed: u64) {
    let mut world = World {
        site: company(seed, CONFIG),
        rng: Rng::with_seed(seed),
        believable: BTreeMap::new(),
        unacknowledged: Vec::new(),
        in_transit: Vec::new(),
        said: BTreeMap::new(),
        delivered: Vec::new(),
    };
    world.believable = world.facts().into_iter().map(|fact| (fact, None)).collect();
    (0..120).for_each(|_| world.step());
    world.deliver_events(world.in_transit.len());
    world.site.sandbox.clear_faults();
    world.pass(3 * SECOND);
    world.site.settle();
    world.site.sync();
    world.check_arrivals();
    world.check_nothing_is_lost();
    assert_shadow_equals_sandbox(&world.site, "in the end");
    world.site.assert_index_equals_a_fresh_load();
}

#[test]
fn the_promises_hold_whatever_happens() {
    let failed: Vec<u64> =
        seeds(12).filter(|&seed| std::panic::catch_unwind(|| run(seed)).is_err()).collect();
    assert_eq!(failed, [0; 0], "these seeds failed");
}
