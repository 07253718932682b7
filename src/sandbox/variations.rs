//! Switches for behaviour that WeCom's documentation leaves open. The appliance must work either way.

use crate::model::time::{DAY, Millis};

/// Each field is one way in which the real WeCom might behave.
#[derive(Debug, Clone)]
pub struct Variations {
    /// `gettoken` also refuses an address that is not trusted.
    pub gettoken_checks_address: bool,
    /// Asking again for a live token gives its remaining life, not the full two hours.
    pub token_life_counts_down: bool,
    /// A successful reply has no `errcode`.
    pub omit_zero_errcode: bool,
    /// Empty lists and an empty `next_cursor` are left out of replies.
    pub omit_empty_fields: bool,
    /// Pages hold half of what was asked for.
    pub short_pages: bool,
    /// A batch that finds no customer gives 84061, not an empty list.
    pub empty_batch_is_84061: bool,
    /// One unknown, departed or hidden userid fails a whole batch, instead of being skipped.
    pub bad_userid_fails_batch: bool,
    /// The error for a customer with no salesperson: 84061 or 40096.
    pub no_salesperson_code: i64,
    /// The error for a dismissed group: 49008, 40050 or 86003.
    pub dismissed_group_code: i64,
    /// The error for a missing department: 60003 or 60123.
    pub missing_department_code: i64,
    /// A half-added contact can be pulled before the employee accepts.
    pub half_added_is_served: bool,
    /// An edit of phone numbers alone sends no event.
    pub phone_edit_is_silent: bool,
    /// A departure sends `del_external_contact` for each of that employee's customers.
    pub departure_announces_customers: bool,
    /// `user/list` gives 45029 for a department with more direct members than this.
    pub user_list_limit: usize,
    /// In `kf/sync_msg`, an empty page with `has_more` comes before each page of messages.
    pub kf_empty_pages: bool,
    /// `kf/send_msg` succeeds where it would be refused, and a `msg_send_fail` event follows.
    pub kf_refuses_late: bool,
    /// How often `kf/sync_msg` may be called without a notification's token.
    pub kf_tokenless_per_minute: usize,
    /// How long the `req_id` of a message to the smart bot can be answered.
    pub bot_req_id_life: Millis,
    /// This endpoint never ends its listing. It repeats the first page, with cursors A, B, A….
    pub looping_listing: Option<&'static str>,
}

impl Default for Variations {
    fn default() -> Self {
        Self {
            gettoken_checks_address: true,
            token_life_counts_down: true,
            omit_zero_errcode: false,
            omit_empty_fields: false,
            short_pages: false,
            empty_batch_is_84061: false,
            bad_userid_fails_batch: false,
            no_salesperson_code: 84061,
            dismissed_group_code: 49008,
            missing_department_code: 60003,
            half_added_is_served: false,
            phone_edit_is_silent: false,
            departure_announces_customers: false,
            user_list_limit: 30_000,
            kf_empty_pages: false,
            kf_refuses_late: false,
            kf_tokenless_per_minute: 60,
            bot_req_id_life: DAY,
            looping_listing: None,
        }
    }
}

impl Variations {
    /// A random mix, for property tests. It sets only those switches under which a correct client
    /// still ends up with the same data.
    pub fn random(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        Self {
            gettoken_checks_address: rng.bool(),
            token_life_counts_down: rng.bool(),
            omit_zero_errcode: rng.bool(),
            omit_empty_fields: rng.bool(),
            short_pages: rng.bool(),
            empty_batch_is_84061: rng.bool(),
            bad_userid_fails_batch: rng.bool(),
            no_salesperson_code: [84061, 40096][rng.usize(..2)],
            dismissed_group_code: [49008, 40050, 86003][rng.usize(..3)],
            missing_department_code: [60003, 60123][rng.usize(..2)],
            departure_announces_customers: rng.bool(),
            kf_empty_pages: rng.bool(),
            ..Self::default()
        }
    }

    /// Returns the cursor to read from and, if `endpoint` is the looping one, the next cursor to
    /// send in place of the real one.
    pub(super) fn cursors<'a>(
        &self,
        endpoint: &str,
        given: Option<&'a str>,
    ) -> (Option<&'a str>, Option<String>) {
        if self.looping_listing != Some(endpoint) {
            return (given, None);
        }
        (None, Some(if given == Some("A") { "B" } else { "A" }.into()))
    }

    pub(super) fn page_size(&self, asked: usize) -> usize {
        if self.short_pages { asked.div_ceil(2) } else { asked }
    }
}
