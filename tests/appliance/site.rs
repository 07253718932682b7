//! One company under test: the real appliance on real sockets and a real file, the sandbox, and a
//! clock that moves only when a test says so.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use wecom_edge::app::{Appliance, Worker};
use wecom_edge::archive::Launcher;
use wecom_edge::config::{Config, ConfigError};
use wecom_edge::model::time::{Clock, MINUTE, Millis, SECOND};
use wecom_edge::sandbox::{Contact, Delivered, Event, Sandbox, archive};
use wecom_edge::stage::Next;

pub const START: Millis = 1_800_000_000_000;

/// The contract's rule, with its tag named both ways by different tests.
pub const VIP_RULE: &str = r#"
[[rule]]
name = "vip"
keywords = ["金卡口令"]
cooldown_s = 0
  [[rule.case]]
  tags = ["等级/金卡"]
  private = "link for {{ customer.name }}"
  [[rule.case]]
  relation = "stranger"
  reply = "add the owner"
  [[rule.case]]
  reply = "see the notice"
"#;

pub struct Site {
    pub running: Option<(Vec<Worker>, Appliance)>,
    pub sandbox: Sandbox,
    pub clock: Clock,
    pub folder: tempfile::TempDir,
    pub http: ureq::Agent,
    extra: String,
    told: usize,
    messages: u64,
}

impl Site {
    /// An empty company, with the appliance not started. `extra` is merged into the config, with
    /// `@SHOP@`, `@KF@` and `@BACKUP@` filled in. A bare `[archive]` reads the sandbox's archive.
    pub fn empty(extra: &str) -> Self {
        Self::on(Clock::manual(START), extra)
    }

    fn on(clock: Clock, extra: &str) -> Self {
        Self {
            running: None,
            sandbox: Sandbox::start(clock.sibling()).unwrap(),
            clock,
            folder: tempfile::tempdir().unwrap(),
            http: ureq::Agent::config_builder()
                .proxy(None)
                .http_status_as_error(false)
                .build()
                .into(),
            extra: extra.into(),
            told: 0,
            messages: 0,
        }
    }

    /// `lin` owns `wrSale`. `wmVip` is lin's gold card, `wmFriend` lin's plain contact, `wmZhouVip`
    /// is `zhou`'s gold card, and `wmNobody` is nobody's contact.
    pub fn seeded(extra: &str) -> Self {
        Self::empty(extra).with_company()
    }

    /// For tests of the real binary, which has the real clock.
    pub fn seeded_in_real_time(extra: &str) -> Self {
        Self::on(Clock::system(), extra).with_company()
    }

    fn with_company(self) -> Self {
        let sandbox = &self.sandbox;
        sandbox.seed(|| {
            sandbox.add_staff("Lin", "林", &[]);
            sandbox.add_staff("zhou", "周", &[]);
            sandbox.create_tag_group("etLevels", "等级");
            sandbox.create_tag("etLevels", "etGold", "金卡");
            sandbox.create_tag("etLevels", "etSilver", "银卡");
            let gold = |name, phones| Contact { tags: &["etGold"], phones, ..Contact::named(name) };
            sandbox.add_contact("Lin", "wmVip", gold("阿禾", &["13800000001"]));
            sandbox.add_contact(
                "Lin",
                "wmFriend",
                Contact {
                    personal_tags: &["金卡"], unionid: "oFriend", ..Contact::named("小满")
                },
            );
            sandbox.add_contact("zhou", "wmZhouVip", gold("青禾", &[]));
            sandbox.create_group(
                "wrSale",
                "秋茶",
                "Lin",
                &["wmVip", "wmFriend", "wmZhouVip", "wmNobody"],
            );
        });
        self
    }

    /// Seeded, started and imported.
    pub fn ready(extra: &str) -> Self {
        Self::seeded(extra).started()
    }

    pub fn started(mut self) -> Self {
        self.start();
        self.settle();
        self.sandbox.reset_counts();
        self
    }

