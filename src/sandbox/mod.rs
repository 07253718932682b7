//! A loopback stand-in for WeCom, a bridge and a company's own system. `demo`, the tests and the
//! benchmarks run the real appliance against it. It has its own types for WeCom's requests and
//! replies, so that a mistake in the appliance's types shows up as a failing test.
//!
//! Every method of [`Sandbox`] blocks and takes `&self`. Time comes from the [`Clock`], so a test can
//! move it by hand. Only the stall faults wait in real time.
//!
//! | To | Module | Methods |
//! | --- | --- | --- |
//! | Set it up | here, `credentials` | `start`, `config`, `config_with`, `config_table`, `credentials`, `api_base`, `backup_api_base`, `bridge_send_url`, `set_variations` |
//! | Choose when pulls show a change | here | `set_lag`, `settle`, `seed` |
//! | Generate a large company | `seed` | `seed_customers`, `seed_organisation` |
//! | Change employees | `directory` | `add_staff`, `staff_departs`, `move_staff`, `set_leader`, `change_userid`, `rename_staff`, `set_staff_status` |
//! | Change departments and directory tags | `directory_tree` | `create_department`, `move_department`, `rename_department`, `delete_department`, `member_updates`, `create_directory_tag`, `delete_directory_tag`, `add_to_directory_tag`, `remove_from_directory_tag` |
//! | Set the app's visible range | `visibility` | `set_visible_range` |
//! | Change customers | `customers` | `add_contact`, `half_add_contact`, `edit_contact`, `set_tags`, `delete_contact`, `customer_removes`, `re_add_contact`, `rename_customer`, `hand_over`, `fail_handover` |
//! | Change corp tags | `tags` | `create_tag_group`, `create_tag`, `rename_tag`, `delete_tag`, `shuffle_tags` |
//! | Change groups | `groups` | `create_group`, `rename_group`, `set_notice`, `change_owner`, `join_group`, `leave_group`, `remove_from_group`, `dismiss_group` |
//! | Send callbacks to the appliance | `callbacks` | `connect`, `verify_url`, `deliver`, `deliver_all`, `announce`, `seal` |
//! | Write through the bridge | `channel::bridge` | `bridge_say`, `bridge_message`, `bridge_attempts` |
//! | Write to the app | `channel::app`, `media` | `staff_says`, `staff_sends_image`, `media` |
//! | Add a 微信客服 account | `channel::kf` | `add_kf_account` |
//! | Act as a visitor | `channel::kf` | `kf_enters`, `kf_says`, `kf_says_to`, `kf_sends`, `kf_taps_menu`, `kf_sends_image`, `kf_recalls` |
//! | Act as a servicer | `channel::kf` | `kf_servicer_takes`, `kf_assigns_silently`, `kf_servicer_says`, `kf_servicer_ends`, `kf_set_on_duty`, `kf_service_state` |
//! | Fail an accepted 微信客服 message | `channel::kf` | `kf_fail_send` |
//! | Fill the archive | `archive` | `archive_says`, `archive_sends_image`, `archive_record`, `archive_damage`, `archive_use_key` |
//! | Read the archive | `archive` | `archive_launcher`, `archive_rows`, `archive_is_read` |
//! | Make welcomes wait for consent to the archive | `channel::welcome` | `require_archive_consent`, `consent_to_archive` |
//! | Write to the smart bot | `channel::bot` | `bot_message`, `bot_quoting`, `bot_image`, `bot_attachment`, `bot_enter_chat` |
//! | Control the smart bot's WebSocket | `channel::bot_socket` | `bot_socket_url`, `bot_push`, `bot_is_subscribed`, `bot_subscriptions`, `bot_evict`, `bot_drop_connection`, `bot_mute` |
//! | Receive webhooks, broadcasts and calls | `channel::webhook`, `broadcast`, `shop` | `webhook_url`, `confirm_broadcasts`, `shop_url`, `set_shop_reply`, `shop_requests` |
//! | Inject faults | `faults`, `server` | `fail`, `delay`, `hold`, `clear_faults`, `set_reachable` |
//! | Control tokens, quotas and the trusted address | `admission` | `set_trusted`, `access_tokens`, `expire_tokens`, `void_tokens`, `set_quota`, `lift_quotas`, `block`, `set_concurrency` |
//! | Read the actual data | `actual` | `relations`, `groups`, `tags`, `staff`, `departments`, `directory_tags` |
//! | See what the appliance did | `history` | `delivered`, `delivered_count`, `violations`, `calls`, `reads`, `total_calls`, `quota_trips`, `reset_counts` |
//!
//! A method that changes the company does not send WeCom's callbacks. It returns them as a
//! `Vec<Event>`, so that a test can shuffle, repeat or drop them. The list is empty if WeCom sends
//! nothing for that change. It is also empty if the change is impossible, such as one that names an
//! unknown id, and then nothing is changed. A method that writes a message returns a single `Event`.
//!
//! As with WeCom, pulls show a change only after a lag, which is 2 s by default. A method names an
//! endpoint by its path after `/cgi-bin/`, such as `"externalcontact/get"`.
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

