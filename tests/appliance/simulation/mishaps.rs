//! What goes wrong: at WeCom, with the clock, and with the machine.

use std::collections::BTreeSet;
use std::path::PathBuf;

use wecom_edge::model::time::{HOUR, MINUTE, SECOND};
use wecom_edge::sandbox::{BRIDGE, EVERYTHING, Fault, SHOP, When};
use wecom_edge::store::backup::{self, Destination};
use wecom_edge::store::restore::restore;

use super::callbacks::EventId;
use super::world::World;

#[derive(Clone)]
pub struct Backup {
    file: PathBuf,
    messages: BTreeSet<String>,
    events: BTreeSet<EventId>,
}

impl World {
    pub fn break_wecom(&mut self) {
        let (sandbox, rng) = (&self.site.sandbox, &mut self.rng);
        let (target, calls) = ([EVERYTHING, BRIDGE][rng.usize(..2)], When::next(rng.u64(1..6)));
        let what = match rng.u8(..10) {
            0 | 1 => {
                let endpoints = [
                    "externalcontact/get",
                    "externalcontact/groupchat/get",
                    "kf/send_msg",
                    "user/get",
                ];
                let endpoint = endpoints[rng.usize(..4)];
                sandbox.block(endpoint, rng.i64(1..60) * SECOND);
                format!("quota {endpoint}")
            }
            2 => {
                sandbox.expire_tokens();
                "tokens-expire".into()
            }
            3 | 4 => {
                let faults = [
                    Fault::Status(500),
                    Fault::Status(503),
                    Fault::EffectThen500,
                    Fault::Errcode(-1),
                ];
                let fault = faults[rng.usize(..4)];
                sandbox.fail(target, fault, calls);
                format!("failures {target} {fault:?}")
            }
            5 | 6 => {
                let fault = Fault::Silence { lasts: 5 * SECOND, has_effect: rng.bool() };
                sandbox.fail(target, fault, When::next(rng.u64(1..3)));
                format!("timeouts {target} {fault:?}")
            }
            7 => {
                let status = [401, 404][rng.usize(..2)];
                sandbox.fail(SHOP, Fault::Status(status), calls);
                format!("push-refused {status}")
            }
            8 => {
                sandbox.fail("externalcontact/mark_tag", Fault::Errcode(-1), calls);
                "tagging-fails".into()
            }
            _ => {
                let lag = rng.i64(0..=2 * SECOND);
                sandbox.set_lag(lag);
                format!("lag {lag}")
            }
        };
        self.tell(what);
    }

    /// One receiver or endpoint fails every call. Twenty seconds after the first, that is a problem.
    pub fn long_outage(&mut self) {
        let outages = [
            (BRIDGE, Fault::Status(503), "sends_failing"),
            (SHOP, Fault::Status(404), "sends_failing"),
            ("kf/send_msg", Fault::Errcode(-1), "sends_failing"),
            ("kf/sync_msg", Fault::Errcode(48002), "kf_failing"),
            ("externalcontact/get", Fault::Errcode(48002), "refetch_failing"),
            ("user/get", Fault::Errcode(-1), "directory_failing"),
        ];
        let (target, fault, code) = outages[self.rng.usize(..outages.len())];
        self.site.sandbox.clear_faults();
        self.site.sandbox.fail(target, fault, When::always());
        let calls_before = self.site.sandbox.calls(target);
        self.change_customers();
        self.change_directory();
        self.deliver_events(true);
        self.say("vip", None, "woOther", target != BRIDGE);
        self.pass(4 * SECOND);
        if self.site.sandbox.calls(target) > calls_before {
            self.tell(format_args!("outage {target}"));
            self.pass(20 * SECOND);
            let problems = self.site.problems();
            let names_it = |line: &String| line.starts_with(code) || line.ends_with(target);
            assert!(problems.iter().any(names_it), "{target} fails unlisted: {problems:?}");
        }
        self.site.sandbox.clear_faults();
    }

    pub fn set_the_clock(&mut self) {
        let errors =
            [0, self.rng.i64(-HOUR..0), self.rng.i64(-9000..9000), self.rng.i64(0..2 * MINUTE)];
        let error = errors[self.rng.usize(..4)];
        let by = error - self.clock_error;
        self.site.clock.set_wall(self.site.clock.wall() + by);
        self.clock_error = error;
        self.tell(format_args!("clock is off by {error}"));
        self.excuse_repeats_if(by < 0);
    }

    fn excuse_repeats_if(&mut self, clock_is_behind: bool) {
        self.said
            .values_mut()
            .for_each(|said| said.may_repeat |= said.forgotten && clock_is_behind);
    }

    pub fn crash(&mut self) {
        self.work_a_little();
        self.tell("crash");
        self.site.crash();
        self.runner.start(&mut self.site);
    }

    pub fn back_up(&mut self) {
        self.work_a_little();
        self.tell(format_args!("backup {}", self.backups.len()));
        let site = &self.site;
        let file = site.folder.path().join(format!("backup-{}.db", self.backups.len()));
        let corp_id = &site.sandbox.credentials().corp_id;
        backup::make(&site.data_dir(), corp_id, Destination::File(&file), site.clock.wall())
            .unwrap();
        let (messages, events) = (self.held.clone(), self.callbacks.acknowledged.clone());
        self.backups.push(Backup { file, messages, events });
    }

    /// Any backup, over the database or onto an empty disk.
    pub fn restore(&mut self) {
        let Some(Backup { file, messages, events }) = self.rng.choice(&self.backups).cloned()
        else {
            return self.back_up();
        };
        self.work_a_little();
        self.site.crash();
        if self.rng.bool() {
            self.tell("disk-lost");
            std::fs::remove_dir_all(self.site.data_dir()).unwrap();
            self.has_lost_a_disk = true;
            // Only that disk may have known that a ticket was spent.
            self.unpaid_tickets += 1;
            self.callbacks.send_again(&events);
            // Of what was said to 微信客服, the backup may hold only the notification.
            for (text, said) in &mut self.said {
                said.forgotten |= said.by_kf || !messages.contains(text);
            }
            self.excuse_repeats_if(self.clock_error < 0);
        }
        // It takes at least as long as a pull lags.
        self.site.clock.advance(self.rng.i64(2 * SECOND..20 * SECOND));
        self.tell(format_args!("restore {}", file.file_name().unwrap().display()));
        let corp_id = &self.site.sandbox.credentials().corp_id;
        let report = restore(&file, &self.site.data_dir(), corp_id).unwrap();
        assert_eq!(report.carried.unreadable, [""; 0]);
        self.held = messages;
        self.said.values_mut().for_each(|said| said.predates_restore = true);
        self.entitlements.after_restore();
        self.runner.start(&mut self.site);
        // Codes that a lost disk knew have to be settled by hand before offers may resume.
        if !self.has_lost_a_disk {
            assert_eq!(self.site.request("DELETE", "/v1/pauses/offers", "").0, 204);
        }
    }
}
