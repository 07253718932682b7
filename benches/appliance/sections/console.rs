//! How long the requests of each console page take, in a large company.

use anyhow::{Context, Result};
use serde_json::json;
use wecom_edge::sandbox::{Organisation, Population};

use super::Bench;
use crate::appliance::{Appliance, Settings};
use crate::company::Company;
use crate::process::LONGEST_WAIT;
use crate::report::{self, Table, Target::AtMost, heading, median, whole};
use crate::rounds::round;
use crate::traffic::{Kind, Traffic};

const REPEATS: usize = 7;
const CUSTOMERS_FOR_EACH_MESSAGE: usize = 5;
const CUSTOMERS_FOR_EACH_WAITING_SEND: usize = 20;
const DEPARTMENTS_FOR_EACH_EMPLOYEE: usize = 6;
const RECIPIENTS: usize = 1000;

/// A bridge that sends once a minute, so that its queue stays.
const CONFIG: &str = "
[bridge.slow]
token = 'slow-bridge-token-0123456789'
send_url = '@RECEIVER@'
send_per_minute = 1

[[org.grant]]
permissions = ['report']
departments = [8]
";

/// Each page, with the requests that it makes.
type Pages = [(&'static str, &'static [&'static str])];

/// Words in capitals stand for ids. 查无此人 matches no name, and every customer's name contains 客户.
#[rustfmt::skip]
const CUSTOMER_PAGES: &Pages = &[
    ("Overview", &["/v1/rules", "/v1/overview", "/v1/history"]),
    ("Overview, seven days", &["/v1/overview", "/v1/history?minutes=10080"]),
    ("Messages", &["/v1/rules", "/v1/inbox"]),
    ("Messages that matched", &["/v1/inbox?matched=true"]),
    ("Messages of someone silent", &["/v1/inbox?q=wmSilent"]),
    ("A trail", &["/v1/rules", "/v1/inbox/SEQ", "/v1/customers/CUSTOMER"]),
    ("Outbox", &["/v1/messages"]),
    ("Outbox, queued", &["/v1/messages?state=queued"]),
    ("Outbox, sent", &["/v1/messages?state=sent"]),
    ("Rules and offers", &["/v1/rules", "/v1/offers", "/v1/status"]),
    ("Groups", &["/v1/groups"]),
    ("Groups, no match", &["/v1/groups?q=查无此人"]),
    ("A group", &["/v1/groups/CHAT", "/v1/status"]),
    ("Customers, from the middle", &["/v1/customers?cursor=CUSTOMER"]),
    ("Customers, all match", &["/v1/customers?q=客户"]),
    ("Customers, a few match", &["/v1/customers?q=客户987"]),
    ("Customers, by one digit", &["/v1/customers?q=1"]),
    ("Customers, by a name and one digit", &["/v1/customers?q=客户9"]),
    ("Customers, common characters and no match", &["/v1/customers?q=户客"]),
    ("A customer", &["/v1/customers/CUSTOMER", "/v1/rules", "/v1/inbox?q=CUSTOMER&limit=8", "/v1/inbox?q=CUSTOMER&limit=8&matched=true"]),
    ("Find, no match", &["/v1/customers?q=查无此人", "/v1/staff?q=查无此人", "/v1/groups?q=查无此人", "/v1/departments?q=查无此人"]),
    ("Audit log", &["/v1/audit"]),
];

#[rustfmt::skip]
const DIRECTORY_PAGES: &Pages = &[
    ("Staff", &["/v1/org/policy", "/v1/staff"]),
    ("Holders of a permission", &["/v1/permissions/report/holders"]),
    ("An employee", &["/v1/staff/EMPLOYEE"]),
    ("A department", &["/v1/departments/2?limit=12", "/v1/org/policy", "/v1/staff?department=2&limit=10"]),
    ("Storms and the change feed", &["/v1/org/storms", "/v1/org/changes"]),
    ("Departments, no match", &["/v1/departments?q=查无此人"]),
];

pub fn run(bench: &Bench) -> Result<()> {
    let company = bench.large_company()?;
    let customers = company.population.relations;
    let (messages, waiting) =
        (customers / CUSTOMERS_FOR_EACH_MESSAGE, customers / CUSTOMERS_FOR_EACH_WAITING_SEND);
    let departments = company.employees * DEPARTMENTS_FOR_EACH_EMPLOYEE;
    heading(
        "The console",
        &format!(
            "Milliseconds for all the requests of a page, one after another, with {} customers, {} messages \
             and {} sends waiting. Pages of the directory have {} employees, and {} departments under one parent. \
             Medians of {REPEATS}.",
            whole(customers),
            whole(messages),
            whole(waiting),
            whole(company.employees),
            whole(departments),
        ),
    );
    let extra = CONFIG.replace("@RECEIVER@", &company.sandbox.shop_url());
    let settings = Settings { extra, ..Settings::default() };
    let appliance = bench.large_appliance(0, &settings)?;
    round(
        &appliance,
        &Traffic::new(company, Kind::Bridge)?.requests(messages).into(),
        LONGEST_WAIT,
    )?;
    for first in (0..waiting).step_by(RECIPIENTS) {
        let to = Vec::from_iter((first..waiting).take(RECIPIENTS).map(Population::customer_id));
        let send = json!({"channel": "slow", "to": to, "text": "到货了", "ttl_s": 3600});
        appliance.ask("POST", "/v1/messages", &send.to_string())?;
    }
    let seq = appliance.get("/v1/inbox?matched=true")?["items"][0]["seq"]
        .as_u64()
        .context("no message matched")?;
    let ids = [
        ("CUSTOMER", Population::customer_id(customers / 2)),
        ("CHAT", Population::chat_id(0)),
        ("EMPLOYEE", Organisation::person_id(0)),
        ("SEQ", seq.to_string()),
    ];
    let table = Table::of_targets();
    judge(&table, &appliance, CUSTOMER_PAGES, &ids)?;
    appliance.stop()?;

    let wide = Company::create(bench.size.small, company.employees)?.without_quotas();
    wide.sandbox.seed(|| {
        for id in (1_000_000..).take(departments) {
            wide.sandbox.create_department(id, 2, &format!("门店{id}"));
        }
    });
    judge(&table, &bench.new_appliance(&wide, &settings)?.settled()?, DIRECTORY_PAGES, &ids)
}

fn judge(
    table: &Table,
    appliance: &Appliance,
    pages: &Pages,
    ids: &[(&str, String)],
) -> Result<()> {
    for (page, routes) in pages {
        let fill = |route: &&str| {
            ids.iter().fold(route.to_string(), |route, (name, id)| route.replace(name, id))
        };
        let load = || routes.iter().map(fill).try_for_each(|route| get(appliance, &route));
        let times = (0..REPEATS).map(|_| report::time(load)).collect::<Result<Vec<_>>>()?;
        table.judge(page, median(times), AtMost(100.0));
    }
    Ok(())
}

fn get(appliance: &Appliance, route: &str) -> Result<()> {
    // Parsing percent-encodes the Chinese.
    let url = url::Url::parse(&format!("http://localhost{route}"))?;
    appliance.ask("GET", &url[url::Position::BeforePath..], "").map(drop)
}
