//! Checks that span keys. Patterns and templates are checked where they are compiled, in `bot`.

use std::collections::HashSet;

use super::rules::{Case, Rule, Trigger};
use super::{Config, ConfigError, Moment, Secret};
use crate::model::condition::{AttributeTest, AttributeTests};
use crate::model::join::Relation;
use crate::model::message::channels;
use crate::model::parcel::Rich;

type Checked = Result<(), ConfigError>;

const MAX_KF_ACCOUNTS: usize = 200;

impl Config {
    fn require(&self, holds: bool, key: &str, remedy: &str) -> Checked {
        if holds { Ok(()) } else { Err(self.error(key, remedy)) }
    }

    pub(super) fn check(&self) -> Checked {
        self.check_wecom()?;
        self.check_channels()?;
        self.check_archive()?;
        self.check_org()?;
        self.check_access()?;
        for (at, level) in self.vip_levels.iter().enumerate() {
            let key = format!("vip[{at}]");
            self.require(level.level > 0, &format!("{key}.level"), "levels start at 1")?;
            let selects = !level.tags.is_empty() || !level.attributes.is_empty();
            self.require(selects, &key, "give it `tags` or `attributes`")?;
            self.check_attributes(&level.attributes, &key)?;
        }
        let mut names = HashSet::new();
        for (at, intent) in self.intents.iter().enumerate() {
            let key = format!("intent[{at}]");
            self.require(names.insert(&intent.name), &key, "give each intent its own name")?;
            let taught = intent.examples.iter().any(|example| !example.trim().is_empty());
            self.require(taught, &format!("{key}.examples"), "give some; ten work well")?;
        }
        let threshold = self.models.intent_threshold.unwrap_or_default();
        self.require((0.0..=1.0).contains(&threshold), "models.intent_threshold", "use 0 to 1")?;
        for (name, offer) in &self.offers {
            self.check_span(offer.starts.zip(offer.ends), &format!("offer.{name}"))?;
        }
        for (name, dialogue) in &self.dialogues {
            let acts = dialogue.call.is_some() || dialogue.done.is_some();
            self.require(acts, &format!("dialogue.{name}"), "give it `call` or `done`")?;
        }
        names.clear();
        for (at, rule) in self.rules.iter().enumerate() {
            let key = format!("rule[{at}]");
            let fresh = !rule.name.is_empty() && names.insert(&rule.name);
            self.require(fresh, &format!("{key}.name"), "give each rule its own name")?;
            self.check_rule(rule, &key)?;
        }
        Ok(())
    }

    fn check_span(&self, span: Option<(Moment, Moment)>, key: &str) -> Checked {
        let zone = &self.timezone;
        let ordered = span.is_none_or(|(starts, ends)| starts.as_start(zone) < ends.as_end(zone));
        self.require(ordered, &format!("{key}.ends"), "put it after `starts`")
    }

