//! Injected faults.

use serde_json::{Value, json};

use super::{Fixture, count};
use crate::sandbox::{Address, BRIDGE, Fault, When};

#[test]
fn a_held_reply_goes_stale_and_counts_as_in_flight() {
    let fixture = Fixture::new();
    fixture.set_concurrency(1);
    let list = || fixture.get("externalcontact/list?userid=qiuyue");
    let held = fixture.hold("externalcontact/list", When::next(1));
    std::thread::scope(|scope| {
        let slow = scope.spawn(list);
        assert!(held.wait_for(1));
        fixture.seed(|| fixture.delete_contact("qiuyue", "wmA"));
        assert_eq!(list()["errcode"], 45033);
        held.release();
        assert_eq!(count(&slow.join().unwrap()["external_userid"]), 1);
    });
    assert_eq!(list()["errcode"], 84061);
}

#[test]
fn a_closed_address_refuses_connections_and_comes_back() {
    let fixture = Fixture::new();
    let url = fixture.app_url("tag/list");
    fixture.set_reachable(Address::Primary, false).unwrap();
    assert!(fixture.agent.get(&url).call().is_err());
    assert_eq!(
        fixture.fetch(&url.replace(&fixture.api_base(), &fixture.backup_api_base()), None)["errcode"],
        0
    );
    fixture.set_reachable(Address::Primary, true).unwrap();
    assert_eq!(fixture.fetch(&url, None)["errcode"], 0);
}

#[test]
fn the_bridge_drops_a_resend_and_reports_a_changed_one() {
    let fixture = Fixture::new();
    let send = |token: &str, body: Value| {
        let request = fixture
            .agent
            .post(fixture.bridge_send_url())
            .header("authorization", format!("Bearer {token}"));
        request.send(body.to_string()).unwrap().status().as_u16()
    };
    let token = &fixture.credentials.bridge_token;
    let message = |text| json!({ "id": "ob-1", "to": "wmA", "text": text });
    fixture.fail(BRIDGE, Fault::EffectThen500, When::next(1).after(1));
    assert_eq!(send("wrong", message("一")), 401);
    assert_eq!([send(token, message("一")), send(token, message("一"))], [500, 200]);
    assert_eq!(fixture.violations().len(), 1);
    assert_eq!(send(token, message("二")), 200);
    assert_eq!(
        (fixture.texts(), fixture.bridge_attempts().len(), fixture.violations().len()),
        (vec!["一".into()], 4, 2)
    );
}
