//! The demo's company: a tea shop, with its customers, groups and rules.

use crate::sandbox::{Contact, Sandbox};

pub const PASSPHRASE: &str = "金卡口令";
pub const SALE: &str = "wrAutumnSale";
pub const TASTING: &str = "wrTasting";
/// The VIPs of this group collect their link in 微信客服.
const MEMBERS_CLUB: &str = "wrMembers";
pub const OWNER: &str = "sales.east";
pub const OTHER_SALES: &str = "sales.west";
pub const SERVICER: &str = "service.desk";

// Customers are numbered from 0. Each constant ends a range that starts at the one before it.
/// The owner's VIPs.
pub const VIPS: usize = 150;
/// The owner's other customers.
pub const FRIENDS: usize = 200;
/// The other salesperson's VIPs.
pub const OTHERS_VIPS: usize = 250;
/// People who are nobody's customers.
pub const CROWD: usize = 500;

pub fn customer(number: usize) -> String {
    format!("wmCustomer{number:03}")
}

pub fn name(number: usize) -> String {
    let teas = ["龙井", "普洱", "乌龙", "茉莉", "白茶", "桂花", "岩茶"];
    let moods = ["清风", "小院", "慢生活", "半盏", "听雨", "拾光", "暖阳", "山间", "一叶"];
    format!(
        "{}{}{}",
        teas[number % teas.len()],
        moods[number % moods.len()],
        number / (teas.len() * moods.len()) + 1
    )
}

pub fn seed(sandbox: &Sandbox) {
    sandbox.seed(|| {
        sandbox.add_staff(OWNER, "华东·小林", &[]);
        sandbox.add_staff(OTHER_SALES, "华西·阿周", &[]);
        sandbox.add_staff(SERVICER, "客服·小满", &[]);
        sandbox.create_tag_group("etLevels", "会员等级");
        sandbox.create_tag("etLevels", "etGold", "金卡");
        let crowd: Vec<String> = (0..CROWD).map(customer).collect();
        for (number, id) in crowd.iter().enumerate().take(OTHERS_VIPS) {
            let tags: &[&str] = if (VIPS..FRIENDS).contains(&number) { &[] } else { &["etGold"] };
            let (name, phone) = (name(number), format!("1380000{number:04}"));
            let sales = if number < FRIENDS { OWNER } else { OTHER_SALES };
            sandbox.add_contact(
                sales,
                id,
                Contact { tags, phones: &[&phone], ..Contact::named(&name) },
            );
        }
        let crowd: Vec<&str> = crowd.iter().map(String::as_str).collect();
        sandbox.create_group(SALE, "秋茶特惠群", OWNER, &crowd);
        sandbox.create_group(
            TASTING,
            "品鉴会",
            OWNER,
            &[&crowd[..10], &crowd[FRIENDS..FRIENDS + 10]].concat(),
        );
        sandbox.create_group(MEMBERS_CLUB, "会员服务群", OWNER, &crowd[..40]);
    });
}

/// What the demo adds to the sandbox's own config.
pub fn config(sandbox: &Sandbox, viewer_token: &str) -> String {
    include_str!("shop.toml")
        .replace("@KF_ACCOUNT@", &sandbox.credentials().kf_account)
        .replace("@VIEWER_TOKEN@", viewer_token)
        .replace("@BACKUP@", &sandbox.backup_api_base())
        .replace("@SHOP@", &sandbox.shop_url())
}