    fn check_aes_key(&self, key: &Secret, section: &str) -> Checked {
        let key = key.expose();
        self.require(
            key.len() == 43
                && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte)),
            &format!("{section}.encoding_aes_key"),
            "copy all 43 letters and digits of the EncodingAESKey from WeCom's console",
        )
    }

    fn check_wecom(&self) -> Checked {
        let wecom = &self.wecom;
        let remedy = "copy the 企业ID from 我的企业 in WeCom's console";
        self.require(!wecom.corp_id.is_empty(), "wecom.corp_id", remedy)?;
        self.check_aes_key(&wecom.app.encoding_aes_key, "wecom.app")?;
        if let Some(directory) = &wecom.directory {
            self.check_aes_key(&directory.encoding_aes_key, "wecom.directory")?;
        }
        let bases = [
            ("api_base", Some(&wecom.api_base)),
            ("backup_api_base", wecom.backup_api_base.as_ref()),
        ];
        for (key, base) in bases {
            let bare = base
                .is_none_or(|base| !base.base().ends_with("/cgi-bin") && base.0.query().is_none());
            self.require(
                bare,
                &format!("wecom.{key}"),
                "end it before \"/cgi-bin\", which is appended",
            )?;
        }
        let proxy_parses = wecom.proxy.as_ref().is_none_or(|proxy| {
            url::Url::parse(proxy.expose())
                .is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
        });
        self.require(proxy_parses, "wecom.proxy", "write it as \"http://host:port\"")?;
        let breaker = &wecom.breaker;
        let rising =
            [0.0, breaker.alert_percent, breaker.backup_percent, breaker.plain_text_percent, 100.0];
        let remedy = "keep alert_percent <= backup_percent <= plain_text_percent, within 0 to 100";
        self.require(rising.is_sorted(), "wecom.breaker", remedy)?;
        self.require(
            breaker.consecutive > 0,
            "wecom.breaker.consecutive",
            "give a number above 0",
        )?;
        let apart = self.server.listen != self.admin.listen || self.admin.listen.port() == 0;
        self.require(apart, "admin.listen", "use another port than server.listen")
    }

    fn check_channels(&self) -> Checked {
        let has_webhook = self.alerts.iter().all(|to| self.webhooks.contains_key(&to.webhook));
        self.require(has_webhook, "alerts.webhook", "add a [webhook.NAME] with this name")?;
        if let Some(kf) = &self.kf {
            let count = kf.accounts.iter().collect::<HashSet<_>>().len();
            let is_sound = count == kf.accounts.len()
                && count <= MAX_KF_ACCOUNTS
                && !kf.accounts.contains(&String::new());
            let remedy = format!(
                "list up to {MAX_KF_ACCOUNTS} open_kfids, each once, or remove the key to serve every account"
            );
            self.require(is_sound, "kf.accounts", &remedy)?;
        }
        if let Some(archive) = &self.archive {
            self.check_private_route(archive.private_via.as_deref(), "archive.private_via")?;
        }
        if let Some(bot) = &self.smartbot {
            match (&bot.token, &bot.encoding_aes_key, &bot.bot_id, &bot.secret) {
                (Some(_), Some(key), None, None) => self.check_aes_key(key, "smartbot")?,
                (None, None, Some(_), Some(_)) => {}
                _ => {
                    let remedy = "give `token` and `encoding_aes_key` (by URL), or `bot_id` and `secret` (by WebSocket)";
                    return Err(self.error("smartbot", remedy));
                }
            }
            let is_socket = matches!(bot.socket_url.scheme(), "ws" | "wss");
            self.require(is_socket, "smartbot.socket_url", "start it with wss://")?;
            let proxy = self.wecom.proxy.as_ref().filter(|_| bot.bot_id.is_some());
            self.require(
                proxy.is_none_or(|proxy| proxy.expose().to_ascii_lowercase().starts_with("http:")),
                "wecom.proxy",
                "the smart bot's WebSocket needs an http:// proxy; its own TLS runs inside the tunnel",
            )?;
        }
        let mut names: HashSet<&str> = channels::RESERVED.into();
        let bridges = self.bridges.keys().map(|name| ("bridge", name));
        for (section, name) in bridges.chain(self.webhooks.keys().map(|name| ("webhook", name))) {
            let key = format!("{section}.{name}");
            let plain = !name.is_empty()
                && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b));
            self.require(plain, &key, "name it with letters, digits, - and _")?;
            self.require(
                names.insert(name),
                &key,
                "another channel has this name; choose another",
            )?;
        }
        for (name, bridge) in &self.bridges {
            let key = |part: &str| format!("bridge.{name}.{part}");
            self.check_private_route(bridge.private_via.as_deref(), &key("private_via"))?;
            self.require(bridge.max_bytes.0 >= 64.0, &key("max_bytes"), "allow at least 64")?;
            let one_mapping = bridge.preset.is_none() || bridge.inbound.is_none();
            self.require(one_mapping, &key("preset"), "use either `preset` or `inbound`")?;
            let sends = bridge.outbound.is_none() || bridge.send_url.is_some();
            self.require(sends, &key("outbound"), "add the bridge's `send_url`")?;
            self.require(
                bridge.outbound.as_ref().is_none_or(|mapping| mapping.success.is_some()),
                &key("outbound.success"),
                "say which replies mean sent, such as { \"/errcode\" = [0] }, or {} for any 2xx",
            )?;
            let Some(inbound) = &bridge.inbound else { continue };
            let senders = [&inbound.official_sender, &inbound.vendor_sender, &inbound.sender_name];
            let remedy =
                "say where the sender is: `official_sender`, `vendor_sender` or `sender_name`";
            self.require(senders.iter().any(|at| !at.0.is_empty()), &key("inbound"), remedy)?;
            self.require(
                !inbound.text.0.is_empty(),
                &key("inbound.text"),
                "say where the text is",
            )?;
            let acks = inbound.ack_status.is_none_or(|status| (200..300).contains(&status));
            self.require(acks, &key("inbound.ack_status"), "use 200 to 299")?;
        }
        Ok(())
    }

    fn check_private_route(&self, via: Option<&str>, key: &str) -> Checked {
        let reaches_one_person = via.is_none_or(|name| {
            self.channel_named(name).is_some()
                && !self.webhooks.contains_key(name)
                && name != channels::WELCOME
                && !(name == channels::ARCHIVE && self.archive.is_some())
        });
        self.require(
            reaches_one_person,
            key,
            "name a configured bridge, \"kf\", \"broadcast\" or \"app\"",
        )
    }

    fn check_attributes(&self, tests: &AttributeTests, key: &str) -> Checked {
        tests.iter().try_for_each(|(name, test)| {
            let sound = match test {
                AttributeTest::Between { min: Some(min), max: Some(max) } => min <= max,
                AttributeTest::Between { min, max } => min.or(*max).is_some(),
                _ => true,
            };
            self.require(
                sound,
                &format!("{key}.attributes.{name}"),
                "give `min`, `max`, or both in order",
            )
        })
    }

    fn check_rule(&self, rule: &Rule, key: &str) -> Checked {
        let on_text = !rule.keywords.is_empty() || rule.pattern.is_some() || rule.intent.is_some();
        let remedy = "give it `keywords`, `pattern` or `intent`, or else `on`";
        self.require(on_text != rule.on.is_some(), key, remedy)?;
        let known = |name: &String| self.intents.iter().any(|intent| intent.name == *name);
        let remedy = "add an [[intent]] with this name";
        self.require(rule.intent.iter().all(known), &format!("{key}.intent"), remedy)?;
        if let Some(name) = rule.channels.iter().find(|name| self.channel_named(name).is_none()) {
            let problem = format!(
                "no channel is called {name:?}; name a bridge, \"archive\", \"app\", \"kf\" or \"smartbot\""
            );
            return Err(self.error(format!("{key}.channels"), problem));
        }
        if rule.on == Some(Trigger::StrangerJoined) {
            let remedy = "name the one bridge that speaks in these groups";
            self.require(self.greeting_bridge(rule).is_some(), &format!("{key}.channels"), remedy)?;
        }
        let has_kf = rule.on != Some(Trigger::KfEnter) || self.kf.is_some();
        self.require(has_kf, &format!("{key}.on"), "add a [kf] section")?;
        self.check_span(rule.starts.zip(rule.ends), key)?;
        self.require(!rule.cases.is_empty(), key, "add a [[rule.case]] under it")?;
        (rule.cases.iter().enumerate())
            .try_for_each(|(at, case)| self.check_case(rule, case, &format!("{key}.case[{at}]")))
    }

    /// The bridge on which a `stranger_joined` rule speaks.
    pub fn greeting_bridge(&self, rule: &Rule) -> Option<&str> {
        let mut senders = self.bridges.iter().filter(|(name, bridge)| {
            bridge.send_url.is_some() && (rule.channels.is_empty() || rule.channels.contains(name))
        });
        senders.next().filter(|_| senders.next().is_none()).map(|(name, _)| name.as_str())
    }

    fn check_case(&self, rule: &Rule, case: &Case, key: &str) -> Checked {
        let part = |name: &str| format!("{key}.{name}");
        let remedy = "use \"friend\" or \"stranger\"";
        self.require(case.relation != Some(Relation::Staff), &part("relation"), remedy)?;
        // An empty list would otherwise read as "no condition" and privilege everyone.
        let listed = case
            .tags
            .as_ref()
            .is_none_or(|tags| !tags.is_empty() && !tags.contains(&String::new()));
        self.require(listed, &part("tags"), "list at least one tag, or remove the key")?;
        let possible =
            case.relation != Some(Relation::Stranger) || !case.condition().is_privileged();
        self.require(
            possible,
            &part("relation"),
            "tags, vip and attributes hold only for a friend; remove one",
        )?;
        let reachable =
            case.vip.is_none_or(|least| self.vip_levels.iter().any(|vip| vip.level >= least));
        self.require(reachable, &part("vip"), "add a [[vip]] with this level or a higher one")?;
        self.check_attributes(&case.attributes, key)?;
        self.check_private_route(case.private_via.as_deref(), &part("private_via"))?;
        let is_broadcast = |via: &Option<String>| via.as_deref() == Some(channels::BROADCAST);
        let mut bridges = self
            .bridges
            .iter()
            .filter(|(name, _)| rule.channels.is_empty() || rule.channels.contains(name));
        let archive_broadcasts = self.archive_private_via() == Some(channels::BROADCAST)
            && rule.hears_channel(channels::ARCHIVE);
        let may_broadcast = is_broadcast(&case.private_via)
            || (case.private_via.is_none()
                && (archive_broadcasts
                    || bridges.any(|(_, bridge)| is_broadcast(&bridge.private_via))));
        self.require(
            !(case.markdown && case.private.is_some() && may_broadcast),
            &part("markdown"),
            "a broadcast would show the markup as typed; write `private` as plain text",
        )?;
        if let Some(offer) = &case.offer {
            self.require(
                self.offers.contains_key(offer),
                &part("offer"),
                &format!("add [offer.{offer}]"),
            )?;
        }
        if let Some(name) = &case.dialogue {
            self.require(
                self.dialogues.contains_key(name),
                &part("dialogue"),
                &format!("add [dialogue.{name}]"),
            )?;
            self.require(case.call.is_none(), &part("call"), "move it into the dialogue")?;
        }
        let ends_a_call = case.call.is_some() || (case.done.is_none() && case.failed.is_none());
        self.require(
            ends_a_call,
            key,
            "`done` and `failed` follow a `call`; add one, or use `reply`",
        )?;
        self.require(
            case.menu.is_empty() || case.reply.is_some(),
            &part("menu"),
            "add a `reply` to head it",
        )?;
        if let Some(fault) = Rich::menu_fault(&case.menu) {
            return Err(self.error(part("menu"), fault));
        }
        self.require(
            !case.handover || self.handover.is_some(),
            &part("handover"),
            "add a [handover] section",
        )?;
        let one_use = matches!(rule.on, Some(Trigger::NewContact | Trigger::KfEnter));
        let texts =
            [&case.reply, &case.private, &case.dialogue, &case.done].into_iter().flatten().count();
        self.require(
            !one_use || texts <= 1,
            key,
            "WeCom allows one message after this event; keep one text",
        )
    }
}
