//! Attribute files as shops export them: stray rows, odd titles, `key` and `sum`.

use serde_json::{Value, json};
use wecom_edge::sandbox::Contact;

use crate::operator::run;
use crate::process::Server;
use crate::site::Site;

const RULES: &str = r#"
[[vip]]
level = 1
attributes = { spend = { min = 10000 } }
[[rule]]
name = "batch"
keywords = ["批次"]
cooldown_s = 0
case = [{ attributes = { batch = "2026.10", plan = "99元" }, private = "yes" }]
"#;

/// `wmVip` has the number 13800000001, and `wmOther` 13800000002.
fn with_second_phone(site: Site) -> Site {
    let contact = Contact { phones: &["13800000002"], ..Contact::named("阿青") };
    site.sandbox.seed(|| site.sandbox.add_contact("Lin", "wmOther", contact));
    site
}

fn shop() -> Site {
    with_second_phone(Site::seeded(RULES)).started()
}

fn upload(site: &Site, options: &[(&str, &str)], file: &str) -> (u16, Value) {
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(options).finish();
    site.request("POST", &format!("/v1/attributes/file?{query}"), file)
}

#[track_caller]
fn import(site: &Site, options: &[(&str, &str)], file: &str) -> Value {
    let (status, report) = upload(site, options, file);
    assert_eq!(status, 200, "{report}");
    report
}

#[track_caller]
fn assert_refused(site: &Site, options: &[(&str, &str)], file: &str, parts: &[&str]) {
    let (status, reply) = upload(site, options, file);
    let message = reply["error"]["message"].as_str().unwrap_or_default();
    assert!(status == 400 && parts.iter().all(|part| message.contains(part)), "{reply}");
}

fn attributes(site: &Site, id: &str) -> Value {
    site.get(&format!("/v1/customers/{id}"))["attributes"].take()
}

#[test]
fn a_file_that_is_cut_off_in_its_last_row_changes_nothing() {
    let site = shop();
    let whole = "external_userid,spend,city\nwmFriend,1,上海\nwmVip,15000,杭州";
    import(&site, &[], whole);
    for cut in ["wmVip", "wmVip,", "wmVip,15", "wmVip,15000"] {
        let file = format!("external_userid,spend,city\nwmFriend,2,上海\n{cut}");
        assert_refused(&site, &[], &file, &["row 3", "cut off"]);
    }
    let (status, reply) =
        site.request("POST", "/v1/attributes/file", &whole.as_bytes()[..whole.len() - 1]);
    assert!(status == 400 && reply.to_string().contains("row 3"), "{reply}");
    assert_eq!(attributes(&site, "wmVip"), json!({"spend": 15000, "city": "杭州"}));
    assert_eq!(attributes(&site, "wmFriend")["spend"], 1);
}

#[test]
fn totals_footers_and_unusable_phones_are_reported_and_the_rest_is_imported() {
    let site = shop();
    let file = "手机号,spend,city\n13800000001,12000,杭州\n138****0003,5,\n,7,\n手机号,spend,city\n\
                13800000002,80,上海\n合计,共 4 人,#REF!,多一格\n导出时间：2027-01-04";
    let report = import(&site, &[], file);
    assert_eq!([&report["rows"], &report["matched"], &report["unmatched"]], [7, 2, 5]);
    let unusable =
        |row, key| json!({"row": row, "key": key, "reason": "it has no whole phone number"});
    assert_eq!(
        report["unmatched_rows"],
        json!([
            unusable(3, "138****0003"),
            {"row": 4, "key": "", "reason": "it has no id or phone number"},
            unusable(5, "手机号"),
            unusable(7, "合计"),
            unusable(8, "导出时间：2027-01-04"),
        ])
    );
    assert_eq!(attributes(&site, "wmOther"), json!({"spend": 80, "city": "上海"}));

    let report = import(&site, &[], "external_userid,spend,city\nwmVip,9,宁波\nTotal,n/a");
    assert_eq!([&report["matched"], &report["unmatched"]], [1, 1]);
    assert_eq!(attributes(&site, "wmVip"), json!({"spend": 9, "city": "宁波"}));
}

#[test]
fn a_wechat_pay_bill_is_read_without_its_backticks() {
    let site = shop();
    let file = "phone,spend,订单号,备注\r\n`13800000001,`12000.00,`0042000012,`\r\n\
                总交易单数,总金额\r\n`1,`12000.00";
    assert_eq!(import(&site, &[], file)["matched"], 1);
    assert_eq!(attributes(&site, "wmVip"), json!({"spend": 12000, "订单号": "0042000012"}));
    assert_eq!(site.get("/v1/customers/wmVip")["vip_level"], 1);
}

#[test]
fn text_that_a_rule_names_stays_as_typed_and_matches() {
    let mut site = shop();
    import(&site, &[], "external_userid,batch,plan,joined\nwmVip,2026.10,99元,2026年11月3日\n");
    assert_eq!(
        attributes(&site, "wmVip"),
        json!({"batch": "2026.10", "plan": "99元", "joined": "2026-11-03"})
    );
    assert_eq!(site.say("wrSale", "wmVip", "批次"), ["wmVip: yes"]);
}

