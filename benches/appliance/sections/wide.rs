//! How long each command and admin call takes, in a small company and a large one.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use wecom_edge::sandbox::{Organisation, Population};

use super::Bench;
use crate::appliance::{Appliance, Settings};
use crate::company::Company;
use crate::process::LONGEST_WAIT;
use crate::report::{self, Table, figure, heading, median, whole};
use crate::rounds::round;
use crate::traffic::{Kind, Traffic, keyword};

const INTENT_DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/intents");
const REPEATS: usize = 5;
/// Something this slow is timed only once.
const SLOW_MILLIS: f64 = 500.0;
const CUSTOMERS_FOR_EACH_MESSAGE: usize = 5;

/// Words in capitals stand for the values in [`Site::fill`].
const COMMANDS: [&str; 10] = [
    "check --offline",
    "status",
    "say --sender CUSTOMER --chat CHAT KEYWORD",
    "import ATTRIBUTES",
    "export customers --to OUTPUT",
    "export groups --to OUTPUT",
    "export members --to OUTPUT",
    "export strangers --to OUTPUT",
    "intent eval SENTENCES",
    "backup --to OUTPUT",
];

const ROUTES: [&str; 23] = [
    "/v1/status",
    "/metrics",
    "/v1/groups",
    "/v1/groups?q=群9",
    "/v1/groups?q=NOBODY",
    "/v1/groups/CHAT",
    "/v1/groups/CHAT/members/CUSTOMER",
    "/v1/customers",
    "/v1/customers?cursor=CUSTOMER",
    "/v1/customers?q=客户",
    "/v1/customers?q=客户987",
    "/v1/customers?q=NOBODY",
    "/v1/customers/CUSTOMER",
    "/v1/inbox",
    "/v1/inbox?matched=true",
    "/v1/inbox?q=CUSTOMER",
    "/v1/inbox/1",
    "/v1/messages",
    "/v1/messages?state=failed",
    "/v1/messages/SEND",
    "/v1/offers",
    "/v1/staff/EMPLOYEE/permissions",
    "/v1/staff/EMPLOYEE/permissions/report",
];

