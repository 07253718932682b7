//! The running appliance recomputes and stores everyone after a change of policy, while a bridge
//! keeps posting messages.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use wecom_edge::app::Appliance;
use wecom_edge::model::time::Clock;
use wecom_edge::ops::status::status;
use wecom_edge::ops::{PageQuery, org};
use wecom_edge::sandbox::{Organisation, Sandbox};
use wecom_edge::store::org::snapshots;

const COMPANY: Organisation =
    Organisation { people: 100_000, departments: 30_000, depth: 15, departments_each: 5, seed: 1 };
const RUNS: usize = 5;
const POLL: Duration = Duration::from_millis(10);
const TIMEOUT: Duration = Duration::from_secs(600);

fn settle(appliance: &Appliance) -> Result<()> {
    let began = Instant::now();
    loop {
        let status = status(&appliance.hub)?;
        if status.ready && status.pending.org + status.pending.sync == 0 {
            return Ok(());
        }
        ensure!(began.elapsed() < TIMEOUT, "still pending: {:?}", status.pending);
        std::thread::sleep(POLL);
    }
}

/// Runs `work`, and describes how long acknowledgements took meanwhile.
fn with_messages<T>(sandbox: &Sandbox, work: impl FnOnce() -> Result<T>) -> Result<(T, String)> {
    let done = AtomicBool::new(false);
    let post = || {
        let mut times = Vec::new();
        while times.is_empty() || !done.load(SeqCst) {
            let (id, began) = (format!("m-{}", fastrand::u64(..)), Instant::now());
            ensure!(sandbox.bridge_say(&id, None, "wmA", "你好") == 200, "a message was refused");
            times.push(began.elapsed());
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(times)
    };
    let (result, times) = std::thread::scope(|scope| {
        let poster = scope.spawn(post);
        let result = work();
        done.store(true, SeqCst);
        (result, poster.join().expect("the poster does not panic"))
    });
    let mut times = times?;
    times.sort();
    let at = |percent: usize| times[(times.len() - 1) * percent / 100];
    let (count, median, p99, worst) = (times.len(), at(50), at(99), at(100));
    Ok((result?, format!("{count} acks: median {median:.1?}, p99 {p99:.1?}, worst {worst:.1?}")))
}

pub fn run() -> Result<()> {
    // Under `target`, because the system's temporary folder may be in memory, where an fsync costs
    // nothing.
    let folder = tempfile::tempdir_in(concat!(env!("CARGO_MANIFEST_DIR"), "/../../target"))?;
    let sandbox = Sandbox::start(Clock::system())?;
    sandbox.lift_quotas();
    sandbox.seed_organisation(COMPANY);
    let config =
        |edition| crate::policy::config(&sandbox, folder.path(), COMPANY.departments, edition);
    let began = Instant::now();
    let appliance = Appliance::start(config(0)?)?;
    let hub = &appliance.hub;
    sandbox.connect(&format!("http://{}", appliance.public));
    settle(&appliance)?;
    let counts = status(hub)?.counts;
    println!(
        "{} people, each in {} of {} departments, {} deep",
        counts.staff, COMPANY.departments_each, counts.departments, COMPANY.depth
    );
    println!("  import     {:.1?}, {} calls", began.elapsed(), sandbox.total_calls());
    let ((), idle) = with_messages(&sandbox, || {
        std::thread::sleep(Duration::from_secs(1));
        Ok(())
    })?;
    println!("  idle       {idle}");
    for edition in 1..=RUNS {
        let (next, before) =
            (config(edition)?, hub.store.read(wecom_edge::store::org::state::get)?);
        let (took, acks) = with_messages(&sandbox, || {
            let began = Instant::now();
            appliance.reloader.apply(next)?;
            settle(&appliance).map(|()| began.elapsed())
        })?;
        let changed = hub.store.read(|db| snapshots::count_after(db, before.last_version))?;
        ensure!(changed == COMPANY.people as i64, "only {changed} people changed");
        println!("  recompute  {took:.2?} for {changed} stored changes; {acks}");
    }
    let (query, began) = (PageQuery { q: "nobody".into(), ..PageQuery::default() }, Instant::now());
    org::staff_page(hub, &query, &org::DepartmentFilter::default())?;
    println!("  search     {:.1?} for a name that nobody has", began.elapsed());
    appliance.stop();
    Ok(())
}
