use serde_json::{Value, json};

use super::{Rig, count};
use crate::sandbox::{Address, BRIDGE, Fault, When};

#[test]
fn a_gate_holds_a_stale_reply_which_counts_as_in_flight() {
    let rig = Rig::new();
    rig.set_concurrency(1);
    let list = || rig.get("externalcontact/list?userid=qiuyue");
    let gate = rig.hold("externalcontact/list", When::next(1));
    std::thread::scope(|scope| {
        let slow = scope.spawn(list);
        assert!(gate.wait_for(1));
        rig.seed(|| rig.delete_contact("qiuyue", "wmA"));
        assert_eq!(list()["errcode"], 45033);
        gate.release();
        assert_eq!(count(&slow.join().unwrap()["external_userid"]), 1);
    });
    assert_eq!(list()["errcode"], 84061);
}

#[test]
fn a_dead_address_refuses_connections_and_comes_back() {
    let rig = Rig::new();
    let url = rig.app_url("tag/list");
    rig.set_reachable(Address::Primary, false).unwrap();
    assert!(rig.agent.get(&url).call().is_err());
    assert_eq!(
        rig.fetch(&url.replace(&rig.api_base(), &rig.backup_api_base()), None)["errcode"],
        0
    );
    rig.set_reachable(Address::Primary, true).unwrap();
    assert_eq!(rig.fetch(&url, None)["errcode"], 0);
}

#[test]
fn the_bridge_drops_a_resend_and_reports_a_changed_one() {
    let rig = Rig::new();
    let send = |token: &str, body: Value| {
        let request = rig
            .agent
            .post(rig.bridge_send_url())
            .header("authorization", format!("Bearer {token}"));
        request.send(body.to_string()).unwrap().status().as_u16()
    };
    let token = &rig.credentials.bridge_token;
    let message = |text| json!({ "id": "ob-1", "to": "wmA", "text": text });
    rig.fail(BRIDGE, Fault::EffectThen500, When::next(1).after(1));
    assert_eq!(send("wrong", message("一")), 401);
    assert_eq!([send(token, message("一")), send(token, message("一"))], [500, 200]);
    assert_eq!(rig.violations().len(), 1);
    assert_eq!(send(token, message("二")), 200);
    assert_eq!(
        (rig.texts(), rig.bridge_attempts().len(), rig.violations().len()),
        (vec!["一".into()], 4, 2)
    );
}
