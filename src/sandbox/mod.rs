//! A loopback stand-in for WeCom and for a bridge, behind `demo`, the tests and the benchmarks.
//! It shares no wire types with the appliance, so that each checks the other.
//!
//! Every method of [`Sandbox`] blocks and takes `&self`. Time comes from the [`Clock`]; only stalls
//! really wait.
//!
//! | To | See | Methods |
//! | --- | --- | --- |
//! | Set up | here, `credentials` | `start`, `config`, `config_with`, `config_table`, `credentials`, `api_base`, `backup_api_base`, `bridge_send_url`, `set_quirks` |
//! | Control the lag | here | `set_lag`, `settle`, `seed` |
//! | Fill it | `seed` | `seed_customers`, `seed_organisation` |
//! | Change staff | `directory` | `add_staff`, `staff_departs`, `move_staff`, `set_leader`, `change_userid`, `rename_staff`, `set_staff_status` |
//! | Change the tree | `directory_tree` | `create_department`, `move_department`, `rename_department`, `delete_department`, `member_updates`, `create_directory_tag`, `delete_directory_tag`, `add_to_directory_tag`, `remove_from_directory_tag` |
//! | Narrow the app's view | `visibility` | `set_visible_range` |
//! | Change customers | `customers` | `add_contact`, `half_add_contact`, `edit_contact`, `set_tags`, `delete_contact`, `customer_removes`, `re_add_contact`, `rename_customer`, `hand_over`, `fail_handover` |
//! | Change corp tags | `tags` | `create_tag_group`, `create_tag`, `rename_tag`, `delete_tag` (both also for a group), `shuffle_tags` |
//! | Change groups | `groups` | `create_group`, `rename_group`, `set_notice`, `change_owner`, `join_group`, `leave_group`, `remove_from_group`, `dismiss_group` |
//! | Call back | `courier` | `connect`, `verify_url`, `deliver`, `deliver_all`, `announce`, `seal` |
//! | Use the bridge | `channel::bridge` | `bridge_say`, `bridge_message`, `bridge_attempts` |
//! | Use the app | `channel::app`, `media` | `staff_says`, `staff_sends_image`, `media` |
//! | Use 微信客服 | `channel::kf` | `kf_says`, `kf_taps_menu`, `kf_sends_image`, `kf_enters`, `kf_servicer_says`, `kf_fail_send` |
//! | Use the archive | `archive` | `archive_says`, `archive_sends_image`, `archive_record`, `archive_damage`, `archive_use_key`, `archive_rows`, `archive_is_read`, `archive_launcher` |
//! | Use the smart bot | `channel::bot` | `bot_message`, `bot_image`, `bot_enter_chat` |
//! | Use its WebSocket | `channel::bot_socket` | `bot_socket_url`, `bot_push`, `bot_is_subscribed`, `bot_subscriptions`, `bot_evict`, `bot_drop_link`, `bot_mute` |
//! | Use the other exits | `channel::webhook`, `broadcast`, `shop` | `webhook_url`, `confirm_broadcasts`, `shop_url`, `set_shop_reply`, `shop_requests` |
//! | Break things | `faults`, `server` | `fail`, `delay`, `hold`, `clear_faults`, `set_reachable` |
//! | Refuse calls | `admission` | `set_trusted`, `access_tokens`, `expire_tokens`, `void_tokens`, `set_quota`, `lift_quotas`, `block`, `set_concurrency` |
//! | Read the truth | `truth` | `relations`, `groups`, `tags`, `staff`, `departments`, `directory_tags` |
//! | See what happened | `ledger` | `delivered`, `delivered_count`, `violations`, `calls`, `reads`, `total_calls`, `quota_trips`, `reset_counts` |
//!
//! A change alters the state and *returns* the callbacks that WeCom would send, as a `Vec<Event>`,
//! so that a test can shuffle, repeat or drop them. The list is empty when WeCom sends nothing, and
//! when the change is impossible (an unknown id, a loop of departments), which alters nothing.
//! A message (`staff_says`, `kf_says`, `bot_message`, `bridge_message`) is a single `Event`.
//! Pulls show a change only after the lag, 2 s by default. Endpoints are named by their path after
//! `/cgi-bin/`, such as `"externalcontact/get"`.
//!
//! ```ignore
//! let sandbox = Sandbox::start(Clock::system())?;
//! sandbox.seed(|| {
//!     sandbox.add_staff("MeiLin", "林梅", &[]);
//!     sandbox.create_tag_group("etLevels", "等级");
//!     sandbox.create_tag("etLevels", "etGold", "金卡");
//!     sandbox.add_contact("MeiLin", "wmA", Contact { tags: &["etGold"], ..Contact::named("阿禾") });
//!     sandbox.create_group("wrG", "秋茶团购", "MeiLin", &["wmA"]);
//! });
//! // Start the appliance on `sandbox.config(data_dir)`, then:
//! sandbox.connect("http://127.0.0.1:8080");
//! sandbox.announce(sandbox.join_group("wrG", &["wmB"], 3))?;
//! sandbox.bridge_say("m-1", Some("wrG"), "wmA", "金卡口令");
//! ```

