//! Short forms for cached statements, and how the model's types are stored.

use anyhow::Result;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, Row};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::ids::{ChatId, CustomerId, SendId, StaffId, TagId};
use crate::model::message::Kind;
use crate::model::outgoing::{Hold, SendState};
use crate::model::records::{GroupStatus, MemberKind, PauseScope, Session};

pub trait Sql {
    /// Returns the number of rows changed.
    fn run(&self, sql: &str, params: impl Params) -> Result<usize>;

    fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>>;

    fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>>;

    fn maybe<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        self.first(sql, params, |row| row.get(0))
    }

    fn one<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<T> {
        Ok(self.maybe(sql, params)?.ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }

    fn any(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.first(sql, params, |_| Ok(()))?.is_some())
    }

    fn column<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.rows(sql, params, |row| row.get(0))
    }

    fn tuples<T>(&self, sql: &str, params: impl Params) -> Result<Vec<T>>
    where
        T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>,
    {
        self.rows(sql, params, |row| T::try_from(row))
    }

    fn tuple<T>(&self, sql: &str, params: impl Params) -> Result<Option<T>>
    where
        T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>,
    {
        self.first(sql, params, |row| T::try_from(row))
    }
}

impl Sql for Connection {
    fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.prepare_cached(sql)?.execute(params)?)
    }

    fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.prepare_cached(sql)?.query_map(params, read)?.collect::<Result<_, _>>()?)
    }
}

/// A column that holds JSON.
pub struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        let text = serde_json::to_string(&self.0);
        text.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?.to_sql(slot)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        let text = if value == ValueRef::Null { "null" } else { value.as_str()? };
        serde_json::from_str(text).map(Self).map_err(FromSqlError::other)
    }
}

/// Reads a JSON column; NULL reads as `None`.
pub fn json<T: DeserializeOwned>(
    row: &Row,
    column: impl rusqlite::RowIndex,
) -> rusqlite::Result<T> {
    row.get(column).map(|Json(value)| value)
}

macro_rules! stored_as_text {
    ($to:expr; $($name:ty),*) => {$(
        impl ToSql for $name {
            fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
                let to_text: fn(&Self) -> &str = $to;
                to_text(self).to_sql(slot)
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef) -> FromSqlResult<Self> {
                #[allow(clippy::unnecessary_fallible_conversions)]
                Self::try_from(value.as_str()?).map_err(FromSqlError::other)
            }
        }
    )*};
}

stored_as_text!(|id| id; StaffId, CustomerId, ChatId, TagId);
stored_as_text!(|name| name.into(); GroupStatus, MemberKind, Kind, SendState, Hold, PauseScope, Session);

impl ToSql for SendId {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        self.0.to_sql(slot)
    }
}

impl FromSql for SendId {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        value.as_i64().map(Self)
    }
}
