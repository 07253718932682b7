//! The real intake over a real database. No stage runs, so nothing is ever called.

use std::cell::RefCell;
use std::sync::Arc;

use wecom_edge::config::Config;
use wecom_edge::hub::Hub;
use wecom_edge::intake::Intake;
use wecom_edge::model::time::Clock;

/// Nothing prunes the database, so it is replaced after this many inputs.
const LIFE: u32 = 20_000;

struct Door {
    intake: Intake,
    runtime: tokio::runtime::Runtime,
    inputs: u32,
    _folder: tempfile::TempDir,
}

impl Door {
    fn open() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let config = Config::parse(include_str!("config.toml"), &folder.path().join("config.toml"));
        let hub = Hub::open(Arc::new(config.unwrap()), Clock::manual(1_800_000_000_000)).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        Self { intake: Intake::new(hub).unwrap(), runtime, inputs: 0, _folder: folder }
    }
}

pub fn knock<T>(request: impl AsyncFnOnce(&Intake) -> T) -> T {
    thread_local!(static DOOR: RefCell<Door> = RefCell::new(Door::open()));
    DOOR.with_borrow_mut(|door| {
        door.inputs += 1;
        if door.inputs > LIFE {
            *door = Door::open();
        }
        door.runtime.block_on(request(&door.intake))
    })
}