    pub fn data_dir(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// Writes the config file and returns its path.
    pub fn config_file(&self) -> PathBuf {
        let extra = (self.extra.replace("@SHOP@", &self.sandbox.shop_url()))
            .replace("@KF@", &self.sandbox.credentials().kf_account)
            .replace("@BACKUP@", &self.sandbox.backup_api_base());
        let mut config: toml::Table =
            self.sandbox.config_with(self.data_dir(), &extra).unwrap().parse().unwrap();
        for section in ["server", "admin"] {
            let section = config.entry(section).or_insert_with(|| toml::Table::new().into());
            section.as_table_mut().unwrap().entry("listen").or_insert("127.0.0.1:0".into());
        }
        let file = self.folder.path().join("wecom-edge.toml");
        std::fs::write(&file, config.to_string()).unwrap();
        file
    }

    pub fn configure(&mut self, extra: &str) {
        self.extra = extra.into();
    }

    pub fn reload(&mut self, extra: &str) -> Result<(), ConfigError> {
        self.configure(extra);
        self.config_file();
        self.app().reloader.reload()
    }

    pub fn start(&mut self) {
        self.clock = self.clock.sibling();
        let config = Config::load(&self.config_file()).unwrap();
        let launcher = match &config.archive {
            Some(section) if !section.library.ends_with(archive::LIBRARY) => {
                Launcher::Program(env!("CARGO_BIN_EXE_wecom-edge-archive").into())
            }
            _ => self.sandbox.archive_launcher(),
        };
        let (appliance, workers) = Appliance::assemble(config, self.clock.clone()).unwrap();
        appliance.hub.archive.set_launcher(launcher);
        self.sandbox.connect(&format!("http://{}", appliance.public));
        self.running = Some((workers, appliance));
    }

    /// Loses everything that only memory held: no stage gets to finish.
    pub fn crash(&mut self) {
        let (workers, appliance) = self.running.take().unwrap();
        let hub = std::sync::Arc::downgrade(&appliance.hub);
        drop((workers, appliance));
        wait_until("the appliance has let go of its folder", || {
            hub.strong_count() == 0 && wecom_edge::store::file::Lock::take(&self.data_dir()).is_ok()
        });
    }

    pub fn restart(&mut self) {
        self.crash();
        self.start();
    }

    pub fn app(&self) -> &Appliance {
        &self.running.as_ref().unwrap().1
    }

    pub fn workers(&mut self) -> &mut Vec<Worker> {
        &mut self.running.as_mut().unwrap().0
    }

    /// Steps the stages that `include` names until none can do more without time passing, and
    /// returns when one next can.
    pub fn work_only(&mut self, include: impl Fn(&str) -> bool) -> Millis {
        let began = Instant::now();
        loop {
            assert!(began.elapsed() < Duration::from_secs(120), "a stage never comes to rest");
            let chosen = self.workers().iter_mut().filter(|worker| include(worker.name));
            let nexts: Vec<Next> = chosen.map(|worker| worker.stage.step().unwrap()).collect();
            if nexts.contains(&Next::Now) {
                continue;
            }
            if nexts.iter().any(|next| matches!(next, Next::Awaiting(_))) {
                std::thread::sleep(Duration::from_micros(200));
                continue;
            }
            let times = nexts
                .into_iter()
                .filter_map(|next| if let Next::At(at) = next { Some(at) } else { None });
            return times.min().unwrap_or(Millis::MAX);
        }
    }

    pub fn work(&mut self) -> Millis {
        self.work_only(|_| true)
    }

    /// Lets `length` pass, with every stage working as it falls due.
    pub fn pass(&mut self, length: Millis) {
        let end = self.clock.now() + length;
        while self.clock.now() < end {
            let next = self.work().min(end);
            self.clock.advance((next - self.clock.now()).max(1));
        }
        self.work();
    }

    pub fn is_settled(&self) -> bool {
        let status = self.status();
        status["ready"] == true
            && status["pending"].as_object().unwrap().values().all(|count| count == 0)
    }

    /// Lets time pass until nothing is left to happen, and returns how much did.
    pub fn settle(&mut self) -> Millis {
        let began = self.clock.now();
        loop {
            let next = self.work();
            let now = self.clock.now();
            if self.is_settled() {
                return now - began;
            }
            assert!(now - began < 90 * MINUTE, "never settles: {}", self.status());
            self.clock.advance((next - now).clamp(1, SECOND));
        }
    }

    pub fn request(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> (u16, Value) {
        let (status, text) = self.request_text(method, path, body);
        (status, serde_json::from_str(&text).unwrap_or_default())
    }

    pub fn request_text(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> (u16, String) {
        self.request_at(&self.app().admin.to_string(), method, path, body)
    }

    /// For an appliance in another process.
    pub fn request_at(
        &self,
        admin: &str,
        method: &str,
        path: &str,
        body: impl AsRef<[u8]>,
    ) -> (u16, String) {
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("http://{admin}{path}"))
            .header("authorization", format!("Bearer {}", self.sandbox.credentials().admin_token));
        let mut response = match body.as_ref() {
            [] => self.http.run(request.body(()).unwrap()),
            body => self.http.run(request.body(body).unwrap()),
        }
        .unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    pub fn get(&self, path: &str) -> Value {
        let (status, body) = self.request("GET", path, "");
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    pub fn post(&self, path: &str, body: Value) -> (u16, Value) {
        self.request("POST", path, body.to_string())
    }

    pub fn status(&self) -> Value {
        self.get("/v1/status")
    }

    /// What is listed as wrong, each as `code subject`.
    pub fn problems(&self) -> Vec<String> {
        let line = |problem: &Value| {
            format!(
                "{} {}",
                problem["code"].as_str().unwrap(),
                problem["subject"].as_str().unwrap()
            )
        };
        self.status()["problems"].as_array().unwrap().iter().map(line).collect()
    }

    /// The same, for tests in which days pass, so that a backup is overdue.
    pub fn archive_problems(&self) -> Vec<String> {
        self.problems().into_iter().filter(|line| line.starts_with("archive_")).collect()
    }

    /// Reconciles, and returns the report.
    pub fn sync(&mut self) -> Value {
        assert_eq!(self.post("/v1/sync", json!({})).0, 202);
        self.settle();
        self.status()["sync"]["last"].take()
    }

    pub fn relation(&self, chat: &str, id: &str) -> String {
        self.get(&format!("/v1/groups/{chat}/members/{id}"))["relation"].as_str().unwrap().into()
    }

    pub fn announce(&self, events: impl AsRef<[Event]>) {
        self.sandbox.announce(events).unwrap();
    }

    /// Acknowledged, but not yet decided. An empty `chat` is one to one.
    pub fn send(&mut self, chat: &str, sender: &str, text: &str) {
        self.messages += 1;
        let chat = Some(chat).filter(|chat| !chat.is_empty());
        assert_eq!(
            self.sandbox.bridge_say(&format!("m-{}", self.messages), chat, sender, text),
            200
        );
    }

    /// What has reached people since this was last asked.
    pub fn delivered(&mut self) -> Vec<Delivered> {
        let fresh = self.sandbox.delivered().split_off(self.told);
        self.told += fresh.len();
        assert_eq!(self.sandbox.violations(), [""; 0]);
        fresh
    }

    /// The same, as `wmVip: text` for a private message and `wrSale @wmVip: text` for a group's.
    pub fn heard(&mut self) -> Vec<String> {
        let line = |message: Delivered| {
            let mentions: String = message.mentions.iter().map(|id| format!(" @{id}")).collect();
            format!(
                "{}{mentions}: {}",
                message.chat.or(message.to).unwrap_or_default(),
                message.text
            )
        };
        self.delivered().into_iter().map(line).collect()
    }

    pub fn settled(&mut self) -> Vec<String> {
        self.settle();
        self.heard()
    }

    pub fn say(&mut self, chat: &str, sender: &str, text: &str) -> Vec<String> {
        self.send(chat, sender, text);
        self.settled()
    }

    /// As [`Site::say`], heard through the archive at its next poll.
    pub fn archive_say(&mut self, chat: &str, sender: &str, text: &str) -> Vec<String> {
        self.sandbox.archive_says(chat, sender, text);
        self.pass(SECOND);
        self.settled()
    }

    /// The counts of `records_dropped_total` for a channel, each as `reason count`, sorted.
    pub fn dropped(&self, channel: &str) -> Vec<String> {
        let metrics = self.request_text("GET", "/metrics", "").1;
        let prefix = format!("wecom_records_dropped_total{{channel=\"{channel}\",reason=\"");
        let counts = metrics.lines().filter_map(|line| line.strip_prefix(&prefix));
        let mut counts: Vec<String> = counts.map(|count| count.replace("\"}", "")).collect();
        counts.sort();
        counts
    }

    /// The trail of the newest message.
    pub fn trail(&self) -> Value {
        self.get("/v1/inbox?limit=1")["items"][0]["trail"].take()
    }

    pub fn db(&self) -> rusqlite::Connection {
        let flags = rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY;
        rusqlite::Connection::open_with_flags(self.data_dir().join("wecom-edge.db"), flags).unwrap()
    }

    pub fn count(&self, rows: &str) -> i64 {
        self.db().query_row(&format!("SELECT count(*) FROM {rows}"), [], |row| row.get(0)).unwrap()
    }

    pub fn assert_index_equals_a_fresh_load(&self) {
        let store = &self.app().hub.store;
        let fresh = store.fresh_index().unwrap();
        assert!(*store.index() == fresh, "the index differs from a fresh load");
    }
}

pub const NOTHING: [&str; 0] = [];

/// For what another thread or process does in real time.
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}
