//! Sends to a bridge, in our own format or through the templates of a gateway's mapping.

use std::sync::LazyLock;

use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment};
use serde_json::{Value, json};

use super::pointers::{first_text, matches_all, matches_any};
use crate::channel::{Channel, Delivery, Limits, SendOutcome};
use crate::config::bridge::{Bridge, Outbound};
use crate::config::{Config, ConfigError};
use crate::model::json;
use crate::model::outgoing::Outgoing;
use crate::model::pace::Quota;
use crate::model::template_limits::within_limits;
use crate::model::time::Millis;
use crate::net::{Http, Reply};

/// Every `{{ value }}` is rendered as JSON, quotes included, so no text can alter the body's structure.
static BODIES: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| AutoEscape::Json);
    environment.set_fuel(Some(100_000));
    environment
});

pub struct Sender {
    pub config: Bridge,
    pub http: Http,
}

fn template<'a>(mapping: &'a Outbound, outgoing: &Outgoing) -> Option<&'a String> {
    if !outgoing.to_group {
        mapping.private.as_ref()
    } else if outgoing.mentions.is_empty() {
        mapping.group.as_ref().or(mapping.group_mention.as_ref())
    } else {
        mapping.group_mention.as_ref().or(mapping.group.as_ref())
    }
}

fn render(source: &str, Delivery { id, outgoing }: &Delivery) -> Result<String, String> {
    let mut values = json!(outgoing.extras.fields);
    values["id"] = json!(id);
    values["text"] = json!(outgoing.text);
    if outgoing.to_group {
        values["chat_id"] = json!(outgoing.target);
        values["mentions"] = json!(outgoing.mentions);
    } else {
        values["to"] = json!(outgoing.target);
        // Without these, no template can address a private text to the group.
        values["vendor_chat"] = Value::Null;
        values["chat_name"] = Value::Null;
    }
    let body = within_limits(source, || BODIES.render_str(source, Serde(values)))
        .map_err(|error| error.to_string())?;
    match serde_json::from_str::<Value>(&body) {
        Ok(_) => Ok(body),
        Err(_) => Err(
            "it does not give JSON; write {{ text }} without quotes, since values bring their own"
                .into(),
        ),
    }
}

/// Renders each body template with sample values, to find its faults when the config is loaded.
pub fn check_templates(config: &Config) -> Result<(), ConfigError> {
    for (name, bridge) in &config.bridges {
        let Some(mapping) = &bridge.outbound else { continue };
        let bodies = [
            ("group", &mapping.group),
            ("group_mention", &mapping.group_mention),
            ("private", &mapping.private),
        ];
        for (key, source) in bodies {
            let Some(source) = source else { continue };
            let outgoing = Outgoing {
                to_group: key != "private",
                mentions: vec!["a".into()],
                text: "a".into(),
                ..Outgoing::default()
            };
            render(source, &Delivery { id: "ob-1".into(), outgoing }).map_err(|problem| {
                config.error(format!("bridge.{name}.outbound.{key}"), problem)
            })?;
        }
    }
    Ok(())
}

/// Reads the outcome of a send from the gateway's reply.
fn read_reply(mapping: &Outbound, reply: &Reply) -> Result<Option<Value>, SendOutcome> {
    let body: Value = json::parse(&reply.body).unwrap_or_default();
    if matches_any(&body, &mapping.duplicate) {
        return Ok(None);
    }
    // Strings are left out of the error, because they may quote the message.
    let pointers = mapping.success.iter().flatten().map(|(pointer, _)| pointer);
    let found = pointers.filter_map(|pointer| body.pointer(pointer));
    let codes: Vec<&Value> = found.filter(|code| !code.is_string()).collect();
    let why = format!("the gateway answered {}", json!(codes));
    match reply.status {
        _ if matches_any(&body, &mapping.retry) => Err(SendOutcome::Retry(why)),
        200..300 if mapping.success.iter().all(|success| matches_all(&body, success)) => {
            Ok(first_text(&body, &mapping.receipt).map(|receipt| json!({"receipt": receipt})))
        }
        200..300 if body.is_null() => {
            Err(SendOutcome::Unknown("the gateway's reply is not JSON".into()))
        }
        200..300 => Err(SendOutcome::Refused(why)),
        status => Err(SendOutcome::from_status(status)),
    }
}

impl Sender {
    fn send_in_our_format(&self, url: &str, delivery: &Delivery) -> Result<(), SendOutcome> {
        let Delivery { id, outgoing: Outgoing { target, mentions, text, to_group, .. } } = delivery;
        let body = if *to_group {
            json!({"id": id, "chat_id": target, "mentions": mentions, "text": text})
        } else {
            json!({"id": id, "to": target, "text": text})
        };
        let bearer = format!("Bearer {}", self.config.token.expose());
        let reply =
            self.http.post(url, &[("authorization", &bearer)], body.to_string().as_bytes())?;
        match reply.status {
            200..300 => Ok(()),
            status => Err(SendOutcome::from_status(status)),
        }
    }
}

impl Channel for Sender {
    fn limits(&self) -> Limits {
        let chat = self.config.chat_per_minute.0;
        Limits {
            // Spread out, so that a burst of replies gathers into a few merged ones.
            each_group: Some(Quota::spread(chat)),
            each_person: Some(Quota::at_once(chat, None)),
            merges: true,
            ..Limits::overall(self.config.send_per_minute.0)
        }
    }

    fn refuses(&self, outgoing: &Outgoing) -> Option<&'static str> {
        let mapping = self.config.outbound.as_ref();
        let has_format = mapping.is_none_or(|mapping| template(mapping, outgoing).is_some());
        if has_format && self.config.send_url.is_some() {
            None
        } else if outgoing.to_group {
            Some("this bridge cannot post into a group; give it a send_url")
        } else {
            Some("there is no private route; give the bridge a send_url, or set private_via")
        }
    }

    fn max_bytes(&self, _: &Outgoing) -> usize {
        self.config.max_bytes.0 as usize
    }

    fn drops_repeats_for(&self, _: &Outgoing) -> Millis {
        if self.config.outbound.as_ref().is_none_or(|mapping| mapping.deduplicates) {
            Millis::MAX
        } else {
            0
        }
    }

    fn send(&self, delivery: &Delivery) -> Result<Option<Value>, SendOutcome> {
        let unroutable = || SendOutcome::Refused("this bridge cannot send it".into());
        let mut url = self.config.send_url.clone().ok_or_else(unroutable)?.0;
        let Some(mapping) = &self.config.outbound else {
            self.send_in_our_format(url.as_str(), delivery)?;
            return Ok(None);
        };
        let body = render(template(mapping, &delivery.outgoing).ok_or_else(unroutable)?, delivery)
            .map_err(SendOutcome::Refused)?;
        for (name, value) in &mapping.query {
            url.query_pairs_mut().append_pair(name, value.expose());
        }
        let headers: Vec<_> =
            mapping.headers.iter().map(|(name, value)| (name.as_str(), value.expose())).collect();
        read_reply(mapping, &self.http.post(url.as_str(), &headers, body.as_bytes())?)
    }
}
