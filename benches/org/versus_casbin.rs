//! Computes everyone's permissions with our graph and with casbin's RBAC, and compares the answers
//! and the times.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use casbin::{CoreApi, DefaultModel, Enforcer, MemoryAdapter, MgmtApi, RbacApi};
use wecom_edge::config::org::Org;
use wecom_edge::model::org::{Account, Chart, Department, Person};
use wecom_edge::model::time::Clock;
use wecom_edge::org::Graph;
use wecom_edge::sandbox::{Organisation, Sandbox};

const COMPANY: Organisation =
    Organisation { people: 5000, departments: 3000, depth: 15, departments_each: 20, seed: 1 };
const RUNS: usize = 9;
const MODEL: &str = "
[request_definition]
r = sub, obj
[policy_definition]
p = sub, obj, eft
[role_definition]
g = _, _
[policy_effect]
e = some(where (p.eft == allow)) && !some(where (p.eft == deny))
[matchers]
m = g(r.sub, p.sub) && r.obj == p.obj
";

pub fn run() -> Result<()> {
    let (sandbox, folder) = (Sandbox::start(Clock::system())?, tempfile::tempdir()?);
    sandbox.seed_organisation(COMPANY);
    let policy = crate::policy::config(&sandbox, folder.path(), COMPANY.departments, 0)?.org;
    let departments = sandbox.departments().into_iter().map(|it| Department {
        id: it.id.into(),
        parent: it.parent.into(),
        ..Department::default()
    });
    let chart = Chart { departments: departments.collect(), ..Chart::default() };
    let people = sandbox.staff().into_iter().map(|it| Person {
        userid: it.userid.as_str().into(),
        status: Account::Active,
        departments: it.departments.into_iter().map(Into::into).collect(),
        ..Person::default()
    });
    let people: Vec<Person> = people.collect();

    let mut times: Vec<Duration> = (0..RUNS)
        .map(|_| {
            let began = Instant::now();
            let graph = Graph::new(&chart, &policy);
            people.iter().for_each(|person| drop(std::hint::black_box(graph.permissions(person))));
            began.elapsed()
        })
        .collect();
    times.sort();
    let ours = times[RUNS / 2];

    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let enforcer = runtime.block_on(load_casbin(&chart, &people, &policy))?;
    let began = Instant::now();
    let answers: Vec<_> = people.iter().map(|person| by_casbin(&enforcer, person)).collect();
    let theirs = began.elapsed();

    let graph = Graph::new(&chart, &policy);
    for (person, answer) in people.iter().zip(&answers) {
        ensure!(graph.permissions(person) == *answer, "the two differ on {}", person.userid);
    }
    println!(
        "{} people, each in {} of {} departments, {} rules; both give the same {} permissions",
        people.len(),
        COMPANY.departments_each,
        COMPANY.departments,
        policy.rules().count(),
        answers.iter().map(Vec::len).sum::<usize>()
    );
    println!("  wecom-edge  {ours:.1?}, building the graph included (median of {RUNS})");
    println!("  casbin      {theirs:.1?}, loading the policy left out");
    println!("  ratio       {:.0}", theirs.as_secs_f64() / ours.as_secs_f64());
    Ok(())
}

async fn load_casbin(chart: &Chart, people: &[Person], policy: &Org) -> Result<Enforcer> {
    let model = DefaultModel::from_str(MODEL).await?;
    let mut enforcer = Enforcer::new(model, MemoryAdapter::default()).await?;
    let role = |id: i64| format!("department{id}");
    let mut rules = BTreeSet::new();
    for (effect, listed) in [("allow", &policy.grants), ("deny", &policy.denies)] {
        for (rule, &id) in
            listed.iter().flat_map(|rule| rule.departments.iter().map(move |id| (rule, id)))
        {
            rules.extend(
                rule.permissions.iter().map(|name| vec![role(id), name.clone(), effect.into()]),
            );
        }
    }
    let solid = chart.departments.iter().map(|it| (it.id, it.parent));
    let dotted = policy.dotted_lines.iter().map(|line| (line.department, line.also_under));
    let mut links: BTreeSet<_> =
        solid.chain(dotted).map(|(id, up)| vec![role(id), role(up)]).collect();
    for person in people {
        links
            .extend(person.departments.iter().map(|&id| vec![person.userid.to_string(), role(id)]));
    }
    enforcer.add_policies(rules.into_iter().collect()).await?;
    enforcer.add_grouping_policies(links.into_iter().collect()).await?;
    Ok(enforcer)
}

/// casbin's call for all of a user's permissions, which is far quicker than `enforce` on each.
fn by_casbin(enforcer: &Enforcer, person: &Person) -> Vec<String> {
    let rules = enforcer.get_implicit_permissions_for_user(&person.userid, None);
    let with = |effect: &str| -> BTreeSet<&String> {
        rules.iter().filter(|rule| rule[2] == effect).map(|rule| &rule[1]).collect()
    };
    with("allow").difference(&with("deny")).map(|name| name.to_string()).collect()
}
