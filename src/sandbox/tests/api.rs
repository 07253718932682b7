//! The endpoints for tokens, customers, groups and the directory.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Fixture, count, element, text};
use crate::model::time::{HOUR, MINUTE, SECOND};
use crate::sandbox::{Contact, Friendship, Organisation, Population, Variations, VisibleRange};
use crate::wecom::crypto::{Cipher, Stamp};

#[test]
fn each_secret_has_its_own_rights_and_tokens_end() {
    let fixture = Fixture::new();
    let as_directory =
        |path, body| fixture.fetch(&fixture.url(&fixture.credentials.directory_secret, path), body);
    assert_eq!(as_directory("externalcontact/list?userid=qiuyue", None)["errcode"], 48002);
    assert_eq!(as_directory("user/get?userid=qiuyue", None)["errcode"], 48009);
    assert_eq!(as_directory("user/list_id", Some(json!({})))["dept_user"][0]["userid"], "QiuYue");
    assert_eq!(fixture.post("user/list_id", json!({}))["errcode"], 48002);
    assert_eq!(fixture.get("externalcontact/groupchat/get?chat_id=wrG")["errcode"], 40058);
    assert_eq!(fixture.violations().len(), 4);

    let url = fixture.app_url("getcallbackip");
    fixture.set_trusted(false);
    assert_eq!(fixture.fetch(&url, None)["errcode"], 60020);
    fixture.set_trusted(true);
    fixture.clock.advance(2 * HOUR);
    assert_eq!(fixture.fetch(&url, None)["errcode"], 42001);
    fixture.void_tokens();
    assert_eq!(fixture.fetch(&url, None)["errcode"], 40014);
}

#[test]
fn wrong_secrets_and_spent_quotas_block_for_their_whole_window() {
    let fixture = Fixture::new();
    let url = fixture.app_url("tag/list");
    for _ in 0..5 {
        assert_eq!(fixture.gettoken("wrong")["errcode"], 40001);
    }
    assert_eq!(fixture.fetch(&url, None)["errcode"], 45009);
    fixture.clock.advance(HOUR);

    fixture.set_quota(2, 100);
    let code = || fixture.fetch(&url, None)["errcode"].clone();
    assert_eq!([code(), code()], [0, 0]);
    fixture.clock.advance(MINUTE - 1);
    assert_eq!(code(), 45009);
    fixture.clock.advance(MINUTE - 1);
    assert_eq!(code(), 45009);
    assert_eq!(fixture.get("getcallbackip")["errcode"], 0);
    fixture.clock.advance(1);
    assert_eq!((code(), fixture.quota_trips()), (json!(0), 1));
}

#[test]
fn pulls_lag_a_chain_of_member_versions() {
    let fixture = Fixture::new();
    let version = || {
        let reply = fixture.post("externalcontact/groupchat/get", json!({ "chat_id": "wrG" }));
        reply["group_chat"]["member_version"].clone()
    };
    let joined = fixture.join_group("wrG", &["wmB"], 2).remove(0).plaintext;
    fixture.clock.advance(SECOND);
    let left = fixture.leave_group("wrG", &["wmA"]).remove(0).plaintext;
    assert!(joined.contains("<JoinScene>0</JoinScene>"));
    assert_eq!(element(&left, "CurMemVer"), fixture.groups()[0].version);
    assert_eq!(version(), element(&joined, "LastMemVer"));
    fixture.clock.advance(SECOND);
    assert_eq!(version(), element(&left, "LastMemVer"));
    fixture.settle();
    assert_eq!(version(), element(&left, "CurMemVer"));
}

#[test]
fn relations_are_served_as_wecom_serves_them() {
    let fixture = Fixture::new();
    fixture.set_lag(0);
    let get = |id| fixture.get(&format!("externalcontact/get?external_userid={id}"));
    let before = get("wmA");
    assert_eq!(count(&before["follow_user"][0]["tags"]), 2);
    fixture.customer_removes("qiuyue", "wmA");
    assert_eq!(
        (get("wmA"), fixture.relations()[0].friendship),
        (before, Friendship::RemovedByCustomer)
    );

    fixture.half_add_contact("qiuyue", "wmB", Contact::named("立夏"));
    assert_eq!(get("wmB")["errcode"], 84061);
    fixture.re_add_contact("qiuyue", "wmB");
    assert_eq!(get("wmB")["external_contact"]["name"], "立夏");

    assert_eq!(fixture.delete_tag("etLevels").len(), 1);
    assert_eq!(count(&get("wmA")["follow_user"][0]["tags"]), 1);
    assert_eq!(
        count(&fixture.post("externalcontact/get_corp_tag_list", json!({}))["tag_group"]),
        0
    );

    fixture.set_visible_range(VisibleRange::default());
    assert_eq!(get("wmA")["errcode"], 40096);
    assert_eq!(fixture.get("user/get?userid=qiuyue")["errcode"], 60111);
}