/// Method, route and body.
const WRITES: [(&str, &str, &str); 5] = [
    ("POST", "/v1/say", r#"{"sender": "CUSTOMER", "chat_id": "CHAT", "text": "KEYWORD"}"#),
    ("POST", "/v1/messages", r#"{"channel": "main", "to": THOUSAND, "text": "到货了"}"#),
    ("PATCH", "/v1/customers/CUSTOMER/attributes", r#"{"spend": 12000}"#),
    ("POST", "/v1/attributes", r#"[{"phone": "13800000001", "spend": 12000}]"#),
    ("DELETE", "/v1/customers/CUSTOMER", ""),
];

pub fn run(bench: &Bench) -> Result<()> {
    let size = &bench.size;
    heading(
        "Commands and admin routes",
        &format!(
            "Milliseconds, while the appliance serves and holds a message for every \
             {CUSTOMERS_FOR_EACH_MESSAGE} customers. Medians of {REPEATS} calls; one call if it takes over \
             {SLOW_MILLIS} ms. The imported file has a row for each customer."
        ),
    );
    let settings = Settings { extra: intents()?, ..Settings::default() };
    let small_company = Company::create(size.small, size.employees / 10)?.without_quotas();
    let sites = [
        Site::prepare(bench.new_appliance(&small_company, &settings)?.settled()?)?,
        Site::prepare(bench.large_appliance(0, &settings)?)?,
    ];
    let [small, large] =
        [size.small, size.large].map(|of| format!("{} customers", whole(of.relations)));
    let table = Table::new(&["Call", &small, &large]);
    let row = |label: String, call: &dyn Fn(&Site) -> Result<f64>| {
        let cell =
            |site| typical(|| call(site)).map_or_else(|why| report::could_not_run(&why), figure);
        table.row(&label, sites.each_ref().map(cell));
    };
    for command in COMMANDS {
        row(format!("`{command}`"), &|site| site.time_command(command));
    }
    for route in ROUTES {
        row(format!("`GET {route}`"), &|site| site.time_call("GET", route, ""));
    }
    for (method, route, body) in WRITES {
        row(format!("`{method} {route}`"), &|site| site.time_call(method, route, body));
    }
    let restore = |Site { appliance, .. }| {
        appliance.command(&["backup", "--to", Site::OUTPUT])?;
        appliance.time_restore(Site::OUTPUT)
    };
    let cell = |site| restore(site).map_or_else(|why| report::could_not_run(&why), figure);
    table.row("`restore`", sites.map(cell));
    Ok(())
}

fn typical(timed: impl Fn() -> Result<f64>) -> Result<f64> {
    let mut times = vec![timed()?];
    while times[0] < SLOW_MILLIS && times.len() < REPEATS {
        times.push(timed()?);
    }
    Ok(median(times))
}

pub fn intents() -> Result<String> {
    let mut examples = BTreeMap::<String, Vec<String>>::new();
    for row in csv::Reader::from_path(format!("{INTENT_DATA}/shop-examples.csv"))?.deserialize() {
        let (text, intent) = row?;
        examples.entry(intent).or_default().push(text);
    }
    let intent =
        |(name, texts)| format!("[[intent]]\nname = '{name}'\nexamples = {}\n", json!(texts));
    Ok(examples.into_iter().map(intent).collect())
}

/// An appliance with messages and sends to look at.
struct Site<'a> {
    appliance: Appliance<'a>,
    attributes: String,
    send_id: String,
}

impl<'a> Site<'a> {
    const OUTPUT: &'static str = "output";

    fn prepare(appliance: Appliance<'a>) -> Result<Self> {
        let messages = appliance.company.population.relations / CUSTOMERS_FOR_EACH_MESSAGE;
        round(
            &appliance,
            &Traffic::new(appliance.company, Kind::Bridge)?.requests(messages).into(),
            LONGEST_WAIT,
        )?;
        let attributes =
            appliance.company.write_attributes(&appliance.file(""))?.display().to_string();
        let sends = appliance.get("/v1/messages")?;
        let send_id = sends["items"][0]["id"].as_str().context("no send is listed")?.into();
        Ok(Self { appliance, attributes, send_id })
    }

    fn fill(&self, template: &str) -> String {
        let values = [
            ("CUSTOMER", Population::customer_id(0)),
            ("CHAT", Population::chat_id(0)),
            ("EMPLOYEE", Organisation::person_id(0)),
            ("KEYWORD", keyword(0)),
            ("NOBODY", "查无此人".into()),
            ("THOUSAND", json!(Vec::from_iter((0..1000).map(Population::customer_id))).to_string()),
            ("SEND", self.send_id.clone()),
            ("OUTPUT", Self::OUTPUT.into()),
            ("ATTRIBUTES", self.attributes.clone()),
            ("SENTENCES", format!("{INTENT_DATA}/shop-unseen.csv")),
        ];
        values.iter().fold(template.into(), |text, (name, value)| text.replace(name, value))
    }

    fn time_command(&self, command: &str) -> Result<f64> {
        let args = Vec::from_iter(command.split(' ').map(|word| self.fill(word)));
        let args = Vec::from_iter(args.iter().map(String::as_str));
        let millis = report::time(|| self.appliance.command(&args))?;
        if command.contains("OUTPUT") {
            let output = self.appliance.file(Self::OUTPUT);
            ensure!(output.metadata()?.len() > 0, "the file is empty");
            std::fs::remove_file(output)?;
        }
        Ok(millis)
    }

    fn time_call(&self, method: &str, route: &str, body: &str) -> Result<f64> {
        // Parsing percent-encodes the Chinese.
        let url = url::Url::parse(&format!("http://localhost{}", self.fill(route)))?;
        let (path, body) = (&url[url::Position::BeforePath..], self.fill(body));
        self.appliance.wait_for_empty("outbox")?;
        report::time(|| self.appliance.ask(method, path, &body).map(drop))
    }
}
