//! What a route is: a handler, who may call it, and how to describe it.

use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodFilter, MethodRouter, on};

use super::Api;
use super::openapi::{Draft, Signature};
use crate::config::server::Role;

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
    (Operation { method, path, right, name, summary, describe: H::describe }, on(filter, handler))
}

fn parse(line: &str) -> Option<(Method, MethodFilter, &str)> {
    let (method, path) = line.split_once(' ')?;
    let method: Method = method.parse().ok()?;
    Some((method.clone(), method.try_into().ok()?, path))
}
