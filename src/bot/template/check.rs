//! Refuses a config whose texts name something unknown, or would show a group something private.

use minijinja::{Error, ErrorKind};

use super::ENVIRONMENTS;
use crate::channel::bridge::within_limits;
use crate::config::rules::{Rule, Trigger};
use crate::config::{Config, ConfigError};
use crate::model::message::channels;
use crate::sheet::attribute_name;

const PUBLIC: [&str; 9] = [
    "text",
    "sender",
    "chat_id",
    "customer.id",
    "customer.name",
    "group.name",
    "group.owner",
    "kf.link",
    "slots",
];
const PRIVATE: [&str; 7] = [
    "customer.remark",
    "customer.phone",
    "customer.vip_level",
    "customer.tags",
    "customer.attributes",
    "offer",
    "call",
];

#[derive(Clone, Copy, Default)]
struct Setting {
    group_may_see: bool,
    has_offer: bool,
    has_call: bool,
    public_call: bool,
}

fn is_under(variable: &str, root: &str) -> bool {
    variable.strip_prefix(root).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Whether an error of a trial run without values would come with real values too.
fn is_fault_of_the_template(error: &Error) -> bool {
    // A filter that does not exist shows only when it is reached, as does endless recursion.
    matches!(error.kind(), ErrorKind::UnknownFilter | ErrorKind::OutOfFuel)
        || error.detail().is_some_and(|detail| detail.contains("recursion limit"))
}

fn variables(source: &str) -> Result<Vec<String>, String> {
    let environment = &ENVIRONMENTS[0];
    let found = within_limits(source, || {
        let template = environment.template_from_str(source)?;
        match template.render_captured_to((), std::io::sink()) {
            Err(error) if is_fault_of_the_template(&error) => Err(error),
            _ => Ok(template.undeclared_variables(true)),
        }
    });
    let mut found = Vec::from_iter(found.map_err(|error| format!("{error}; see docs/rules.md"))?);
    found.retain(|name| !environment.globals().any(|(global, _)| global == name));
    found.sort();
    Ok(found)
}

fn check_text(config: &Config, source: &str, setting: Setting) -> Result<(), String> {
    for variable in variables(source)? {
        let under = |root: &&str| is_under(&variable, root);
        let is_private = variable == "customer" || PRIVATE.iter().any(under);
        let attribute = variable.strip_prefix("customer.attributes.").map(attribute_name);
        let is_declared = attribute.is_some_and(|name| config.public_attributes.contains(&name))
            || (under(&"call") && setting.public_call);
        let problem = if !is_private && !PUBLIC.iter().any(under) {
            format!("is not known; use one of {}, {}", PUBLIC.join(", "), PRIVATE.join(", "))
        } else if is_private && setting.group_may_see && !is_declared {
            "is private, and a group would see this text; move it to `private` (for `done`, set `privately = true`), \
             limit the rule to channels = [\"kf\", \"app\"], or declare it with public_attributes or public_call".into()
        } else if under(&"offer")
            && !(setting.has_offer && matches!(&*variable, "offer.link" | "offer.code"))
        {
            "needs an `offer` in the same case, which gives offer.link and offer.code".into()
        } else if under(&"call") && !setting.has_call {
            "exists only in the `done` of a `call`".into()
        } else if under(&"kf.link") && config.kf.is_none() {
            "needs a [kf] section".into()
        } else {
            continue;
        };
        return Err(format!("`{variable}` {problem}"));
    }
    Ok(())
}

fn can_fire_in_a_group(rule: &Rule) -> bool {
    let one_to_one = |name: &String| matches!(&**name, channels::APP | channels::KF);
    !matches!(rule.on, Some(Trigger::NewContact | Trigger::KfEnter))
        && (rule.channels.is_empty() || !rule.channels.iter().all(one_to_one))
}

/// Checks every text. Rendering also leaves private values out of a group's texts, whatever this misses.
pub fn check_all(config: &Config) -> Result<(), ConfigError> {
    let check = |key: String, source: Option<&String>, setting: Setting| {
        source
            .map_or(Ok(()), |source| check_text(config, source, setting))
            .map_err(|problem| config.error(key, problem))
    };
    let in_group = Setting { group_may_see: true, ..Setting::default() };
    let check_call = |key: &str,
                      [done, failed, unknown]: [&Option<String>; 3],
                      group_may_see,
                      has_call,
                      public_call| {
        let setting = Setting { group_may_see, has_call, public_call, has_offer: false };
        check(format!("{key}.done"), done.as_ref(), setting)?;
        check(format!("{key}.unknown"), unknown.as_ref(), Setting { has_call: false, ..setting })?;
        check(format!("{key}.failed"), failed.as_ref(), Setting { has_call: false, ..setting })
    };
    for (at, rule) in config.rules.iter().enumerate() {
        let group_may_see = can_fire_in_a_group(rule);
        for (number, case) in rule.cases.iter().enumerate() {
            let key = format!("rule[{at}].case[{number}]");
            let setting = Setting { group_may_see, has_offer: case.offer.is_some(), ..in_group };
            check(format!("{key}.reply"), case.reply.as_ref(), setting)?;
            check(
                format!("{key}.private"),
                case.private.as_ref(),
                Setting { group_may_see: false, ..setting },
            )?;
            check_call(
                &key,
                [&case.done, &case.failed, &case.unknown],
                group_may_see && !case.privately,
                true,
                case.public_call,
            )?;
        }
    }
    for (name, dialogue) in &config.dialogues {
        let key = format!("dialogue.{name}");
        let starts_it =
            |rule: &&Rule| rule.cases.iter().any(|case| case.dialogue.as_ref() == Some(name));
        let group_may_see = config.rules.iter().filter(starts_it).any(can_fire_in_a_group);
        let setting = Setting { group_may_see, ..in_group };
        for (at, question) in dialogue.ask.iter().enumerate() {
            check(format!("{key}.ask[{at}].prompt"), Some(&question.prompt), setting)?;
        }
        check(format!("{key}.confirm"), dialogue.confirm.as_ref(), setting)?;
        let texts = [&dialogue.done, &dialogue.failed, &dialogue.unknown];
        check_call(
            &key,
            texts,
            group_may_see && !dialogue.privately,
            dialogue.call.is_some(),
            dialogue.public_call,
        )?;
    }
    for (name, offer) in &config.offers {
        check(format!("offer.{name}.sold_out"), offer.sold_out.as_ref(), in_group)?;
        let only_code = |found: Vec<String>| match found.iter().all(|variable| variable == "code") {
            true => Ok(()),
            false => Err("only {{ code }} can stand here".to_owned()),
        };
        let checked = offer.url.as_ref().map_or(Ok(()), |url| variables(url).and_then(only_code));
        checked.map_err(|problem| config.error(format!("offer.{name}.url"), problem))?;
    }
    config.handover.iter().try_for_each(|handover| {
        check("handover.reply".into(), Some(&handover.reply), in_group)?;
        check("handover.notice".into(), Some(&handover.notice), Setting::default())
    })
}
