//! Everyone writes at once and everyone is answered, on each channel and by each kind of rule.

use anyhow::{Result, ensure};
use wecom_edge::sandbox::{Event, Organisation, Population, Sandbox};

use super::Bench;
use super::wide::intents;
use crate::appliance::{Settings, UNPACED};
use crate::company::Company;
use crate::load::CONNECTIONS;
use crate::process::FAST_POLL;
use crate::report::{self, Table, figure, heading, whole};
use crate::rounds::Server;

const RULES: &str = r#"
[[rule]]
name = 'hours'
keywords = ['几点开门']
case = [{ reply = '每天九点开门' }]

[[rule]]
name = 'refund'
intent = 'refund'
case = [{ reply = '七天内可退' }]

[[rule]]
name = 'coupon'
keywords = ['领券']
case = [{ relation = 'friend', offer = 'coupon', private = '您的券：{{ offer.link }}' }]

[offer.coupon]
url = 'https://shop.example/coupon?code={{ code }}'
stock = 1000000

[[rule]]
name = 'cancel'
keywords = ['取消订单']
case = [{ relation = 'friend', dialogue = 'cancel' }]

[dialogue.cancel]
ask = [{ slot = 'order', prompt = '请提供订单号', pattern = 'A\d{4}' }]
confirm = '确认取消 {{ slots.order }}？'
call = '@SHOP@'
done = '已取消 {{ slots.order }}'
"#;

#[derive(Clone, Copy, PartialEq)]
enum Channel {
    App,
    Bridge,
    Kf,
    BotUrl,
    BotSocket,
}

const KEYWORD: &[&str] = &["请问周末几点开门"];

/// Each scenario's label, its channel, and what each person says, turn by turn.
const SCENARIOS: [(&str, Channel, &[&str]); 8] = [
    ("A keyword, to the app", Channel::App, KEYWORD),
    ("In 微信客服", Channel::Kf, KEYWORD),
    ("To the smart bot, by URL", Channel::BotUrl, KEYWORD),
    ("To the smart bot, by WebSocket", Channel::BotSocket, KEYWORD),
    ("By bridge", Channel::Bridge, KEYWORD),
    ("An intent, by bridge", Channel::Bridge, &["不想要了，我要退款"]),
    ("Claiming an offer, by bridge", Channel::Bridge, &["领券"]),
    (
        "A dialogue of three turns and a call, by bridge",
        Channel::Bridge,
        &["取消订单", "A1234", "确认"],
    ),
];

pub fn run(bench: &Bench) -> Result<()> {
    heading(
        "Bursts",
        "Milliseconds from the first message to the last answer's arrival, when each person writes \
         once a turn and every pace is lifted. One run each.",
    );
    let crowds = [bench.size.employees / 10, bench.size.employees];
    let [few, many] = crowds.map(|people| format!("{} people", whole(people)));
    let table = Table::new(&["Scenario", &few, &many]);
    for (name, channel, turns) in SCENARIOS {
        let cell = |people| {
            time_scenario(bench, channel, turns, people)
                .map_or_else(|why| report::could_not_run(&why), figure)
        };
        table.row(name, crowds.map(cell));
    }
    Ok(())
}

fn time_scenario(bench: &Bench, channel: Channel, turns: &[&str], people: usize) -> Result<f64> {
    let population = Population { relations: people, ..bench.size.small };
    let company = Company::create(population, people)?.without_quotas();
    let sandbox = &company.sandbox;
    let extra =
        RULES.replace("@SHOP@", &sandbox.shop_url()) + &intents()? + &channel.config(sandbox);
    let settings = Settings { sends_to_sandbox_bridge: true, extra, ..Settings::default() };
    let appliance = bench.new_appliance(&company, &settings)?.settled()?;
    sandbox.connect(&format!("http://{}", appliance.address()));
    let is_connected = || Ok(channel != Channel::BotSocket || sandbox.bot_is_subscribed());
    appliance.process.wait_until("the smart bot's connection", FAST_POLL, is_connected)?;
    let mut millis = 0.0;
    for (turn, text) in (1..).zip(turns) {
        let said =
            Vec::from_iter((0..people).map(|person| channel.say(sandbox, person, turn, text)));
        let is_answered = || Ok(sandbox.delivered_count() >= turn * people);
        millis += report::time(|| {
            let is_taken = match channel {
                Channel::BotSocket => said.iter().all(|event| sandbox.bot_push(event)),
                _ => sandbox.deliver_all(&said, CONNECTIONS).iter().all(|&status| status == 200),
            };
            ensure!(is_taken, "a message was refused");
            appliance.process.wait_until("the answers", FAST_POLL, is_answered)
        })?;
    }
    let _idle = appliance.settled()?;
    let (answers, wanted) = (sandbox.delivered_count(), turns.len() * people);
    ensure!(answers == wanted, "{answers} answers to {wanted} messages");
    Ok(millis)
}

impl Channel {
    fn config(self, sandbox: &Sandbox) -> String {
        let all = sandbox.credentials();
        let unpaced = format!("chat_per_minute = {UNPACED}");
        match self {
            Self::App | Self::Bridge => String::new(),
            Self::Kf => format!("[kf]\naccounts = ['{}']", all.kf_account),
            Self::BotUrl => format!(
                "[smartbot]\ntoken = '{}'\nencoding_aes_key = '{}'\n{unpaced}",
                all.bot.token, all.bot.encoding_aes_key
            ),
            Self::BotSocket => format!(
                "[smartbot]\nbot_id = '{}'\nsecret = '{}'\nsocket_url = '{}'\n{unpaced}",
                all.bot_id,
                all.bot_secret,
                sandbox.bot_socket_url()
            ),
        }
    }

    fn say(self, sandbox: &Sandbox, person: usize, turn: usize, text: &str) -> Event {
        let (employee, customer) =
            (Organisation::person_id(person), Population::customer_id(person));
        match self {
            Self::App => sandbox.staff_says(&employee, text),
            Self::Kf => sandbox.kf_says(&customer, text),
            Self::BotUrl | Self::BotSocket => sandbox.bot_message(None, &employee, text),
            Self::Bridge => {
                sandbox.bridge_message(&format!("{turn}-{person}"), None, &customer, text)
            }
        }
    }
}