mod actual;
mod admission;
pub mod archive;
mod call;
mod callbacks;
mod channel;
mod corp;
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
mod history;
mod lagged;
mod routes;
mod seed;
mod server;
mod state;
mod tags;
#[cfg(test)]
mod tests;
mod variations;
mod visibility;

use std::sync::Arc;

use parking_lot::MutexGuard;

pub use self::actual::{
    ActualDepartment, ActualDirectoryTag, ActualGroup, ActualMember, ActualRelation, ActualStaff,
    ActualTag,
};
pub use self::channel::bridge::BridgeAttempt;
pub use self::channel::shop::ShopRequest;
pub use self::corp::{Friendship, StaffStatus};
pub use self::credentials::{CallbackKeys, Credentials};
pub use self::customers::Contact;
pub use self::event::{Event, Receiver};
pub use self::faults::{BRIDGE, EVERYTHING, Fault, HeldReplies, SHOP, When};
pub use self::history::{Channel, Delivered};
pub use self::seed::{Organisation, Population};
pub use self::server::Address;
pub use self::variations::Variations;
pub use self::visibility::VisibleRange;

use self::callbacks::CallbackSender;
use self::server::Server;
use self::state::{Shared, State};
use crate::model::time::{Clock, Millis};

/// A running sandbox. Dropping it closes its listeners.
pub struct Sandbox {
    shared: Arc<Shared>,
    credentials: Arc<Credentials>,
    callbacks: CallbackSender,
    server: Server,
}

impl Sandbox {
    /// Starts with a root department and nothing else, on free loopback ports.
    pub fn start(clock: Clock) -> anyhow::Result<Self> {
        let credentials = Arc::new(Credentials::fresh());
        let shared = Arc::new(Shared::new(clock, credentials.clone()));
        let callbacks = CallbackSender::new(&credentials)?;
        let server = Server::start(routes::router(shared.clone()))?;
        Ok(Self { shared, credentials, callbacks, server })
    }

    pub fn credentials(&self) -> &Credentials {
        &self.credentials
    }

    pub fn api_base(&self) -> String {
        format!("http://{}", self.server.address(Address::Primary))
    }

    /// The backup address, which serves the same company as the primary one.
    pub fn backup_api_base(&self) -> String {
        format!("http://{}", self.server.address(Address::Backup))
    }

    pub fn bridge_send_url(&self) -> String {
        format!("http://{}/send", self.server.address(Address::Bridge))
    }

    pub fn set_variations(&self, variations: Variations) {
        self.state().variations = variations;
    }

    /// Sets how long pulls lag behind later changes. Earlier changes become visible now.
    pub fn set_lag(&self, lag: Millis) {
        self.state().replace_lag(lag);
    }

    /// Makes every change so far visible to pulls.
    pub fn settle(&self) {
        self.seed(|| ());
    }

    /// Runs `changes` with no lag, so that pulls show them at once.
    pub fn seed<T>(&self, changes: impl FnOnce() -> T) -> T {
        let lag = self.state().replace_lag(0);
        let result = changes();
        self.state().replace_lag(lag);
        result
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.shared.lock()
    }

    /// Runs a change and returns its events. An impossible change must return `None` before it
    /// alters anything.
    fn change(&self, change: impl FnOnce(&mut State) -> Option<Vec<Event>>) -> Vec<Event> {
        change(&mut self.state()).unwrap_or_default()
    }
}