#[test]
fn the_only_phone_column_is_the_key_and_key_chooses_among_several() {
    let site = shop();
    for (spend, title) in [(1, "买家手机号"), (2, "客户手机号"), (3, "会员手机号码（必填）")]
    {
        import(&site, &[], &format!("品类,spend,{title}\n手机,{spend},13800000001\n"));
        assert_eq!(attributes(&site, "wmVip"), json!({"spend": spend, "品类": "手机"}));
    }
    let two = "买家手机号,收货人手机号,spend\n13800000001,13800000002,7\n";
    assert_refused(&site, &[], two, &["买家手机号", "收货人手机号", "--key"]);
    assert_refused(&site, &[], "联系方式,spend\n13800000001,7\n", &["--key"]);
    assert_refused(&site, &[], "手机,电话\n13800000001,13800000002\n", &["--key"]);
    assert_refused(&site, &[("key", "phone=下单手机")], two, &["下单手机", "买家手机号"]);
    assert_refused(&site, &[("key", "email=邮箱")], two, &["KIND=COLUMN"]);
    import(&site, &[("key", "phone=收货人手机号")], two);
    assert_eq!(attributes(&site, "wmOther"), json!({"spend": 7, "买家手机号": "138****0001"}));
    import(&site, &[("key", "unionid=Open ID")], "open id,phone,spend\noFriend,13800000001,8\n");
    assert_eq!(attributes(&site, "wmFriend"), json!({"spend": 8}));
    assert_eq!(attributes(&site, "wmVip")["spend"], 3);
}

#[test]
fn rows_for_one_customer_that_are_not_summed_point_to_sum() {
    let site = shop();
    let report =
        import(&site, &[], "phone,spend\n13800000001,\"¥6,000\"\n13800000001,\"¥6,000\"\n");
    let repeat = &report["repeated_rows"][0];
    assert_eq!([&report["repeated"], &repeat["row"], &repeat["first_row"]], [1, 3, 2]);
    assert!(repeat["reason"].as_str().unwrap().contains("--sum"));
    assert_eq!(attributes(&site, "wmVip"), json!({"spend": 6000}));
    assert_refused(&site, &[], "phone,spend\n13800000001,1\n13800000001,2\n", &["row 3", "--sum"]);
}

const ORDERS: &str = "订单号,买家手机号,实付金额（元）,件数,备注,备注\n\
    A1,13800000001,\"¥6,000\",1,#N/A,\nA2,13800000002,0.1,1,,\nA3,+86 138 0000 0001,\"¥6,000\",1,,\n\
    A4,13800000002,0.2,,,\nA5,13800000001,-19.99,2,,\n合计,,11980.31,5,,\n";

#[test]
fn sums_are_exact_leave_other_columns_out_and_are_the_same_the_second_time() {
    let site = shop();
    let sums = [("sum", "Spend=实付金额(元)"), ("sum", "items=件数")];
    for _ in 0..2 {
        let report = import(&site, &sums, ORDERS);
        assert_eq!([&report["matched"], &report["unmatched"], &report["repeated"]], [5, 1, 0]);
        assert_eq!(attributes(&site, "wmVip"), json!({"spend": 11980.01, "items": 4}));
        assert_eq!(attributes(&site, "wmOther"), json!({"spend": 0.3, "items": 1}));
    }
    for (sums, cause) in [
        (&["spend=金额"][..], "实付金额"),
        (&["spend=订单号"], "row 2, column A"),
        (&["spend=买家手机号"], "it is the key"),
        (&["spend=备注"], "two columns"),
        (&["spend=件数", "SPEND=实付金额（元）"], "a name of its own"),
        (&["spend"], "NAME=COLUMN"),
    ] {
        let options = Vec::from_iter(sums.iter().map(|sum| ("sum", *sum)));
        assert_refused(&site, &options, ORDERS, &[cause]);
    }
    assert_refused(&site, &[("sum", "n=n")], "phone,n\n13800000001,1.0E+300\n", &["too large"]);
}

#[test]
fn a_sum_of_many_amounts_is_right_to_the_fen() {
    let site = shop();
    for seed in 0..5 {
        let mut random = fastrand::Rng::with_seed(seed);
        let amounts = Vec::from_iter((0..2000).map(|_| random.i64(-10_000..100_000_000)));
        let mut file = String::from("external_userid,paid\n");
        file.extend(amounts.iter().map(|fen| format!("wmVip,{:.2}\n", *fen as f64 / 100.0)));
        import(&site, &[("sum", "spend=paid")], &file);
        let total = amounts.iter().sum::<i64>() as f64 / 100.0;
        assert_eq!(attributes(&site, "wmVip")["spend"].as_f64(), Some(total), "seed {seed}");
    }
}

#[test]
fn the_command_takes_key_and_sum_while_it_serves_and_while_it_does_not() {
    let site = with_second_phone(Site::seeded_in_real_time(RULES));
    let mut server = Server::ready(&site);
    for (paid, total) in [(6000, 12000), (7000, 14000)] {
        let row = format!("13800000001,13800000002,{paid}\n");
        let file = format!("买家手机号,收货人手机号,实付&金额\n{row}{row}");
        std::fs::write(site.folder.path().join("orders.csv"), file).unwrap();
        run(&site, &["import", "orders.csv"]).failed(1, "--key");
        let keyed = ["import", "orders.csv", "--key", "phone=买家手机号"];
        let preview = run(&site, &[&keyed[..], &["--preview"]].concat()).succeeded();
        assert!(preview.contains("--sum") && preview.contains("138****0002"), "{preview}");
        run(&site, &[&keyed[..], &["--sum", "spend=实付&金额"]].concat()).succeeded();
        assert_eq!(site.count(&format!("attributes WHERE data = '{{\"spend\":{total}}}'")), 1);
        server.kill();
    }
    assert_eq!(site.count("audit WHERE action = 'import_file' AND status = 200"), 4);
}
