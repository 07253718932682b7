//! `/metrics`, and the alerts that go to a group webhook.

use serde_json::json;
use wecom_edge::model::time::{HOUR, MINUTE, SECOND};
use wecom_edge::store::backup::{self, Destination};

use crate::site::{Site, VIP_RULE};

#[track_caller]
pub fn sample(site: &Site, series: &str) -> f64 {
    let (_, text) = site.request_text("GET", "/metrics", "");
    let value = text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
    value.unwrap_or_else(|| panic!("no {series} in\n{text}")).parse().unwrap()
}

pub fn alerting(more: &str) -> Site {
    let mut site = Site::seeded("");
    let key = site.sandbox.credentials().webhook_key.clone();
    site.configure(&format!("webhook.ops.key = '{key}'\nalerts.webhook = 'ops'\n{more}"));
    site.started()
}

/// The lines posted since the last call, without their heading.
pub fn notices(site: &mut Site) -> Vec<String> {
    let posts = site.delivered().into_iter().filter(|post| post.text.starts_with("wecom-edge"));
    posts
        .flat_map(|post| post.text.lines().skip(1).map(str::to_owned).collect::<Vec<_>>())
        .collect()
}

#[test]
fn the_figures_follow_what_happens() {
    let mut site = Site::ready(VIP_RULE);
    assert_eq!(sample(&site, "wecom_message_errors_total"), 0.0);
    site.send("wrSale", "wmVip", "金卡口令");
    site.clock.advance(7 * SECOND);
    assert_eq!(sample(&site, "wecom_messages_received_total"), 1.0);
    assert_eq!(sample(&site, r#"wecom_queue_depth{queue="inbox"}"#), 1.0);
    assert_eq!(sample(&site, r#"wecom_queue_age_seconds{queue="inbox"}"#), 7.0);
    site.work_only(|stage| stage == "bot");
    assert_eq!(sample(&site, r#"wecom_queue_age_seconds{queue="inbox"}"#), 0.0);
    assert_eq!(sample(&site, r#"wecom_queue_age_seconds{queue="outbox"}"#), 7.0);
    site.settle();
    assert_eq!(sample(&site, r#"wecom_joins_total{outcome="friend"}"#), 1.0);
    assert_eq!(sample(&site, r#"wecom_sends_total{channel="main",state="sent"}"#), 1.0);

    site.sandbox.seed(|| site.sandbox.set_tags("Lin", "wmVip", &[]));
    site.sync();
    site.clock.advance(MINUTE);
    assert_eq!(sample(&site, r#"wecom_drift_records{kind="relations"}"#), 1.0);
    assert_eq!(sample(&site, "wecom_reconcile_age_seconds"), 60.0);
    assert!(sample(&site, "wecom_wal_bytes") > 0.0 && sample(&site, "wecom_disk_free_bytes") > 0.0);
}

#[test]
fn errors_above_five_percent_are_told_after_ten_minutes_and_so_is_their_end() {
    let mut site = alerting("alerts.mute = ['DiskLow']");
    let mut minutes = |count, failing| {
        for _ in 0..count {
            site.send("wrSale", "wmVip", "hello");
            if failing {
                site.post("/v1/messages", json!({"channel": "app", "to": "nobody", "text": "hi"}));
            }
            site.pass(MINUTE);
        }
        notices(&mut site)
    };
    assert!(minutes(9, true).is_empty());
    let told = minutes(5, true);
    assert!(matches!(&told[..], [only] if only.starts_with("FIRING MessageErrors")), "{told:?}");
    assert_eq!(minutes(7, false), ["RESOLVED MessageErrors: messages"]);
}

#[test]
fn never_having_made_a_backup_is_noticed() {
    let mut site = alerting("alerts.mute = ['DiskLow']");
    site.clock.advance(27 * HOUR);
    site.pass(11 * MINUTE);
    let told = notices(&mut site);
    let beginning = "FIRING BackupOverdue: backup: no backup for 27 hours; ";
    assert!(matches!(&told[..], [only] if only.starts_with(beginning)), "{told:?}");
    let to = Destination::Folder { path: site.folder.path(), keep: None };
    backup::make(&site.data_dir(), &site.sandbox.credentials().corp_id, to, site.clock.wall())
        .unwrap();
    site.pass(MINUTE);
    assert_eq!(sample(&site, "wecom_backup_age_seconds"), 60.0);
    assert_eq!(notices(&mut site), ["RESOLVED BackupOverdue: backup"]);
}
