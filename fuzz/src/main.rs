//! One binary for every target, so that it links once. `FUZZ_TARGET` chooses; `fuzz/run` sets it.
#![no_main]

mod bridge;
mod callback;
mod door;
mod import;

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> =
    LazyLock::new(|| match std::env::var("FUZZ_TARGET").as_deref() {
        Ok("envelope") => callback::envelope,
        Ok("events") => callback::event,
        Ok("bridge") => bridge::body,
        Ok("import") => import::file,
        _ => panic!("set FUZZ_TARGET to envelope, events, bridge or import"),
    });

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
