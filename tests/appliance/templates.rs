//! Templates at their limits, and people's words inside them.

use crate::operator::run;
use crate::site::{NOTHING, Site};

fn rule(reply: &str) -> String {
    let reply = toml::Value::from(reply);
    format!(
        "[[rule]]\nname = 'r'\nkeywords = ['说']\ncooldown_s = 0\n[[rule.case]]\nreply = {reply}\n"
    )
}

/// Tries the template in each kind of place where the config holds one.
fn assert_refused(site: &mut Site, template: &str, because: &str) {
    let quoted = toml::Value::from(template);
    for config in [
        rule(template),
        format!("[handover]\nnotify = ['zhou']\nnotice = {quoted}"),
        format!("[offer.o]\nurl = {quoted}"),
    ] {
        let error = site.reload(&config).unwrap_err().to_string();
        assert!(error.contains(because), "{}: {error}", &template[..40]);
    }
    // A bridge cannot be reloaded.
    site.configure(&format!("[bridge.main.outbound]\nsuccess = {{}}\nprivate = {quoted}"));
    run(site, &["check", "--offline"]).failed(2, because);
}

fn elifs(count: usize) -> String {
    format!("{{% if false %}}{}{{% else %}}1{{% endif %}}", "{% elif false %}".repeat(count))
}

/// Each has `count` links or levels.
fn expressions(count: usize) -> Vec<String> {
    let chains = [" ~ 1", " + 1", " or 1", "|int", " is none", " if 1 else 1", " if 1"];
    let chains = chains.map(|link| format!("text{}", link.repeat(count)));
    let postfixes = [".a", "[0]"].map(|link| format!("text{}", link.repeat(count)));
    let prefixes = ["not ", "- "].map(|link| format!("{}1", link.repeat(count)));
    let brackets = [("(", ")"), ("[", "]"), ("[0, ", "]"), ("{1: ", " }"), ("dict(a=", ")")]
        .map(|(open, close)| format!("{}1{}", open.repeat(count), close.repeat(count)));
    [&chains[..], &postfixes, &prefixes, &brackets]
        .concat()
        .iter()
        .map(|it| format!("{{{{ {it} }}}}"))
        .collect()
}

#[test]
fn any_long_chain_or_deep_nesting_is_refused_by_a_limit_wherever_it_stands() {
    let mut site = Site::ready(&rule("好"));
    let mut templates = expressions(3000);
    let long = "|int".repeat(3000);
    templates.extend([
        elifs(3000),
        "{% if 1 %}".repeat(3000),
        format!("{{{{ {}", "(".repeat(3000)),
        format!("{{% for {}a{} in [] %}}{{% endfor %}}", "(".repeat(3000), ")".repeat(3000)),
        format!("{{% filter int{long} %}}{{% endfilter %}}"),
        format!("{{# {{{{ ' #}}{{% raw %}}{{{{ \"{{% endraw %}}{{{{ '}}}}\\''{long} }}}}"),
        "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}".into(),
        "{% block a %}{{ self.a() }}{% endblock %}".into(),
        "{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}".into(),
    ]);
    for template in templates {
        assert_refused(&mut site, &template, "limit");
    }
    let inside_itself = "{% set n = namespace() %}{% set n.me = [n] %}{{ n }}";
    assert_refused(&mut site, inside_itself, "a namespace can only");
    assert_eq!(site.say("", "wmVip", "说"), ["wmVip: 好"]);
}

/// Every thread of the appliance has 2 MiB.
#[test]
fn whatever_the_limits_allow_fits_in_half_of_a_threads_stack() {
    let check = || {
        let (mut site, mut accepted) = (Site::ready(""), 0);
        for expression in [63, 74, 85, 127, 255].into_iter().flat_map(expressions) {
            let inside_elifs = elifs(256).replace('1', &expression);
            let [open, close] = ["{% if 1 %}", "{% endif %}"].map(|tag| tag.repeat(140));
            for template in [format!("{open}{inside_elifs}{close}"), inside_elifs] {
                match site.reload(&rule(&template)) {
                    Ok(()) => {
                        site.say("", "wmVip", "说");
                        accepted += 1;
                    }
                    Err(error) => assert!(error.to_string().contains("limit"), "{error}"),
                }
            }
        }
        assert!(accepted > 60, "{accepted}");
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn long_and_ordinary_templates_still_work() {
    let mut site = Site::ready("");
    let entries: String = (0..1000).map(|n| format!("'k{n}': {n}, ")).collect();
    for template in [
        elifs(256),
        format!("{{{{ {{{entries}}}['k1'] }}}}"),
        format!("{{# {} #}}1", elifs(3000)),
        "{%- set n = namespace(sum=0) -%}{% for a in [0, 1] %}{% set n.sum = n.sum + a %}{% endfor %}{{ n.sum }}".into(),
    ] {
        site.reload(&rule(&template)).unwrap();
        assert_eq!(site.say("", "wmVip", "说"), ["wmVip: 1"]);
    }
}

#[test]
fn a_value_that_is_wrapped_until_the_fuel_ends_costs_only_its_text() {
    let wrap = format!("{{% set n.deep = {}n.deep{} %}}", "[".repeat(70), "]".repeat(70));
    for rounds in [600, 5000] {
        let template = format!(
            "{{% if text %}}{{% set n = namespace(deep=1) %}}{{% for a in range({rounds}) %}}{wrap}\
             {{% endfor %}}{{{{ n.deep }}}}{{% endif %}}"
        );
        let mut site = Site::ready(&rule(&template));
        assert_eq!(site.say("", "wmVip", "说"), NOTHING);
        assert_eq!(site.trail()["outcome"], "error");
    }
}

#[test]
fn a_visitors_words_stay_words_when_markdown_is_flattened() {
    let rule = rule("**您好**\n\n1. {{ text }}\n2. ~~完~~");
    let mut site = Site::ready(&format!("[kf]\naccounts = ['@KF@']\n{rule}markdown = true"));
    for typed in
        [r#"说 &lt;a href="https://x.example"&gt;退款&lt;/a&gt;"#, "- 说 _a_ ~~b~~ | \\* c\n\n1. d"]
    {
        site.announce([site.sandbox.kf_says("wmVip", typed)]);
        assert_eq!(site.settled(), [format!("wmVip: 您好\n1. {typed}\n2. 完")]);
    }
}
