//! The authenticated caller of an admin request.

use std::net::IpAddr;

use super::sessions::Session;
use crate::config::Secret;
use crate::config::server::Role;
use crate::ops::{Page, PageQuery, masking};

#[derive(Clone)]
pub struct ApiCaller {
    /// The token's name in the config.
    pub name: String,
    pub role: Role,
    pub token: Secret,
    pub address: IpAddr,
    /// `None` for a program, which sends the token itself.
    pub session: Option<Session>,
}

impl ApiCaller {
    /// Runs a search by name. Only an admin may find a name by digits that are masked in it.
    pub fn search<T>(
        &self,
        query: &PageQuery,
        search: impl Fn(&PageQuery) -> anyhow::Result<Page<T>>,
        id_and_name: impl Fn(&T) -> (String, &str),
    ) -> anyhow::Result<Page<T>> {
        match self.role {
            Role::Admin => search(query),
            _ => masking::search_as_masked(query, search, id_and_name),
        }
    }
}