#[test]
fn short_pages_still_list_every_relation_once() {
    let fixture = Fixture::new();
    fixture.seed_customers(Population { staff: 3, relations: 250, groups: 4, memberships: 402 });
    fixture.set_variations(Variations {
        short_pages: true,
        omit_empty_fields: true,
        ..Variations::default()
    });
    let mut request = json!({
        "userid_list": ["sales00002", "SALES00000", "nobody", "sales00001"],
        "limit": 999,
    });
    let mut seen = BTreeSet::new();
    loop {
        let page = fixture.post("externalcontact/batch/get_by_user", request.clone());
        for row in page["external_contact_list"].as_array().unwrap() {
            assert!(seen.insert(text(&row["external_contact"]["external_userid"]).to_owned()));
        }
        let Some(cursor) = page.get("next_cursor") else { break };
        request["cursor"] = cursor.clone();
    }
    assert_eq!((seen.len(), fixture.reads()), (250, 5));
    let members = fixture.groups().into_iter().flat_map(|group| {
        group.members.into_iter().map(move |member| (group.chat_id.clone(), member.id))
    });
    assert_eq!(members.collect::<BTreeSet<_>>().len(), 402 + 2);
}

#[test]
fn groups_need_an_owner_filter_for_the_departed_and_in_a_large_company() {
    let fixture = Fixture::new();
    let list = |body| fixture.post("externalcontact/groupchat/list", body);
    fixture.seed(|| fixture.staff_departs("qiuyue"));
    assert_eq!(list(json!({ "limit": 10 }))["group_chat_list"], json!([]));
    let named = list(json!({ "limit": 10, "owner_filter": { "userid_list": ["QiuYue"] } }));
    assert_eq!(named["group_chat_list"], json!([{ "chat_id": "wrG", "status": 1 }]));
    assert_eq!(
        fixture.post("externalcontact/get_unassigned_list", json!({}))["info"][0]["external_userid"],
        "wmA"
    );
    fixture.seed_organisation(Organisation {
        people: 1001,
        departments: 20,
        depth: 5,
        departments_each: 2,
        seed: 1,
    });
    assert_eq!(list(json!({ "limit": 10 }))["errcode"], 81017);
}

#[test]
fn the_directory_stays_a_tree_and_a_new_userid_is_followed() {
    let fixture = Fixture::new();
    fixture.create_department(2, 1, "零售");
    fixture.create_department(3, 2, "门店");
    fixture.move_staff("qiuyue", &[3]);
    assert!(fixture.move_department(2, 3).is_empty() && fixture.delete_department(3).is_empty());
    assert_eq!(fixture.member_updates(2).len(), 1);
    fixture.change_userid("qiuyue", "Qiu.Yue");
    assert_eq!(
        (&*fixture.relations()[0].staff, &*fixture.groups()[0].owner),
        ("qiu.yue", "qiu.yue")
    );
    fixture.settle();
    assert_eq!(count(&fixture.get("user/list?department_id=2&fetch_child=1")["userlist"]), 0);
    assert_eq!(fixture.get("user/list?department_id=3")["userlist"][0]["userid"], "Qiu.Yue");
}

#[test]
fn a_sealed_event_opens_with_the_keys_in_the_config() {
    let fixture = Fixture::new();
    let config: toml::Table =
        fixture.config_with("data", "[wecom]\ntimeout_ms = 9").unwrap().parse().unwrap();
    let wecom = &config["wecom"];
    assert_eq!(wecom["timeout_ms"].as_integer(), Some(9));
    let [token, key, corp] =
        [&wecom["app"]["token"], &wecom["app"]["encoding_aes_key"], &wecom["corp_id"]]
            .map(|value| value.as_str().unwrap());
    let event = fixture.staff_says("qiuyue", "库存");
    let (path, body) = fixture.seal(&event);
    let query: Vec<_> = path.split(['=', '&']).collect();
    let stamp = Stamp { signature: query[1], timestamp: query[3], nonce: query[5] };
    let opened = Cipher::new(token, key, corp).unwrap().open(stamp, element(&body, "Encrypt"));
    assert_eq!(opened.unwrap(), event.plaintext.as_bytes());
}
