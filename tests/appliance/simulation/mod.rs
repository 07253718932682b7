//! The whole system under a seeded mix of messages, changes, lost and reordered events, lagging
//! pulls, quota blocks, failing calls, timeouts, outages, refused pushes, reloads, spent and renamed
//! tags, servicers, crashes, restores and clock jumps.
//!
//! `WECOM_EDGE_SEEDS=41..42 cargo test simulation -- --nocapture` replays one seed and tells its story.

mod callbacks;
mod checks;
mod entitlements;
mod mishaps;
mod rights;
mod runner;
mod servicers;
mod world;

use std::collections::BTreeMap;

use crate::shadow_property::seeds;
use world::World;

const STEPS: usize = 64;

/// Returns the story: a line for everything that was done and that arrived.
fn play(seed: u64) -> Vec<String> {
    let mut world = World::new(seed, seeds(2).count() == 1);
    (0..STEPS).for_each(|_| world.step());
    world.end_all_faults();
    world.check_the_end();
    world.story
}

#[test]
fn the_promises_hold_whatever_happens() {
    let (mut failed, mut happened) = (Vec::new(), BTreeMap::<String, usize>::new());
    for seed in seeds(24) {
        let Ok(story) = std::panic::catch_unwind(|| play(seed)) else {
            println!("seed {seed} failed");
            failed.push(seed);
            continue;
        };
        for line in story {
            *happened.entry(line.split(' ').nth(1).unwrap().into()).or_default() += 1;
        }
    }
    println!("{:?}: {happened:?}", seeds(24));
    assert_eq!(failed, [0; 0], "these seeds failed");
    let expected = "PRIVATE CODE PAID permitted timeouts outage servicer reload rename crash \
                    restore disk-lost";
    for what in expected.split(' ') {
        assert!(seeds(24).count() < 24 || happened.contains_key(what), "no seed had {what}");
    }
}

#[test]
fn a_seed_replays() {
    for seed in seeds(4) {
        let (first, second) = (play(seed), play(seed));
        assert_eq!(first.iter().zip(&second).find(|(a, b)| a != b), None, "seed {seed}");
    }
}
