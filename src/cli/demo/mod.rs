//! `demo`: the real appliance against the sandbox. Each scene is checked against what the sandbox
//! received, not against what the appliance says that it did.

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

const PATIENCE: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Args {
    /// Exit after the scenes, with status 1 if one went wrong
    #[arg(long)]
    once: bool,
}

/// Returns what came of it, in a line.
type Scene = fn(&Set) -> Result<String>;

const SCENES: [(&str, Scene); 10] = [
    ("500 people say the passphrase at once, over a bridge", passphrase::burst),
    ("The same 500 by the official route: the archive in, 微信客服 out", official::burst),
    ("A stranger says it", passphrase::stranger),
    ("The group changes owner", passphrase::owner_change),
    ("A message is delivered twice", passphrase::redelivery),
    ("An outage, and recovery", delivery::outage),
    ("A paraphrase is understood", conversation::paraphrase),
    ("A dialogue is cancelled, then confirmed", conversation::dialogue),
    ("An offer sells out", conversation::sold_out),
    ("A department of 5,000 moves, with 5,000 callbacks and with one", org::reorganisation),
];

pub struct Set<'a> {
    sandbox: &'a Sandbox,
    appliance: &'a Appliance,
}

impl Set<'_> {
    /// Waits until nothing is left to happen.
    fn settle(&self) -> Result<()> {
        let began = Instant::now();
        loop {
            let status = status(&self.appliance.hub)?;
            if status.ready && status.pending == Pending::default() {
                return Ok(());
            }
            ensure!(
                began.elapsed() < PATIENCE,
                "still pending after {PATIENCE:?}: {:?}",
                status.pending
            );
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// What reached people because of `action`.
    fn after(&self, action: impl FnOnce() -> Result<()>) -> Result<Vec<Delivered>> {
        let before = self.sandbox.delivered_count();
        action()?;
        self.settle()?;
        Ok(self.sandbox.delivered().split_off(before))
    }

    fn post(&self, chat: &str, sender: &str, text: &str) -> Result<()> {
        let id = format!("m-{}", fastrand::u64(..));
        self.sandbox.announce([self.sandbox.bridge_message(&id, Some(chat), sender, text)])
    }

    /// The one answer that a message gets.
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
        let failures = play(&Set { sandbox: &sandbox, appliance: &appliance })?;
        ensure!(failures == 0 || !args.once, "{failures} of {} scenes went wrong", SCENES.len());
        Ok(appliance)
    };
    if args.once {
        return start().map(Appliance::stop);
    }
    super::serve::until_stopped(|| {
        let appliance = start()?;
        let set = Set { sandbox: &sandbox, appliance: &appliance };
        if let Err(error) = life::furnish(&set, folder.path()) {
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
fn play(set: &Set) -> Result<usize> {
    set.sandbox.connect(&format!("http://{}", set.appliance.public));
    set.sandbox.verify_url(Receiver::App)?;
    set.settle()?;
    let counts = status(&set.appliance.hub)?.counts;
    println!("wecom-edge is running against its sandbox, a loopback stand-in for WeCom.");
    println!(
        "Imported {} relations and {} groups with {} members, in {} calls.\n",
        counts.relations,
        counts.groups,
        counts.members,
        set.sandbox.total_calls()
    );
    let mut failures = 0;
    for (title, scene) in SCENES {
        let played = scene(set).and_then(|line| match set.sandbox.violations().first() {
            Some(violation) => bail!("the sandbox objects: {violation}"),
            None => Ok(line),
        });
        failures += usize::from(played.is_err());
        match played {
            Ok(line) => println!("ok      {title}\n        {line}"),
            Err(error) => println!("FAILED  {title}\n        {error:#}"),
        }
    }
    Ok(failures)
}
