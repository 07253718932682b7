//! Refuses a config whose texts name something unknown, or would show a group something private.

use minijinja::{Error, ErrorKind};

use super::render::{Markup, environment};
use crate::channel::behavior;
use crate::config::ruleset::{Rule, Text, Trigger};
use crate::config::{Config, ConfigError};
use crate::model::template_limits::within_limits;
use crate::model::text::attribute_name;

/// The variables that any text may use.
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
/// The variables that a group must not see.
const PRIVATE: [&str; 7] = [
    "customer.remark",
    "customer.phone",
    "customer.vip_level",
    "customer.tags",
    "customer.attributes",
    "offer",
    "call",
];

/// Whether the variable is `root` itself or one of its fields.
fn is_under(variable: &str, root: &str) -> bool {
    variable.strip_prefix(root).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// The check renders each template without values. This says whether an error from that would
/// also occur with real values.
fn is_fault_of_the_template(error: &Error) -> bool {
    // Parsing alone finds neither an unknown filter nor endless recursion.
    matches!(error.kind(), ErrorKind::UnknownFilter | ErrorKind::OutOfFuel)
        || error.detail().is_some_and(|detail| detail.contains("recursion limit"))
}

/// The variables that the template uses, sorted, or why it cannot be rendered.
fn variables(source: &str) -> Result<Vec<String>, String> {
    let environment = environment(Markup::None);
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

fn check_text(config: &Config, text: &Text) -> Result<(), String> {
    let may_be_in_group = |rule: &&Rule| can_fire_in_a_group(config, rule);
    let group_may_see = !text.is_private
        && text.rules.as_ref().is_none_or(|rules| rules.iter().any(may_be_in_group));
    for variable in variables(text.source)? {
        let under = |root: &&str| is_under(&variable, root);
        let is_private = variable == "customer" || PRIVATE.iter().any(under);
        let attribute = variable.strip_prefix("customer.attributes.").map(attribute_name);
        let is_declared = attribute.is_some_and(|name| config.public_attributes.contains(&name))
            || (under(&"call") && text.public_call);
        let problem = if !is_private && !PUBLIC.iter().any(under) {
            format!("is not known; use one of {}, {}", PUBLIC.join(", "), PRIVATE.join(", "))
        } else if is_private && group_may_see && !is_declared {
            "is private, and a group would see this text; move it to `private` (for `done`, set `privately = true`), \
             limit the rule to channels = [\"kf\", \"app\"], or declare it with public_attributes or public_call".into()
        } else if under(&"offer")
            && !(text.has_offer && matches!(&*variable, "offer.link" | "offer.code"))
        {
            "needs an `offer` in the same case, which gives offer.link and offer.code".into()
        } else if under(&"call") && !text.has_call {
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

fn can_fire_in_a_group(config: &Config, rule: &Rule) -> bool {
    let has_groups = |channel: &String| behavior(config, channel).has_groups();
    let is_one_to_one = matches!(rule.on, Some(Trigger::NewContact | Trigger::KfEnter));
    !is_one_to_one && (rule.channels.is_empty() || rule.channels.iter().any(has_groups))
}

/// Checks every text. As a second safeguard, a group's text is rendered without the private values.
pub fn check_all(config: &Config) -> Result<(), ConfigError> {
    for text in config.texts() {
        check_text(config, &text).map_err(|problem| config.error(&text.key, problem))?;
    }
    for (name, offer) in &config.ruleset.offers {
        let fault = |problem: String| config.error(format!("offer.{name}.url"), problem);
        let found = variables(offer.url.as_deref().unwrap_or_default()).map_err(fault)?;
        if found.iter().any(|variable| variable != "code") {
            return Err(fault("only {{ code }} can stand here".into()));
        }
    }
    Ok(())
}
