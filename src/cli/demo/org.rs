//! The scene in which a large project department moves to another business group.

use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::Demo;
use crate::ops::sync::request_sync;
use crate::ops::{PageQuery, org};
use crate::sandbox::{Event, Organisation, Sandbox};

const PEOPLE: usize = 5000;
const DEPARTMENTS: u32 = 300;
const DEPARTMENTS_EACH: usize = 20;
const MAX_CALLS: u64 = 50;
const CONNECTIONS: usize = 32;
const RETAIL: u32 = 1001;
const OVERSEAS: u32 = 1002;
const PROJECT: u32 = 1003;
const FINANCE: u32 = 1004;
/// `CONFIG` denies `report.overseas` to this department.
const DENIED: u32 = 15;

/// The window allows 1 s for the callbacks, and 3 s during which WeCom may still return old data.
pub const CONFIG: &str = r#"
[org]
window_ms = 4000

[[org.grant]]
name = "零售事业群"
permissions = ["report.retail"]
departments = [1001]

[[org.grant]]
name = "海外事业群"
permissions = ["report.overseas"]
departments = [1002]

[[org.grant]]
name = "财务报表"
permissions = ["report.finance"]
departments = [1004]

[[org.grant]]
permissions = ["deal.room"]
all_departments = [1002, 9]

[[org.grant]]
permissions = ["budget.approve"]
departments = [1004]
leaders_only = true

[[org.deny]]
permissions = ["report.overseas"]
departments = [15]

[[org.dotted_line]]
department = 1003
also_under = 1004
"#;

fn department_name(id: u32) -> String {
    let places = [
        "杭州", "成都", "深圳", "武夷", "安溪", "云南", "上海", "北京", "西安", "苏州", "厦门",
        "长沙", "青岛", "重庆", "南京", "广州", "黄山",
    ];
    let trades = [
        "门店部",
        "采购部",
        "品控部",
        "仓储部",
        "客服部",
        "直播组",
        "设计组",
        "渠道部",
        "市场部",
        "培训组",
        "物流部",
        "研发组",
        "会员部",
        "法务组",
        "行政部",
        "茶园组",
        "包装组",
        "数据组",
    ];
    format!("{}{}", places[id as usize % places.len()], trades[id as usize % trades.len()])
}

fn person_name(n: usize) -> String {
    let pick = |chars: &str| chars.chars().nth(n % chars.chars().count());
    [
        "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林罗",
        "子文嘉思雨晓明佳一志雅书云安若清宇",
        "涵轩宁远琪然航悦桐川禾岚舟",
    ]
    .into_iter()
    .filter_map(pick)
    .collect()
}

fn seed_company(demo: &Demo) {
    let sandbox = demo.sandbox;
    sandbox.seed_organisation(Organisation {
        people: PEOPLE,
        departments: DEPARTMENTS,
        depth: 15,
        departments_each: DEPARTMENTS_EACH - 1,
        seed: 1,
    });
    sandbox.seed(|| {
        sandbox.create_department(RETAIL, 1, "零售事业群");
        sandbox.create_department(OVERSEAS, 1, "海外事业群");
        sandbox.create_department(PROJECT, RETAIL, "双十一项目部");
        sandbox.create_department(FINANCE, 1, "财务中心");
        for id in 2..=DEPARTMENTS {
            sandbox.rename_department(id, &department_name(id));
        }
        for n in 0..PEOPLE {
            sandbox.rename_staff(&Organisation::person_id(n), &person_name(n));
        }
        let staff = sandbox.staff().into_iter();
        for mut person in staff.filter(|person| person.departments.len() == DEPARTMENTS_EACH - 1) {
            person.departments.push(PROJECT);
            sandbox.move_staff(&person.userid, &person.departments);
        }
        sandbox.set_leader(&Organisation::person_id(0), PROJECT, true);
    });
}

pub fn open_teams(sandbox: &Sandbox) {
    for (id, name) in (2001..).zip(["预售组", "直播间", "大促客服组", "仓配协调组"])
    {
        sandbox.create_department(id, PROJECT, name);
    }
}

