//! What a route is: a handler, who may call it, and how to describe it.

use std::sync::OnceLock;

use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodFilter, MethodRouter, on};

use super::Api;
use super::openapi::{self, Draft, Signature};
use crate::config::server::Role;
use crate::ops::Rejection;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Right {
    /// No token is needed.
    Open,
    AnyToken,
    Watch,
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
                | (Role::Viewer, Self::Watch | Self::View | Self::ReadPermissions)
                | (Role::Monitor, Self::Watch)
                | (Role::Erp, Self::ReadPermissions)
                | (Role::Shop, Self::Redeem)
        )
    }
}

pub struct Operation {
    pub method: Method,
    pub path: &'static str,
    pub right: Right,
    /// Its `operationId`, and its action in the audit log.
    pub name: &'static str,
    pub summary: &'static str,
    /// Not called until someone asks for the description.
    pub describe: fn(&mut Draft),
    /// Taken from the description when a request first has a query.
    query_parameters: OnceLock<Vec<String>>,
}

impl Operation {
    /// A filter that was ignored would return everything, and an ignored `preview` would act.
    pub fn check_query(&self, query: Option<&str>) -> Result<(), Rejection> {
        let Some(query) = query else { return Ok(()) };
        let known = self.query_parameters.get_or_init(|| openapi::query_parameters(self));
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

pub type Route = (Operation, MethodRouter<Api>);

/// `line` is a method and a path.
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
    let (describe, query_parameters) = (H::describe, OnceLock::new());
    (
        Operation { method, path, right, name, summary, describe, query_parameters },
        on(filter, handler),
    )
}

fn parse(line: &str) -> Option<(Method, MethodFilter, &str)> {
    let (method, path) = line.split_once(' ')?;
    let method: Method = method.parse().ok()?;
    Some((method.clone(), method.try_into().ok()?, path))
}
