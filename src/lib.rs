//! One process and one SQLite file behind WeCom. `docs/architecture.md` says how data moves.
//!
//! Imports point down this list:
//!
//! | Modules | Job |
//! | --- | --- |
//! | [`cli`] | A file for each command |
//! | [`app`] | Starts and stops everything |
//! | [`http`] | The public listener, the admin API and the console |
//! | [`ops`] | What the API and the commands can ask for |
//! | [`intake`], [`shadow`], [`org`], [`bot`], [`outbox`] | The stages, which never call each other |
//! | [`channel`] | Each way in or out, with what is peculiar to it |
//! | [`pulls`] | Second pulls and outage probes, which `shadow` and `org` share |
//! | [`hub`] | What the stages share |
//! | [`store`], [`wecom`], [`archive`] | All SQL; all of WeCom's wire formats; calls to the archive's helper |
//! | [`index`] | The in-memory join |
//! | [`config`], [`net`], [`disk`], [`metrics`], [`problems`], [`stage`], [`tuning`] | Settings and rules; outbound HTTP; files; counters; the list of problems; the stage interface; performance hints |
//! | [`model`], [`sheet`], [`infer`] | Shared values; spreadsheets; intents and OCR |
//!
//! `sandbox`, behind the feature of that name, stands in for WeCom in `demo`, tests and benchmarks.
//! `bin/wecom-edge-archive` is the archive's helper, a separate executable.

#![forbid(unsafe_code)]

pub mod app;
pub mod archive;
pub mod bot;
pub mod channel;
pub mod cli;
pub mod config;
pub mod disk;
pub mod http;
pub mod hub;
pub mod index;
pub mod infer;
pub mod intake;
pub mod metrics;
pub mod model;
pub mod net;
pub mod ops;
pub mod org;
pub mod outbox;
pub mod problems;
pub mod pulls;
#[cfg(feature = "sandbox")]
pub mod sandbox;
pub mod shadow;
pub mod sheet;
pub mod stage;
pub mod store;
pub mod tuning;
pub mod wecom;