mod admission;
pub mod archive;
mod call;
mod channel;
mod corp;
mod courier;
mod credentials;
mod customers;
mod customers_api;
mod directory;
mod directory_api;
mod directory_tree;
mod endpoints;
mod event;
mod faults;
mod groups;
mod groups_api;
mod lagged;
mod ledger;
mod quirks;
mod routes;
mod seed;
mod server;
mod state;
mod tags;
#[cfg(test)]
mod tests;
mod truth;
mod visibility;

use std::sync::Arc;

use parking_lot::MutexGuard;

pub use self::channel::bridge::BridgeAttempt;
pub use self::channel::shop::ShopRequest;
pub use self::corp::{StaffStatus, Standing};
pub use self::credentials::{CallbackKeys, Credentials};
pub use self::customers::Contact;
pub use self::event::{Event, Receiver};
pub use self::faults::{BRIDGE, EVERYTHING, Fault, Gate, SHOP, When};
pub use self::ledger::{Channel, Delivered};
pub use self::quirks::Quirks;
pub use self::seed::{Organisation, Population};
pub use self::server::Address;
pub use self::truth::{
    TrueDepartment, TrueDirectoryTag, TrueGroup, TrueMember, TrueRelation, TrueStaff, TrueTag,
};
pub use self::visibility::VisibleRange;

use self::courier::Courier;
use self::server::Server;
use self::state::{Shared, State};
use crate::model::time::{Clock, Millis};

/// Serves until it is dropped.
pub struct Sandbox {
    shared: Arc<Shared>,
    credentials: Arc<Credentials>,
    courier: Courier,
    server: Server,
}

impl Sandbox {
    /// Starts with a root department and nothing else, on free loopback ports.
    pub fn start(clock: Clock) -> anyhow::Result<Self> {
        let credentials = Arc::new(Credentials::fresh());
        let shared = Arc::new(Shared::new(clock, credentials.clone()));
        let courier = Courier::new(&credentials)?;
        let server = Server::start(routes::router(shared.clone()))?;
        Ok(Self { shared, credentials, courier, server })
    }

    pub fn credentials(&self) -> &Credentials {
        &self.credentials
    }

    pub fn api_base(&self) -> String {
        format!("http://{}", self.server.address(Address::Primary))
    }

    /// A second address for the same state.
    pub fn backup_api_base(&self) -> String {
        format!("http://{}", self.server.address(Address::Backup))
    }

    pub fn bridge_send_url(&self) -> String {
        format!("http://{}/send", self.server.address(Address::Bridge))
    }

    pub fn set_quirks(&self, quirks: Quirks) {
        self.state().quirks = quirks;
    }

    /// Sets how long pulls lag behind later changes. Earlier changes become visible now.
    pub fn set_lag(&self, lag: Millis) {
        self.state().replace_lag(lag);
    }

    /// Makes every change so far visible to pulls.
    pub fn settle(&self) {
        self.seed(|| ());
    }

    /// Runs `changes` with no lag.
    pub fn seed<T>(&self, changes: impl FnOnce() -> T) -> T {
        let lag = self.state().replace_lag(0);
        let result = changes();
        self.state().replace_lag(lag);
        result
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.shared.lock()
    }

    /// Runs a change, which gives up with `None` before altering anything if it is impossible.
    fn change(&self, change: impl FnOnce(&mut State) -> Option<Vec<Event>>) -> Vec<Event> {
        change(&mut self.state()).unwrap_or_default()
    }
}
