//! Counters and histograms. Every label is a name from the code or the config, or an error code,
//! so their number is bounded.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::model::time::{Clock, Millis};

type Counters<const LABELS: usize> = Family<[(&'static str, String); LABELS], Counter>;

pub struct Metrics {
    pub registry: Registry,
    pub started_ms: Millis,
    /// Acknowledged messages and events, repeats included.
    pub received: Counter,
    pub ack_seconds: Histogram,
    pub reply_seconds: Histogram,
    /// Verified callbacks that were not understood.
    pub strays: Counter,
    /// The sum of `errors`. Unlike their series it exists from the start, so a rate can be taken.
    pub error_total: Counter,
    errors: Counters<1>,
    refusals: Counters<1>,
    joins: Counters<1>,
    calls: Counters<2>,
    sends: Counters<2>,
    dropped: Counters<2>,
}

impl Default for Metrics {
    fn default() -> Self {
        fn add<M: prometheus_client::registry::Metric + Clone>(
            registry: &mut Registry,
            name: &str,
            help: &str,
            metric: M,
        ) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let latency = |buckets| Histogram::new(exponential_buckets(0.0005, 2.0, buckets));
        let mut registry = Registry::with_prefix("wecom");
        let r = &mut registry;
        let metrics = Self {
            started_ms: Clock::system().wall(),
            received: add(
                r,
                "messages_received",
                "Messages and events acknowledged",
                Counter::default(),
            ),
            ack_seconds: add(r, "ack_seconds", "From arrival to acknowledgement", latency(14)),
            reply_seconds: add(
                r,
                "reply_seconds",
                "From arrival to a reply's delivery",
                latency(22),
            ),
            strays: add(
                r,
                "stray_callbacks",
                "Authentic callbacks not understood",
                Counter::default(),
            ),
            error_total: add(
                r,
                "message_errors",
                "Messages refused, or left without their answer",
                Counter::default(),
            ),
            errors: add(r, "message_error_reasons", "Message errors by reason", Family::default()),
            refusals: add(
                r,
                "requests_refused",
                "Public requests refused, by reason",
                Family::default(),
            ),
            joins: add(r, "joins", "Joins for matched messages, by outcome", Family::default()),
            calls: add(r, "api_calls", "Calls to WeCom, by endpoint and code", Family::default()),
            sends: add(r, "sends", "Sends that ended, by channel and state", Family::default()),
            dropped: add(
                r,
                "records_dropped",
                "Records not stored, by channel and reason",
                Family::default(),
            ),
            registry,
        };
        // Prometheus sees no increase in a series that first appears at 1, so the likeliest
        // errors are created at 0.
        for reason in ["send_failed", "send_unknown", "send_expired", "expired_waiting"] {
            drop(metrics.errors.get_or_create(&[("reason", reason.into())]));
        }
        drop(metrics.refusals.get_or_create(&[("reason", "bad_token".into())]));
        metrics
    }
}

impl Metrics {
    pub fn count_error(&self, reason: &str) {
        self.error_total.inc();
        self.errors.get_or_create(&[("reason", reason.into())]).inc();
    }

    pub fn count_refusal(&self, reason: &str) {
        self.refusals.get_or_create(&[("reason", reason.into())]).inc();
    }

    pub fn count_dropped(&self, channel: &str, reason: &str) {
        self.dropped.get_or_create(&[("channel", channel.into()), ("reason", reason.into())]).inc();
    }

    pub fn count_join(&self, outcome: &str) {
        self.joins.get_or_create(&[("outcome", outcome.into())]).inc();
    }

    pub fn count_call(&self, endpoint: &str, code: String) {
        self.calls.get_or_create(&[("endpoint", endpoint.into()), ("code", code)]).inc();
    }

    pub fn count_send(&self, channel: &str, state: &str) {
        self.sends.get_or_create(&[("channel", channel.into()), ("state", state.into())]).inc();
    }
}
