//! The OpenAPI description, against the router and the docs.

use regex::Regex;
use serde_json::Value;
use wecom_edge::http::admin::demo::{Heard, Listener, Playground, Spoken, Utterance};

use crate::site::Site;

pub struct Operation {
    pub name: String,
    pub method: String,
    pub path: String,
    /// The method, and the path with something for each parameter.
    pub example: String,
    spec: Value,
}

pub fn operations(site: &Site) -> Vec<Operation> {
    let (mut all, parameter) = (Vec::new(), Regex::new(r"\{\w+\}").unwrap());
    for (path, methods) in site.get("/v1/openapi.json")["paths"].as_object().unwrap() {
        for (method, spec) in methods.as_object().unwrap() {
            let method = method.to_uppercase();
            all.push(Operation {
                name: spec["operationId"].as_str().unwrap().into(),
                example: format!("{method} {}", parameter.replace_all(path, "7")),
                path: path.clone(),
                spec: spec.clone(),
                method,
            });
        }
    }
    all
}

#[test]
fn a_method_is_served_on_a_path_exactly_if_it_is_described() {
    let site = Site::ready("");
    let operations = operations(&site);
    for Operation { example, .. } in &operations {
        let path = example.split_once(' ').unwrap().1;
        for method in ["GET", "POST", "PUT", "PATCH", "DELETE"] {
            let (status, body) = site.request(method, path, "");
            let is_served = status != 405 && body["error"]["message"] != "no such route";
            let is_described =
                operations.iter().any(|other| other.example == format!("{method} {path}"));
            assert!(is_served == is_described && status < 500, "{method} {path}: {status} {body}");
        }
    }
}

#[test]
fn the_docs_have_an_example_of_each_route_and_of_no_other() {
    let site = Site::ready("");
    let operations = operations(&site);
    let mut shown = Vec::new();
    for line in include_str!("../../docs/api.md").lines().filter(|line| line.starts_with("api ")) {
        let words = Vec::from_iter(line.split(" #").next().unwrap().split_whitespace());
        let path =
            Vec::from_iter(words[1].trim_matches('\'').split('?').next().unwrap().split('/'));
        let has_body = words.contains(&"-d") || words.contains(&"--data-binary");
        let named = words.iter().position(|word| *word == "-X").map(|at| words[at + 1]);
        let method = named.unwrap_or(if has_body { "POST" } else { "GET" });
        let fits = |operation: &&Operation| {
            let parts = Vec::from_iter(operation.path.split('/'));
            operation.method == method
                && parts.len() == path.len()
                && parts
                    .iter()
                    .zip(&path)
                    .all(|(part, given)| part == given || part.starts_with('{'))
        };
        shown.push(
            &operations.iter().find(fits).unwrap_or_else(|| panic!("undescribed: {line}")).name,
        );
    }

    for Operation { name, path, .. } in &operations {
        assert!(shown.contains(&name) || path == "/session", "{name} has no example");
    }
}

#[test]
fn each_operation_has_its_own_name_a_reply_and_schemas_that_exist() {
    let site = Site::ready("");
    let (document, operations) = (site.get("/v1/openapi.json"), operations(&site));
    for Operation { name, spec, .. } in &operations {
        assert_eq!(operations.iter().filter(|other| other.name == *name).count(), 1, "{name}");
        assert!(
            spec["responses"].as_object().unwrap().keys().any(|status| status.starts_with('2')),
            "{name}"
        );
    }
    let text = document.to_string();
    for reference in
        text.split(r##""$ref":"#"##).skip(1).map(|rest| rest.split('"').next().unwrap())
    {
        assert!(document.pointer(reference).is_some(), "{reference}");
    }
    let redeem = &document["paths"]["/v1/offers/redeem"]["post"];
    assert_eq!(redeem["x-roles"], serde_json::json!(["admin", "shop"]));
    assert_eq!(document["components"]["schemas"]["Redeem"]["required"][0], "code");
}

#[test]
fn every_route_refuses_a_query_parameter_that_it_does_not_describe() {
    let site = Site::ready("");
    for Operation { example, spec, .. } in &operations(&site) {
        let (method, path) = example.split_once(' ').unwrap();
        let described = spec["parameters"].as_array().unwrap();
        for name in ["tag", "preview", "q"] {
            let (status, body) = site.request(method, &format!("{path}?{name}=true"), "");
            let is_refused = status == 400
                && body.to_string().contains(&format!("unknown query parameter `{name}`"));
            let is_described = described.iter().any(|parameter| parameter["name"] == name);
            assert_eq!(is_refused, !is_described, "{example}?{name}: {body}");
        }
    }
    assert_eq!(site.request("GET", "/v1/messages?q=wmVip", "").0, 400, "it has no search");
    assert_eq!(site.request("PUT", "/v1/pauses/all?preview=true", "").0, 400);
    assert_eq!(site.status()["pauses"], serde_json::json!([]));
}

#[test]
fn the_demos_routes_exist_only_once_it_has_added_them() {
    struct Silent;
    impl Playground for Silent {
        fn say(&self, utterance: Utterance) -> anyhow::Result<Spoken> {
            Ok(Spoken { cursor: utterance.text.len() })
        }
        fn heard(&self, _: &Listener) -> Vec<Heard> {
            Vec::new()
        }
        fn rush(&self) -> anyhow::Result<()> {
            Ok(())
        }
    }
    let site = Site::ready("");
    let statuses = || {
        let said = r#"{"sender": "wmVip", "text": "hi"}"#;
        [
            site.request("POST", "/v1/sandbox/chat", said).0,
            site.request("GET", "/v1/sandbox/chat?person=wmVip", "").0,
            site.request("POST", "/v1/sandbox/rush", "").0,
        ]
    };
    let described = || operations(&site).iter().filter(|it| it.path.contains("sandbox")).count();
    assert_eq!((statuses(), described()), ([404; 3], 0));
    assert_eq!(site.request("POST", "/session", "").1["demo"], false);
    site.app().api.add_demo_routes(Silent);
    assert_eq!((statuses(), described()), ([200, 200, 204], 3));
    assert_eq!(site.request("POST", "/session", "").1["demo"], true);
}
