//! The `demo` command runs the real appliance against the sandbox and plays a list of scenes. Each
//! scene is checked against what the sandbox received, not against the appliance's own records.

mod conversation;
mod delivery;
mod life;
mod official;
mod org;
mod passphrase;
mod playground;
mod shop;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use crate::app::Appliance;
use crate::config::Config;
use crate::config::server::LONG_TOKEN;
use crate::model::ids::random_token;
use crate::model::time::Clock;
use crate::ops::status::status;
use crate::sandbox::{Delivered, Receiver, Sandbox};
use crate::store::status::Pending;

/// How long a scene waits for the appliance before it fails.
const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Args {
    /// Exit after the scenes, with status 1 if one went wrong
    #[arg(long)]
    once: bool,
}

/// Plays one scene, and returns a summary of what happened.
type Scene = fn(&Demo) -> Result<String>;

const SCENES: [(&str, Scene); 11] = [
    ("500 people say the passphrase at once, over a bridge", passphrase::burst),
    ("The same 500 are heard through the archive, and answered in 微信客服", official::burst),
    ("A servicer takes over a chat in 微信客服", official::handover),
    ("A stranger says the passphrase", passphrase::stranger),
    ("The group changes owner", passphrase::owner_change),
    ("A message is delivered twice", passphrase::redelivery),
    ("WeCom's primary address fails, and recovers", delivery::outage),
    ("A paraphrase is understood", conversation::paraphrase),
    ("A customer corrects an order number, then confirms", conversation::dialogue),
    ("An offer sells out", conversation::sold_out),
    ("A department of 5,000 moves, with 5,000 callbacks and with one", org::reorganisation),
];

/// What every scene works with.
pub struct Demo<'a> {
    sandbox: &'a Sandbox,
    appliance: &'a Appliance,
}

impl Demo<'_> {
    /// Waits until the appliance has no work left.
    fn settle(&self) -> Result<()> {
        let began = Instant::now();
        loop {
            let status = status(&self.appliance.hub)?;
            if status.ready && status.pending == Pending::default() {
                return Ok(());
            }
            ensure!(
                began.elapsed() < TIMEOUT,
                "still pending after {TIMEOUT:?}: {:?}",
                status.pending
            );
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Runs `action`, and returns the messages that the sandbox received because of it.
    fn after(&self, action: impl FnOnce() -> Result<()>) -> Result<Vec<Delivered>> {
        let before = self.sandbox.delivered_count();
        action()?;
        self.settle()?;
        Ok(self.sandbox.delivered().split_off(before))
    }

    /// Sends a group message in through the bridge.
    fn post(&self, chat: &str, sender: &str, text: &str) -> Result<()> {
        let id = format!("m-{}", fastrand::u64(..));
        self.sandbox.announce([self.sandbox.bridge_message(&id, Some(chat), sender, text)])
    }

    /// Sends a group message, and returns its answer. There must be exactly one.
    fn ask(&self, chat: &str, sender: &str, text: &str) -> Result<Delivered> {
        only(self.after(|| self.post(chat, sender, text))?)
    }
}

fn only(delivered: Vec<Delivered>) -> Result<Delivered> {
    match <[Delivered; 1]>::try_from(delivered) {
        Ok([one]) => Ok(one),
        Err(others) => bail!("expected one message, but the sandbox received {others:?}"),
    }
}

pub fn run(args: Args) -> Result<()> {
    let folder = tempfile::Builder::new()
        .prefix("wecom-edge-demo-")
        .tempdir()
        .or_else(|_| tempfile::tempdir_in("."))?;
    let sandbox = Arc::new(Sandbox::start(Clock::system())?);
    shop::seed(&sandbox);
    let file = folder.path().join("wecom-edge.toml");
    let viewer_token = random_token(LONG_TOKEN)?;
    let config = shop::config(&sandbox, &viewer_token) + org::CONFIG;
    std::fs::write(&file, sandbox.config_with(folder.path().join("data"), &config)?)?;
    let start = || {
        let (mut appliance, workers) = Appliance::assemble(Config::load(&file)?, Clock::system())?;
        appliance.hub.archive.set_launcher(sandbox.archive_launcher());
        appliance.start_workers(workers)?;
        let failures = play(&Demo { sandbox: &sandbox, appliance: &appliance })?;
        ensure!(failures == 0 || !args.once, "{failures} of {} scenes went wrong", SCENES.len());
        Ok(appliance)
    };
    if args.once {
        return start().map(Appliance::stop);
    }
    super::serve::until_stopped(|| {
        let appliance = start()?;
        let demo = Demo { sandbox: &sandbox, appliance: &appliance };
        if let Err(error) = life::add_sample_data(&demo, folder.path()) {
            println!("FAILED  Filling the console with data\n        {error:#}");
        }
        life::chatter(Arc::downgrade(&sandbox));
        let playground = playground::Chat { sandbox: sandbox.clone() };
        appliance.api.add_demo_routes(playground);
        println!("\nStill serving; Ctrl-C stops it and deletes its data.");
        println!("  console    http://{}", appliance.admin);
        println!("  token      {}", sandbox.credentials().admin_token);
        println!("  read-only  {viewer_token}");
        println!(
            "  try        wecom-edge --config {} say --sender {} --chat {} 金卡口令",
            file.display(),
            shop::customer(0),
            shop::SALE
        );
        Ok(appliance)
    })
}

/// Returns how many scenes went wrong.
fn play(demo: &Demo) -> Result<usize> {
    demo.sandbox.connect(&format!("http://{}", demo.appliance.public));
    demo.sandbox.verify_url(Receiver::App)?;
    demo.settle()?;
    let counts = status(&demo.appliance.hub)?.counts;
    println!("wecom-edge is running against its sandbox, a loopback stand-in for WeCom.");
    println!(
        "Imported {} relations and {} groups with {} members, in {} calls.\n",
        counts.relations,
        counts.groups,
        counts.members,
        demo.sandbox.total_calls()
    );
    let mut failures = 0;
    for (title, scene) in SCENES {
        let played = scene(demo).and_then(|line| match demo.sandbox.violations().first() {
            Some(violation) => {
                bail!("the appliance made an incorrect call: {violation}")
            }
            None => Ok(line),
        });
        match played {
            Ok(line) => println!("ok      {title}\n        {line}"),
            Err(error) => {
                failures += 1;
                println!("FAILED  {title}\n        {error:#}");
            }
        }
    }
    Ok(failures)
}
