//! What a route is: a handler, who may call it, and how to describe it.

use std::sync::{Arc, OnceLock};

use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodFilter, MethodRouter, on};
use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::describe::{Draft, Schemas, Signature};
use super::extract::PhonesQuery;
use super::state::Api;
use crate::config::server::Role;
use crate::ops::Rejection;

/// The name of the operation that trades a token for a session.
pub const SIGN_IN: &str = "sign_in";

/// What a token's role must allow for a call to a route.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Right {
    /// No token is needed.
    Open,
    AnyToken,
    /// Reading the status and the metrics.
    Monitor,
    /// Reading customers, messages and employees.
    View,
    ReadPermissions,
    Redeem,
    /// For admins, and not in the audit log: it changes nothing, or leaves a record of its own.
    Operate,
    /// For admins, and in the audit log.
    Administer,
}

impl Right {
    pub fn is_held_by(self, role: Role) -> bool {
        matches!(
            (role, self),
            (Role::Admin, _)
                | (_, Self::Open | Self::AnyToken)
                | (Role::Viewer, Self::Monitor | Self::View | Self::ReadPermissions)
                | (Role::Monitor, Self::Monitor)
                | (Role::Erp, Self::ReadPermissions)
                | (Role::Shop, Self::Redeem)
        )
    }
}

/// All the operations that are being served.
pub type Operations = Arc<[Operation]>;

/// Everything about a route except its handler.
pub struct Operation {
    pub method: Method,
    pub path: &'static str,
    pub right: Right,
    /// Its `operationId`, and its action in the audit log.
    pub name: &'static str,
    pub summary: &'static str,
    /// Adds what the handler takes and returns to the description.
    describe_handler: fn(&mut Draft),
    /// Taken from the description when a request first has a query.
    query_parameters: OnceLock<Vec<String>>,
}

impl Operation {
    /// Its entry in the OpenAPI document.
    pub fn description(&self, schemas: &mut Schemas) -> Value {
        let roles = Vec::from_iter(Role::iter().filter(|&role| self.right.is_held_by(role)));
        let mut fields = json!({
            "operationId": self.name,
            "summary": self.summary,
            "tags": [self.path.trim_start_matches("/v1").split(['/', '.']).nth(1)],
            "x-roles": roles,
            "responses": {"default": {"$ref": "#/components/responses/Error"}},
        });
        let needs_token = self.right != Right::Open;
        if !needs_token {
            fields["security"] = json!([]);
        }
        let mut draft = Draft::new(schemas, self.path, fields);
        (self.describe_handler)(&mut draft);
        if needs_token {
            draft.query::<PhonesQuery>();
        }
        draft.finish()
    }

    fn described_query_parameters(&self) -> Vec<String> {
        let description = self.description(&mut Schemas::new());
        let parameters = description["parameters"].as_array().into_iter().flatten();
        let in_query = parameters.filter(|parameter| parameter["in"] == "query");
        in_query.filter_map(|parameter| parameter["name"].as_str().map(String::from)).collect()
    }

    /// Refuses a query parameter that the route does not take. If it were ignored, a misspelt
    /// filter would return everything, and a misplaced `preview` would make a real change.
    pub fn check_query(&self, query: Option<&str>) -> Result<(), Rejection> {
        let Some(query) = query else { return Ok(()) };
        let known = self.query_parameters.get_or_init(|| self.described_query_parameters());
        let mut names = form_urlencoded::parse(query.as_bytes()).map(|(name, _)| name);
        let Some(unknown) = names.find(|name| !known.iter().any(|known| known == name)) else {
            return Ok(());
        };
        // Anything but a short word may be a secret that was pasted in the wrong place.
        let is_word =
            unknown.len() < 16 && unknown.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
        let shown = if is_word { &*unknown } else { "…" };
        let accepted = if known.is_empty() { "none".into() } else { known.join(", ") };
        Err(Rejection::invalid(format!(
            "unknown query parameter `{shown}`; this route takes {accepted}"
        )))
    }
}

pub struct Route {
    pub operation: Operation,
    pub handler: MethodRouter<Api>,
}

/// `line` is a method and a path, such as `GET /v1/status`.
pub fn route<H, Extracted: 'static, Arguments>(
    line: &'static str,
    right: Right,
    name: &'static str,
    handler: H,
    summary: &'static str,
) -> Route
where
    H: Handler<Extracted, Api> + Signature<Arguments>,
{
    let (method, filter, path) = parse(line).expect("a route is a method, a space and a path");
    let operation = Operation {
        method,
        path,
        right,
        name,
        summary,
        describe_handler: H::describe,
        query_parameters: OnceLock::new(),
    };
    Route { operation, handler: on(filter, handler) }
}

fn parse(line: &str) -> Option<(Method, MethodFilter, &str)> {
    let (method, path) = line.split_once(' ')?;
    let method: Method = method.parse().ok()?;
    Some((method.clone(), method.try_into().ok()?, path))
}
