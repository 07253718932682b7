//! What operators and other systems can ask for. The admin API and the commands both call these
//! functions, so each answer is worked out in one place. They all block, and know nothing of HTTP
//! or the command line.
//!
//! Five modules report on the appliance itself. The first three build on each other:
//!
//! | Module | Gives | Read by |
//! | --- | --- | --- |
//! | [`status`] | Readiness, problems, counts and unfinished work | `/v1/status`, `status`, `sync` |
//! | [`measurements`] | The status, with ages and file sizes added | [`metrics`], the monitor, [`overview`] |
//! | [`overview`] | Those, with each queue's time to drain and the set-up checklist | The console |
//! | [`assumptions`] | What the traffic has shown about WeCom's ids | The monitor, [`overview`], [`doctor`] |
//! | [`doctor`] | Live probes of WeCom and this machine; the appliance need not be running | `check` |

pub mod assumptions;
pub mod audit;
pub mod codes;
pub mod doctor;
pub mod dry_run;
pub mod export;
pub mod history;
pub mod import;
pub mod masking;
pub mod measurements;
pub mod messages;
pub mod metrics;
pub mod offers;
pub mod org;
pub mod outbox;
pub mod overview;
mod page;
pub mod pauses;
pub mod phones;
mod rejection;
pub mod rules;
pub mod sends;
pub mod shadow;
pub mod status;
pub mod sync;

pub use page::{Page, PageQuery, Paging};
pub use rejection::{Rejection, RejectionKind};
