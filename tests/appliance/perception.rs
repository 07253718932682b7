//! The real models behind the real rules. `scripts/test-models` runs these.

use std::path::PathBuf;

use serde_json::json;

use crate::site::{NOTHING, Site};

fn cached(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("WECOM_EDGE_TEST_MODELS").expect("run scripts/test-models"))
        .join(name)
}

#[test]
#[ignore = "needs scripts/test-models"]
fn a_screenshot_fills_a_slot_and_delays_nobody_else() {
    let mut site = Site::ready(&format!(
        "[kf]\naccounts = ['@KF@']\n[models]\nocr = {:?}\n\
         [[rule]]\nname = 'order'\nkeywords = ['查订单']\n[[rule.case]]\ndialogue = 'order'\n\
         [dialogue.order]\nask = [{{ slot = 'number', prompt = 'which?', pattern = '\\d{{18}}' }}]\ndone = '{{{{ slots.number }}}}'",
        cached("ocr-v6")
    ));
    let screenshot = std::fs::read(cached("screenshots/light.png")).unwrap();
    site.announce([
        site.sandbox.kf_says("wmVip", "查订单"),
        site.sandbox.kf_sends_image("wmVip", &screenshot),
        site.sandbox.kf_says("wmFriend", "查订单"),
    ]);
    let heard = site.settled();
    assert_eq!((heard.len(), &*heard[2]), (3, "wmVip: 202603180088123456"));

    let unlisted = json!({"id": "1", "sender": "wmVip", "image_url": site.sandbox.shop_url()});
    let bearer = format!("Bearer {}", site.sandbox.credentials().bridge_token);
    site.http
        .post(format!("http://{}/bridge/main", site.app().public))
        .header("authorization", bearer)
        .send(unlisted.to_string())
        .unwrap();
    assert_eq!(
        (site.settled(), site.sandbox.shop_requests().len()),
        (vec!["wmVip: 抱歉，我暂时只能看懂文字，请打字告诉我。".to_owned()], 0),
        "only listed hosts are fetched from"
    );
}

#[test]
#[ignore = "needs scripts/test-models"]
fn a_screenshot_is_fetched_and_read_from_the_app_and_the_smart_bot() {
    let mut site = Site::seeded("");
    let keys = site.sandbox.credentials().bot.clone();
    site.configure(&format!(
        "[smartbot]\ntoken = '{}'\nencoding_aes_key = '{}'\n[models]\nocr = {:?}\n\
         [[rule]]\nname = 'order'\nkeywords = ['202603180088123456']\n[[rule.case]]\nreply = 'found'",
        keys.token,
        keys.encoding_aes_key,
        cached("ocr-v6")
    ));
    site = site.started();
    let screenshot = std::fs::read(cached("screenshots/light.png")).unwrap();
    site.announce([site.sandbox.staff_sends_image("zhou", &screenshot)]);
    assert_eq!(site.settled(), ["zhou: found"]);
    site.announce([site.sandbox.bot_image("Lin", &screenshot).unwrap()]);
    assert_eq!(site.settled(), ["lin: found"]);
}

#[test]
#[ignore = "needs scripts/test-models"]
fn sentence_vectors_catch_a_paraphrase_that_ngrams_miss() {
    let config = format!(
        "[models]\nsentence = {:?}\n[[rule]]\nname = 'r'\nintent = 'shipping'\ncooldown_s = 0\n[[rule.case]]\nreply = 'soon'\n\
         [[intent]]\nname = 'refund'\nexamples = ['我想退货', '这个能退钱吗', '怎么申请退款']\n\
         [[intent]]\nname = 'shipping'\nexamples = ['什么时候发货', '快递几天能到', '我的包裹寄出了吗']",
        cached("sentence")
    );
    let paraphrase = "邮寄需要多久";
    let mut site = Site::ready(&config);
    assert_eq!(
        site.say("", "wmVip", paraphrase),
        NOTHING,
        "until the model is trained, n-grams decide"
    );
    site.reload(&config).unwrap();
    assert_eq!(site.say("", "wmVip", paraphrase), ["wmVip: soon"]);
    assert_eq!(site.say("", "wmVip", "今天天气真好"), NOTHING);
}

#[test]
#[ignore = "needs scripts/test-models"]
fn an_image_whose_reading_twice_ended_the_process_is_not_read_again() {
    for (earlier_attempts, downloads) in [(1, 1), (2, 0)] {
        let mut site = Site::ready(&format!("[models]\nocr = {:?}", cached("ocr-v6")));
        let screenshot = std::fs::read(cached("screenshots/light.png")).unwrap();
        site.announce([site.sandbox.staff_sends_image("zhou", &screenshot)]);
        site.crash();
        let db = rusqlite::Connection::open(site.data_dir().join("wecom-edge.db")).unwrap();
        let count =
            "INSERT INTO setting SELECT 'image_attempts', json_array(max(seq), ?) FROM inbox";
        db.execute(count, [earlier_attempts]).unwrap();
        site.start();
        site.settle();
        assert_eq!(site.sandbox.calls("media/get"), downloads);
    }
}
