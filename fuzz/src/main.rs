//! One binary for every target, so that it links once. `FUZZ_TARGET` chooses; `fuzz/run` sets it.
#![no_main]

mod archive;
mod bridge;
mod callback;
mod import;
mod intake;

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> =
    LazyLock::new(|| match std::env::var("FUZZ_TARGET").as_deref() {
        Ok("envelope") => callback::envelope,
        Ok("events") => callback::event,
        Ok("bridge") => bridge::body,
        Ok("import") => import::file,
        Ok("record") => archive::record,
        Ok("helper") => archive::helper_lines,
        _ => panic!("set FUZZ_TARGET to envelope, events, bridge, import, record or helper"),
    });

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
