//! Helpers that run cached statements, and the conversions between columns and the model's types.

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

    /// The value of a query that has one column, if it finds a row.
    fn maybe<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        self.first(sql, params, |row| row.get(0))
    }

    /// As [`Sql::maybe`], but finding no row is an error.
    fn one<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<T> {
        Ok(self.maybe(sql, params)?.ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }

    /// Whether the query finds a row.
    fn any(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.first(sql, params, |_| Ok(()))?.is_some())
    }

    /// Every value of a query that has one column.
    fn column<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.rows(sql, params, |row| row.get(0))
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

/// Reads two columns by name.
pub fn pair<A: FromSql, B: FromSql>(
    first: &'static str,
    second: &'static str,
) -> impl Fn(&Row) -> rusqlite::Result<(A, B)> {
    move |row| Ok((row.get(first)?, row.get(second)?))
}

/// Finds a column by name while compiling, for a query whose select list begins with `$columns`.
/// A misspelt name is a compile error. Busy tables are read this way, because `row.get("name")`
/// searches the query's columns again for each value of each row.
macro_rules! position {
    ($columns:expr, $name:literal) => {
        const { $crate::store::sql::find_column($columns, $name) }
    };
}
pub(crate) use position;

/// The index of `name` in a list of column names that are separated by commas.
pub const fn find_column(columns: &str, name: &str) -> usize {
    let mut rest = columns.as_bytes();
    let mut index = 0;
    loop {
        let mut length = 0;
        while length < rest.len() && rest[length] != b',' {
            length += 1;
        }
        let (column, after) = rest.split_at(length);
        if column.trim_ascii().eq_ignore_ascii_case(name.as_bytes()) {
            return index;
        }
        let [_comma, others @ ..] = after else { panic!("the list has no such column") };
        rest = others;
        index += 1;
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
