//! Sample data and background traffic for the console, added after the scenes. All of it goes
//! through the appliance.

use std::path::Path;
use std::sync::Weak;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::shop::{FRIENDS, OTHER_SALES, OTHERS_VIPS, OWNER, PASSPHRASE, SALE, VIPS, customer};
use super::{Demo, org};
use crate::ops::{import, offers, sync};
use crate::sandbox::{BRIDGE, Contact, Fault, Sandbox, When};
use crate::store::backup::{self, Destination};

const CITIES: [&str; 6] = ["杭州", "成都", "上海", "深圳", "苏州", "西安"];
/// The lines are model-written.
const LINES: [&str; 14] = [
    PASSPHRASE,
    "金卡口令，谢谢",
    "领券",
    "我的茶什么时候发货",
    "买错了想退掉",
    "今年的桂花乌龙很香",
    "有人试过冷泡吗",
    "早上好",
    "已下单",
    "这个用多少度的水泡",
    "礼盒还有吗",
    "收到了，包装很好看",
    "周末的品鉴会几点开始",
    "好喝，回购了",
];

pub fn add_sample_data(demo: &Demo, folder: &Path) -> Result<()> {
    let (sandbox, hub) = (demo.sandbox, &demo.appliance.hub);
    sandbox.seed(|| {
        open_more_groups(sandbox);
        org::open_teams(sandbox);
    });
    sync::request_sync(hub)?;
    demo.settle()?;

    let rows = (0..OTHERS_VIPS).map(|n| {
        let spend = if n < VIPS { 2400 + n * 731 % 16_000 } else { 90 + n * 53 % 2800 };
        json!({"external_userid": customer(n), "spend": spend, "city": CITIES[n % CITIES.len()]})
    });
    import::from_rows(hub, serde_json::from_value(rows.collect())?, true)?;

    let claims =
        demo.after(|| (40..130).try_for_each(|n| demo.post(SALE, &customer(n), "领券")))?;
    for claim in claims.iter().step_by(3) {
        if let Some((_, code)) = claim.text.split_once("code=") {
            offers::redeem(hub, code.into())?;
        }
    }

    demo.after(|| send_other_kinds(sandbox))?;

    // The gateway refuses three links, which leaves something to resend.
    sandbox.fail(BRIDGE, Fault::Status(403), When::next(3));
    demo.after(|| (20..23).try_for_each(|n| demo.post(SALE, &customer(n), PASSPHRASE)))?;

    let config = hub.config();
    let to = Destination::File(&folder.join("backup.db"));
    backup::make(&config.data_dir, &config.wecom.corp_id, to, hub.clock.wall()).map(drop)
}

/// One visitor of 微信客服 sends each kind of message that is not text.
fn send_other_kinds(sandbox: &Sandbox) -> Result<()> {
    let visitor = customer(12);
    for kind in ["voice", "video", "file"] {
        sandbox.announce([sandbox.kf_sends(&visitor, kind, json!({ "media_id": "sample" }))])?;
    }
    let card =
        json!({ "title": "桂花乌龙礼盒", "desc": "", "url": "https://shop.example/gift-box" });
    sandbox.announce([sandbox.kf_sends(&visitor, "link", card)])
}

fn open_more_groups(sandbox: &Sandbox) {
    sandbox.create_tag_group("etTastes", "口味");
    sandbox.create_tag("etTastes", "etRock", "岩茶");
    // These are customers of both salespeople, and only the other salesperson has tagged them 金卡.
    for n in VIPS..VIPS + 10 {
        let contact =
            Contact {
                tags: &["etGold", "etRock"], remark: "品鉴会认识", ..Contact::default()
            };
        sandbox.add_contact(OTHER_SALES, &customer(n), contact);
    }
    for (at, city) in CITIES.into_iter().enumerate() {
        let members = Vec::from_iter((at..FRIENDS + 20 * at).step_by(CITIES.len()).map(customer));
        let members = Vec::from_iter(members.iter().map(String::as_str));
        let owner = [OWNER, OWNER, OTHER_SALES][at % 3];
        sandbox.create_group(&format!("wrCity{at}"), &format!("{city}茶友会"), owner, &members);
    }
}

/// Posts a message in the sale group about once a second, until the sandbox is dropped.
pub fn chatter(sandbox: Weak<Sandbox>) {
    std::thread::spawn(move || {
        for n in 0_u64.. {
            std::thread::sleep(Duration::from_millis(fastrand::u64(100..1500)));
            let Some(sandbox) = sandbox.upgrade() else { break };
            // The first customers are left to the scenes and to whoever tries the console.
            let sender = customer(fastrand::usize(30..OTHERS_VIPS + 30));
            let line = LINES[fastrand::usize(..LINES.len())];
            sandbox.bridge_say(&format!("chatter-{n}"), Some(SALE), &sender, line);
        }
    });
}
