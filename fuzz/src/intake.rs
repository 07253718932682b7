//! The real intake over a real database. No stage runs, so no request leaves the process.

use std::cell::RefCell;
use std::sync::Arc;

use wecom_edge::config::Config;
use wecom_edge::hub::Hub;
use wecom_edge::intake::Intake;
use wecom_edge::model::time::Clock;

/// Nothing prunes the database, so it is replaced after this many inputs.
const INPUTS_PER_DATABASE: u32 = 20_000;

struct Fixture {
    intake: Intake,
    runtime: tokio::runtime::Runtime,
    inputs: u32,
    _folder: tempfile::TempDir,
}

impl Fixture {
    fn open() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let config = Config::parse(include_str!("config.toml"), &folder.path().join("config.toml"));
        let hub = Hub::open(Arc::new(config.unwrap()), Clock::manual(1_800_000_000_000)).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        Self { intake: Intake::new(hub).unwrap(), runtime, inputs: 0, _folder: folder }
    }
}

/// Runs one request against an intake that is kept from one input to the next.
pub fn with_intake<T>(request: impl AsyncFnOnce(&Intake) -> T) -> T {
    thread_local!(static FIXTURE: RefCell<Fixture> = RefCell::new(Fixture::open()));
    FIXTURE.with_borrow_mut(|fixture| {
        fixture.inputs += 1;
        if fixture.inputs > INPUTS_PER_DATABASE {
            *fixture = Fixture::open();
        }
        fixture.runtime.block_on(request(&fixture.intake))
    })
}