/// Everyone's permissions, as the change feed gives them.
fn all_permissions(demo: &Demo) -> Result<Vec<(String, Vec<String>)>> {
    let mut query = PageQuery { limit: Some(1000), ..PageQuery::default() };
    let mut all = Vec::new();
    loop {
        let feed = org::feed(&demo.appliance.hub, &query)?;
        all.extend(feed.changes.into_iter().map(|one| (one.userid.to_string(), one.permissions)));
        if !feed.has_more {
            all.sort();
            return Ok(all);
        }
        query.cursor = feed.next_cursor;
    }
}

/// Puts the project under retail, and then moves it overseas. `extra_events` gives the callbacks
/// that follow the one for the move itself.
fn relocate(demo: &Demo, extra_events: impl FnOnce() -> Vec<Event>) -> Result<String> {
    let (sandbox, hub) = (demo.sandbox, &demo.appliance.hub);
    sandbox.seed(|| sandbox.move_department(PROJECT, RETAIL));
    request_sync(hub)?;
    demo.settle()?;
    let mut events = extra_events();
    let earlier = org::storms(hub, &PageQuery::default())?.items.len();
    let (calls_before, began) = (sandbox.total_calls(), Instant::now());
    events.splice(..0, sandbox.move_department(PROJECT, OVERSEAS));
    let statuses = sandbox.deliver_all(&events, CONNECTIONS);
    ensure!(statuses.iter().all(|&status| status == 200), "a callback was not acknowledged");
    let acknowledged = began.elapsed().as_millis();
    demo.settle()?;
    let calls = sandbox.total_calls() - calls_before;
    // On a busy machine the callbacks outlast one window, so several storms are added up.
    let mut storms = org::storms(hub, &PageQuery::default())?.items;
    storms.truncate(storms.len() - earlier);
    let mut storm = storms.pop().context("no storm was recorded")?;
    for later in storms {
        storm.callbacks += later.callbacks;
        storm.signals += later.signals;
        storm.people_changed += later.people_changed;
    }
    // Each second of callbacks may open a new window, which makes its own calls.
    let windows = 1 + acknowledged as u64 / 1000;
    ensure!(
        calls <= MAX_CALLS * windows,
        "it took {calls} calls for {acknowledged} ms of callbacks"
    );
    ensure!(storm.people_changed == PEOPLE as u64, "{} people changed", storm.people_changed);
    let window_end = storm.first_signal_ms + hub.config().org.window();
    Ok(format!(
        "Callbacks: {} in {acknowledged} ms. Events after merging: {}. Calls: {calls}. People changed: {}, by {} ms after the window's end.",
        storm.callbacks,
        storm.signals,
        storm.people_changed,
        storm.settled_ms.context("the storm has not settled")? - window_end
    ))
}

pub fn reorganisation(demo: &Demo) -> Result<String> {
    seed_company(demo);
    let with_many_callbacks = relocate(demo, || demo.sandbox.member_updates(PROJECT).split_off(1))?;
    let after_storm = all_permissions(demo)?;
    let with_one_callback = relocate(demo, Vec::new)?;
    ensure!(
        all_permissions(demo)? == after_storm,
        "the two moves ended with different permissions"
    );
    let staff = demo.sandbox.staff().into_iter();
    for person in staff.filter(|person| person.departments.contains(&PROJECT)) {
        let at = after_storm.binary_search_by_key(&&person.userid, |(userid, _)| userid).ok();
        let held = &after_storm[at.context("someone is missing from the feed")?].1;
        let holds = |name: &str| held.iter().any(|permission| permission == name);
        let is_denied = person.departments.contains(&DENIED);
        ensure!(
            !holds("report.retail") && holds("report.overseas") != is_denied,
            "{} holds {held:?}",
            person.userid
        );
    }
    Ok(format!(
        "{with_many_callbacks}\n        {with_one_callback}\n        Both moves end with the same permissions. Each person is in {DEPARTMENTS_EACH} departments; the window is 4 s here, 5 s by default."
    ))
}
