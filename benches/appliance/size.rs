//! How large and how long each measurement is.

use std::time::Duration;

use wecom_edge::sandbox::Population;

pub struct Size {
    pub small: Population,
    pub large: Population,
    /// Employees who write to the app: enough that none gets near 30 replies a minute.
    pub employees: usize,
    pub stored_messages: usize,
    /// So many that pruning does not end while it is measured.
    pub pruned_messages: usize,
    pub rounds: usize,
    pub round: Duration,
    /// A round also ends after this many requests.
    pub round_requests: usize,
    pub steady_rate: u32,
    /// For how long a long background job is measured.
    pub watch: Duration,
    pub soak_rate: u32,
    pub soak: Duration,
    /// Under the app's cap of 30 a minute.
    pub sends_per_chat: usize,
    /// Over that cap. Summed over all chats, it is also over an endpoint's quota for a minute.
    pub paced_sends_per_chat: usize,
    /// Longer than the quota's window.
    pub paced_watch: Duration,
    /// A full backlog: just under the default `messages.max_backlog`.
    pub waiting_sends: usize,
    /// How many messages one sender writes in a flood.
    pub flood_messages: usize,
}

impl Size {
    pub const FULL: Self = Self {
        small: Population { staff: 10, relations: 1000, groups: 10, memberships: 2000 },
        large: Population {
            staff: 1000,
            relations: 1_000_000,
            groups: 10_000,
            memberships: 2_000_000,
        },
        employees: 5000,
        stored_messages: 10_000_000,
        pruned_messages: 1_000_000,
        rounds: 5,
        round: Duration::from_secs(3),
        round_requests: 400_000,
        steady_rate: 1500,
        watch: Duration::from_secs(6),
        soak_rate: 5000,
        soak: Duration::from_secs(600),
        sends_per_chat: 25,
        paced_sends_per_chat: 60,
        paced_watch: Duration::from_secs(62),
        waiting_sends: 190_000,
        flood_messages: 100_000,
    };

    pub const QUICK: Self = Self {
        large: Population { staff: 20, relations: 5000, groups: 50, memberships: 10_000 },
        employees: 300,
        stored_messages: 10_000,
        pruned_messages: 10_000,
        rounds: 2,
        round: Duration::from_millis(500),
        round_requests: 5000,
        steady_rate: 300,
        watch: Duration::from_secs(1),
        soak_rate: 500,
        soak: Duration::from_secs(3),
        sends_per_chat: 2,
        paced_sends_per_chat: 2,
        paced_watch: Duration::from_secs(1),
        waiting_sends: 5000,
        flood_messages: 3000,
        ..Self::FULL
    };
}
