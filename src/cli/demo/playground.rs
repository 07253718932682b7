//! What the console can ask of the demo's sandbox: a chat, and a simulated sale.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::shop::{FRIENDS, OWNER, PASSPHRASE, SALE, VIPS, customer};
use crate::http::admin::demo::{Heard, Listener, Playground, Spoken, Utterance};
use crate::model::message::channels;
use crate::model::time::{MINUTE, Millis};
use crate::ops::Rejection;
use crate::sandbox::{BRIDGE, Contact, Fault, Sandbox, When};

const BY_QR_CODE: u8 = 3;
const RUSH_ROUNDS: usize = 20;
/// How long the gateway takes for each send. A VIP's sends leave one after another, so the whole
/// rush takes about a minute.
const RUSH_STALL: Millis = MINUTE / RUSH_ROUNDS as Millis;

pub struct Chat {
    pub sandbox: Arc<Sandbox>,
}

impl Chat {
    fn introduce(&self, sender: &str, nickname: &str, chat: Option<&str>) -> Result<()> {
        let sandbox = &self.sandbox;
        let group = sandbox.groups().into_iter().find(|group| Some(&*group.chat_id) == chat);
        let owner = group.as_ref().map_or(OWNER, |group| &group.owner);
        sandbox.announce(sandbox.add_contact(owner, sender, Contact::named(nickname)))?;
        chat.map_or(Ok(()), |chat| {
            sandbox.announce(sandbox.join_group(chat, &[sender], BY_QR_CODE))
        })
    }
}

impl Playground for Chat {
    fn say(
        &self,
        Utterance { sender, chat_id, channel, text, nickname }: Utterance,
    ) -> Result<Spoken> {
        let (sandbox, chat) = (&self.sandbox, chat_id.as_deref().filter(|chat| !chat.is_empty()));
        let fits = |text: &str, most: usize| (1..=most).contains(&text.len());
        ensure!(
            fits(&sender, 64)
                && fits(&text, 2048)
                && nickname.as_ref().is_none_or(|name| fits(name, 256)),
            Rejection::invalid(
                "give a sender of up to 64 bytes, a text of up to 2,048, and any nickname in 256"
            )
        );
        if let Some(nickname) = nickname {
            self.introduce(&sender, &nickname, chat)?;
        }
        let cursor = sandbox.delivered_count();
        if channel.as_deref() == Some(channels::ARCHIVE) {
            let chat = chat.ok_or(Rejection::invalid("the archive hears only groups; pick one"))?;
            sandbox.archive_says(chat, &sender, &text);
            return Ok(Spoken { cursor });
        }
        let event = match channel.as_deref() {
            Some(channels::KF) => sandbox.kf_says(&sender, &text),
            Some(channels::APP) => sandbox.staff_says(&sender, &text),
            _ => {
                sandbox.bridge_message(&format!("chat-{}", fastrand::u64(..)), chat, &sender, &text)
            }
        };
        let status = sandbox.deliver(&event);
        ensure!(
            status == 200,
            Rejection::invalid(format!("the public listener answered {status}"))
        );
        Ok(Spoken { cursor })
    }

    fn heard(&self, Listener { person, cursor }: &Listener) -> Vec<Heard> {
        let deliveries = self.sandbox.delivered().into_iter().enumerate().skip(*cursor);
        deliveries
            .filter(|(_, sent)| {
                sent.to.iter().chain(&sent.mentions).any(|id| id.eq_ignore_ascii_case(person))
            })
            .map(|(place, sent)| Heard { place, chat_id: sent.chat, text: sent.text })
            .collect()
    }

    fn rush(&self) -> Result<()> {
        let (sandbox, run) = (&self.sandbox, fastrand::u64(..));
        sandbox.fail(
            BRIDGE,
            Fault::StallBefore(RUSH_STALL),
            When::next((VIPS * RUSH_ROUNDS) as u64),
        );
        let messages = Vec::from_iter((0..FRIENDS * RUSH_ROUNDS).map(|n| {
            sandbox.bridge_message(
                &format!("rush-{run}-{n}"),
                Some(SALE),
                &customer(n % FRIENDS),
                PASSPHRASE,
            )
        }));
        ensure!(
            sandbox.deliver_all(&messages, 32).iter().all(|&status| status == 200),
            "a message was refused"
        );
        Ok(())
    }
}
