//! A company, its appliance, and the ordinary things that happen to them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use fastrand::Rng;
use serde_json::json;
use wecom_edge::model::time::{HOUR, Millis, SECOND};
use wecom_edge::sandbox::{ActualRelation, Delivered, Event, Variations};

use super::callbacks::Callbacks;
use super::entitlements::Entitlements;
use super::mishaps::Backup;
use super::rights::{self, SALE_RULE, TICKET_RULE};
use super::runner::Runner;
use crate::org_property::{self, Policy};
use crate::shadow_property::{self, CHATS, CUSTOMERS};
use crate::site::{START, Site};

/// No call ever really times out, however busy the machine is: the sandbox stages that.
const CONFIG: &str = r#"
wecom.timeout_ms = 600000
kf.accounts = ["@KF@"]
kf.hint = ""
offer.tea.stock = 2
[[rule]]
name = "vip"
keywords = ["vip"]
cooldown_s = 0
case = [{ tags = ["etGold"], private = "PRIVATE {{ text }}" }, { reply = "public" }]
[[rule]]
name = "offer"
keywords = ["offer"]
cooldown_s = 0
case = [{ offer = "tea", private = "CODE {{ text }} {{ offer.code }}" }, { reply = "public {{ text }}" }]
"#;

pub struct Said {
    pub chat: Option<&'static str>,
    pub sender: &'static str,
    pub by_kf: bool,
    /// It was said in 微信客服 while a servicer had the session.
    pub to_servicer: bool,
    event: Event,
    /// A restore came after it, which may drop its answer.
    pub predates_restore: bool,
    /// A disk was lost that knew of it.
    pub forgotten: bool,
    /// And with the clock behind, nothing tells its redelivery from a new message.
    pub may_repeat: bool,
}

pub struct World {
    pub site: Site,
    pub runner: Runner,
    pub rng: Rng,
    pub callbacks: Callbacks,
    pub entitlements: Entitlements,
    pub policy: Policy,
    /// The config, apart from the sale rule.
    pub config: String,
    pub has_sale_rule: bool,
    /// How many more rewards the ticket holder may get.
    pub unpaid_tickets: usize,
    /// Visitors whose session a servicer has now, and those whose session one has ever had.
    pub served: BTreeSet<&'static str>,
    pub ever_served: BTreeSet<&'static str>,
    hired: usize,
    loses_directory_events: bool,
    pub directory_changes: Vec<usize>,
    /// Employees whose deletion has been acknowledged.
    pub deleted: Vec<String>,
    /// By its text, which no other has.
    pub said: BTreeMap<String, Said>,
    /// The messages that the database in use must hold.
    pub held: BTreeSet<String>,
    pub delivered: Vec<Delivered>,
    /// Each code that has arrived, and whether it has been redeemed.
    pub codes: Vec<(String, bool)>,
    pub backups: Vec<Backup>,
    pub has_lost_a_disk: bool,
    /// How far the machine's clock is ahead.
    pub clock_error: Millis,
    pub story: Vec<String>,
    aloud: bool,
}

impl World {
    pub fn new(seed: u64, aloud: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (policy, window) = (Policy::random(&mut rng, 16), [200, 3000, 5000][rng.usize(..3)]);
        let config = format!("{CONFIG}{TICKET_RULE}{}", policy.toml(window));
        let site = Site::seeded(&format!("{config}{SALE_RULE}"));
        let hired = 7;
        site.sandbox.set_variations(Variations::random(seed));
        site.sandbox.add_staff("007", "凌", &[]);
        rights::add_ticket_holder(&site.sandbox);
        org_property::organise(&site.sandbox, &mut rng, hired);
        let mut world = Self {
            site,
            runner: Runner::new(rng.fork()),
            loses_directory_events: rng.u8(..3) == 0,
            rng,
            callbacks: Callbacks::default(),
            entitlements: Entitlements::default(),
            policy,
            config,
            has_sale_rule: true,
            unpaid_tickets: 1,
            served: BTreeSet::new(),
            ever_served: BTreeSet::new(),
            hired,
            directory_changes: Vec::new(),
            deleted: Vec::new(),
            said: BTreeMap::new(),
            held: BTreeSet::new(),
            delivered: Vec::new(),
            codes: Vec::new(),
            backups: Vec::new(),
            has_lost_a_disk: false,
            clock_error: 0,
            story: Vec::new(),
            aloud,
        };
        world.entitlements.observe(&world.site.sandbox, 0);
        world.runner.start(&mut world.site);
        world.pass(SECOND);
        world
    }

    /// The first word says what kind of thing happened.
    pub fn tell(&mut self, what: impl Display) {
        let elapsed = self.site.clock.wall() - self.clock_error - START;
        self.story.push(format!("{elapsed} {what}"));
        if self.aloud {
            println!("{elapsed} {what}");
        }
    }

    pub fn step(&mut self) {
        match self.rng.u8(..74) {
            0..9 => self.change_customers(),
            9..11 => self.revoke_and_ask(),
            11..16 => self.change_directory(),
            16..21 => self.deliver_events(false),
            21..27 => self.deliver_events(true),
            27..38 => self.speak(),
            38..40 => self.repeat_a_message(),
            40..43 => self.break_wecom(),
            43 => self.set_the_clock(),
            44 => self.ask_for_a_reconcile(),
            45 => self.crash(),
            46 => self.back_up(),
            47..49 => self.restore(),
            49 => self.redeem(),
            50..53 => self.work_a_little(),
            53..56 => self.take_or_end_a_session(),
            56..58 => self.use_a_ticket(),
            58..60 => self.rename_a_tag(),
            60..62 => self.reload(),
            62 => self.long_outage(),
            _ => {
                let length = self.rng.i64(0..3000);
                self.pass(length);
            }
        }
    }

