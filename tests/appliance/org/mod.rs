//! The directory and the permissions that follow from it.

mod answers;
mod events;
mod names;
mod reads;
mod reconciles;

use serde_json::{Value, json};
use wecom_edge::model::signature::hmac_hex;
use wecom_edge::model::time::{HOUR, SECOND};
use wecom_edge::org::Recomputer;
use wecom_edge::sandbox::{
    EVERYTHING, Event, Fault, SHOP, Sandbox, StaffStatus, Variations, VisibleRange, When,
};

use crate::site::{NOTHING, Site, VIP_RULE};

/// Past 2^31.
const PROJECT: u32 = 3_000_000_040;

const POLICY: &str = r#"
[org]
push_url = "@SHOP@/permissions"
[[org.grant]]
name = "east"
permissions = ["east"]
departments = [2]
[[org.grant]]
permissions = ["west"]
departments = [3]
[[org.grant]]
permissions = ["finance"]
departments = [7]
[[org.grant]]
permissions = ["deal"]
all_departments = [3, 3000000040]
[[org.grant]]
permissions = ["approve"]
departments = [1]
leaders_only = true
[[org.grant]]
permissions = ["club"]
tags = ["茶会"]
[[org.deny]]
permissions = ["east"]
departments = [9]
[[org.dotted_line]]
department = 3000000040
also_under = 7
"#;

/// `Mei` is in the project, which is under east. `bo` is in west, and `temp` in east's denied part.
fn company(extra: &str) -> Site {
    let site = Site::seeded(extra);
    let sandbox = &site.sandbox;
    sandbox.seed(|| {
        let tree =
            [(2, 1, "华东"), (3, 1, "华西"), (7, 1, "财务"), (9, 2, "外包"), (PROJECT, 2, "项目")];
        tree.iter()
            .for_each(|&(id, parent, name)| drop(sandbox.create_department(id, parent, name)));
        sandbox.add_staff("Mei", "林梅", &[PROJECT]);
        sandbox.add_staff("bo", "周波", &[3]);
        sandbox.add_staff("temp", "临时", &[9]);
        sandbox.create_directory_tag(5, "茶会");
    });
    site
}

fn ready() -> Site {
    company(POLICY).started()
}

fn start_without_the_sync_secret(site: &mut Site) {
    let file = site.config_file();
    let mut config: toml::Table = std::fs::read_to_string(&file).unwrap().parse().unwrap();
    config["wecom"].as_table_mut().unwrap().remove("directory");
    let config = wecom_edge::config::Config::parse(&config.to_string(), &file).unwrap();
    let (appliance, workers) =
        wecom_edge::app::Appliance::assemble(config, site.clock.clone()).unwrap();
    site.running = Some((workers, appliance));
    site.settle();
}

fn answer(site: &Site, userid: &str) -> Value {
    site.get(&format!("/v1/staff/{userid}/permissions"))
}

pub fn held(site: &Site, userid: &str) -> Vec<String> {
    serde_json::from_value(answer(site, userid)["permissions"].take()).unwrap()
}

fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

fn problems(site: &Site) -> String {
    site.status()["sync"]["last"]["problems"].to_string()
}

fn happens(site: &mut Site, change: impl FnOnce(&Sandbox) -> Vec<Event>) {
    site.announce(change(&site.sandbox));
    site.settle();
}

/// Saves the waiting signals and works out a batch of permissions, then saves `change` before that
/// batch is stored.
pub fn overtake_a_recompute(site: &mut Site, change: impl FnOnce(&Sandbox) -> Vec<Event>) {
    let refetch = |site: &mut Site| {
        site.clock.advance(9 * SECOND);
        site.work_only(|name| name == "debounce");
    };
    let hub = site.app().hub.clone();
    refetch(site);
    let batch = Recomputer { hub: hub.clone(), graphs: Default::default() }.next_batch().unwrap();
    site.announce(change(&site.sandbox));
    refetch(site);
    batch.into_iter().for_each(|batch| batch.store(&hub.store).unwrap());
}
