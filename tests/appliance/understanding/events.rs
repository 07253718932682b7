//! New contacts, archive consent, and events that are incomplete or never come.

use serde_json::json;
use wecom_edge::model::time::{MINUTE, SECOND};
use wecom_edge::sandbox::{Contact, Event, Fault, Receiver, When};

use crate::site::{NOTHING, Site};

const WELCOME: &str = r#"
[[rule]]
name = "welcome"
on = "new_contact"
case = [{ reply = "欢迎 {{ customer.name }}", add_tags = ["等级/银卡"] }]
"#;

fn add_contact(site: &Site, customer: &str) {
    site.announce(site.sandbox.add_contact("Lin", customer, Contact::named("新客")));
}

/// The tags that `Lin` has put on the customer.
fn tags(site: &Site, customer: &str) -> serde_json::Value {
    site.get(&format!("/v1/groups/wrSale/members/{customer}"))["tags"].take()
}

#[test]
fn a_new_contact_is_welcomed_by_name_and_tagged() {
    let mut site = Site::ready(WELCOME);
    add_contact(&site, "wmNobody");
    assert_eq!(site.settled(), ["wmNobody: 欢迎 新客"]);
    assert_eq!(tags(&site, "wmNobody"), json!(["etSilver"]));
}

#[test]
fn only_the_relation_just_added_is_tagged() {
    let mut site = Site::ready(WELCOME);
    add_contact(&site, "wmZhouVip");
    site.settle();
    assert_eq!(tags(&site, "wmZhouVip"), json!(["etSilver"]));
    assert_eq!(site.sandbox.calls("externalcontact/mark_tag"), 1);
}

#[test]
fn the_welcome_leaves_in_time_and_the_tag_follows_when_the_refetch_is_slow() {
    let mut site = Site::ready(WELCOME);
    site.sandbox.fail("externalcontact/get", Fault::Errcode(-1), When::always());
    add_contact(&site, "wmNobody");
    site.pass(19 * SECOND);
    let heard = site.heard();
    assert!(heard.len() == 1 && heard[0].starts_with("wmNobody: 欢迎"), "{heard:?}");
    site.sandbox.clear_faults();
    assert_eq!(site.settled(), NOTHING);
    assert_eq!(tags(&site, "wmNobody"), json!(["etSilver"]));
}

#[test]
fn a_contact_who_must_first_agree_to_the_archive_is_welcomed_when_they_do() {
    let mut site = Site::ready(WELCOME);
    site.sandbox.require_archive_consent("Lin");
    add_contact(&site, "wmNobody");
    site.pass(MINUTE);
    assert_eq!(site.heard(), NOTHING);
    let consent = site.sandbox.consent_to_archive("Lin", "wmNobody");
    site.announce([consent.clone(), consent].concat());
    assert_eq!(site.settled(), ["wmNobody: 欢迎 新客"]);
    assert_eq!(site.sandbox.calls("externalcontact/mark_tag"), 1);
}

#[test]
fn consent_repeats_nothing_but_the_welcome() {
    let mut site = Site::ready(
        "[[rule]]\nname = 'welcome'\non = 'new_contact'\n\
         case = [{ private = 'a gift', private_via = 'main', call = '@SHOP@' }]",
    );
    site.sandbox.require_archive_consent("Lin");
    add_contact(&site, "wmNobody");
    assert_eq!(site.settled(), ["wmNobody: a gift"]);
    site.announce(site.sandbox.consent_to_archive("Lin", "wmNobody"));
    assert_eq!(site.settled(), NOTHING);
    assert_eq!(site.sandbox.shop_requests().len(), 1);
}

#[test]
fn deleting_an_unknown_tag_group_starts_a_reconcile() {
    let mut site = Site::ready("");
    site.sandbox.seed(|| site.sandbox.set_tags("Lin", "wmVip", &[]));
    let plaintext = "<xml><Event>change_external_tag</Event><ChangeType>delete</ChangeType>\
                     <Id>stGroup</Id><TagType>tag_group</TagType></xml>";
    site.announce([Event { receiver: Receiver::App, plaintext: plaintext.into() }]);
    site.settle();
    assert_eq!(tags(&site, "wmVip"), json!([]));
}

#[test]
fn changes_that_no_event_announced_are_a_problem_until_an_event_arrives() {
    let mut site = Site::ready("");
    site.sync();
    site.pass(20 * SECOND);
    assert_eq!(site.problems(), NOTHING);

    site.sandbox.seed(|| site.sandbox.add_contact("Lin", "wmUnannounced", Contact::named("新客")));
    site.sync();
    site.pass(20 * SECOND);
    assert_eq!(site.problems(), ["events_missing wecom.app"]);

    add_contact(&site, "wmAnnounced");
    site.pass(20 * SECOND);
    assert_eq!(site.problems(), NOTHING);
}