    pub fn change_customers(&mut self) {
        let Site { sandbox, clock, .. } = &self.site;
        let events = shadow_property::random_change(sandbox, &mut self.rng, clock);
        let change = self.queue_callbacks(events, true);
        self.entitlements.observe(&self.site.sandbox, change);
    }

    /// Chance alone seldom has a VIP ask in the seconds while pulls still show their right.
    fn revoke_and_ask(&mut self) {
        let is_vip = |it: &ActualRelation| it.tags.iter().any(|tag| tag == "etGold");
        let vips = Vec::from_iter(self.site.sandbox.relations().into_iter().filter(is_vip));
        let Some(ActualRelation { staff, customer, .. }) = self.rng.choice(vips) else { return };
        let sender = CUSTOMERS.into_iter().find(|id| *id == customer).unwrap();
        let (chat, asks_first) = (self.rng.bool().then_some(CHATS[0]), self.rng.bool());
        if asks_first {
            self.say("vip", chat, sender, false);
            self.work_a_little();
        }
        let sandbox = &self.site.sandbox;
        let events = match self.rng.u8(..3) {
            0 => sandbox.delete_contact(&staff, sender),
            1 => sandbox.change_owner(CHATS[0], "007"),
            _ => sandbox.set_tags(&staff, sender, &[]),
        };
        let change = self.queue_callbacks(events, false);
        self.entitlements.observe(&self.site.sandbox, change);
        self.deliver_events(true);
        self.say("vip", chat, sender, false);
    }

    pub fn change_directory(&mut self) {
        let events =
            org_property::random_change(&self.site.sandbox, &mut self.rng, &mut self.hired);
        if !events.is_empty() {
            let change = self.queue_callbacks(events, self.loses_directory_events);
            self.directory_changes.push(change);
        }
    }

    pub fn queue_callbacks(&mut self, events: Vec<Event>, may_lose: bool) -> usize {
        events.iter().for_each(|event| self.tell(format_args!("change {}", event.plaintext)));
        self.callbacks.accept(events, may_lose, &mut self.rng)
    }

    pub fn deliver_events(&mut self, everything: bool) {
        for event in self.callbacks.take(everything, &mut self.rng) {
            self.tell(format_args!("callback {}", event.plaintext));
            self.site.announce([event.clone()]);
            if let Some((_, rest)) = event.plaintext.split_once("delete_user") {
                let userid = rest.split_once("<UserID><![CDATA[").unwrap().1.split(']').next();
                self.deleted.extend(userid.map(String::from));
                self.check_deleted(userid.unwrap());
            }
        }
    }

    fn speak(&mut self) {
        let keyword = if self.rng.u8(..4) == 0 { "offer" } else { "vip" };
        // The first of each list begin as VIPs, and so have something to lose.
        let mut favouring_the_first = |count| self.rng.usize(..count + 2).saturating_sub(2);
        let sender = CUSTOMERS[favouring_the_first(CUSTOMERS.len())];
        let chat = CHATS.get(favouring_the_first(CHATS.len() + 2)).copied();
        let by_kf = chat.is_none() && self.rng.bool();
        self.say(keyword, chat, sender, by_kf);
    }

    pub fn say(
        &mut self,
        keyword: &str,
        chat: Option<&'static str>,
        sender: &'static str,
        by_kf: bool,
    ) {
        let text = format!("{keyword}-{}", self.said.len());
        self.tell(format_args!("message {text} from {sender} in {chat:?}, by_kf: {by_kf}"));
        let event = match by_kf {
            true => self.site.sandbox.kf_says(sender, &text),
            false => self.site.sandbox.bridge_message(&text, chat, sender, &text),
        };
        self.site.announce([event.clone()]);
        self.held.insert(text.clone());
        let said = Said {
            chat,
            sender,
            by_kf,
            to_servicer: by_kf && self.served.contains(sender),
            event,
            predates_restore: false,
            forgotten: false,
            may_repeat: false,
        };
        self.said.insert(text, said);
    }

    fn repeat_a_message(&mut self) {
        let Some((text, said)) = self.rng.choice(&self.said) else { return };
        let text = text.clone();
        self.site.announce([said.event.clone()]);
        self.tell(format_args!("redelivery {text}"));
        self.held.insert(text);
    }

    fn ask_for_a_reconcile(&mut self) {
        self.tell("reconcile");
        assert_eq!(self.site.post("/v1/sync", json!({})).0, 202);
    }

    /// Leaves work half done, such as a call whose result is not stored, for whatever comes next.
    pub fn work_a_little(&mut self) {
        self.runner.work(&mut self.site, self.rng.usize(..24));
        self.check_arrivals();
    }

    pub fn pass(&mut self, length: Millis) {
        self.runner.pass(&mut self.site, length);
        self.tell(format_args!("passed, with {} calls so far", self.site.sandbox.total_calls()));
        self.check_arrivals();
        self.check_permissions();
    }

    /// Also ends every session, and reconciles once.
    pub fn end_all_faults(&mut self) {
        self.deliver_events(true);
        self.site.sandbox.clear_faults();
        for visitor in self.served.clone() {
            self.end_session(visitor);
        }
        self.pass(3 * SECOND);
        self.runner.longest_sleep = 10 * SECOND;
        self.settle();
        self.ask_for_a_reconcile();
        self.settle();
    }

    pub fn settle(&mut self) {
        let mut length = 0;
        // An account that WeCom has refused is not counted as pending, though it is tried again.
        let is_kf_failing = |site: &Site| site.problems().concat().contains("kf_failing");
        while !self.site.is_settled() || is_kf_failing(&self.site) {
            assert!(length < HOUR, "it never settles: {}", self.site.status());
            self.pass(length);
            length = length * 2 + SECOND;
        }
    }
}
