//! Finding customers by id, name, remark or phone, in a time that does not grow with their number.

use anyhow::Result;
use rusqlite::Connection;

use crate::model::ids::CustomerId;
use crate::store::customers::{exists, search_words};
use crate::store::sql::{Sql, pair};

/// The index gathers every word with a given beginning before it yields the first: 300 ms for `1`
/// among a million phone numbers. A beginning this common is found sooner by reading rows.
const CROWD: i64 = 10_000;
/// Rows read in one request.
const SPAN: usize = 10_000;

type Found = (Vec<CustomerId>, Option<i64>);

/// Matches after the place `after`, and the place to go on from. Chinese matches anywhere in a
/// name; with `by_start`, other words and numbers match from their start.
pub fn customers(
    db: &Connection,
    text: &str,
    by_start: bool,
    after: i64,
    limit: usize,
) -> Result<Found> {
    if exists(db, text)? {
        return Ok((Vec::from_iter((after == 0).then(|| text.into())), None));
    }
    let spaced = search_words(text);
    let is_open = by_start && text.ends_with(|c: char| c.is_ascii_alphanumeric());
    if is_open
        && let Some((start, whole)) = words(&spaced).split_last()
        && is_crowded(db, start)?
    {
        return walk(db, whole, start, after, limit);
    }
    let found: Vec<(i64, CustomerId)> = db.rows(
        "SELECT rowid AS place, external_userid FROM customer_search WHERE words MATCH ? AND rowid > ? ORDER BY rowid LIMIT ?",
        (phrase(&spaced) + if is_open { "*" } else { "" }, after, limit), pair("place", "external_userid"))?;
    let next = found.last().filter(|_| found.len() == limit).map(|(place, _)| *place);
    Ok((found.into_iter().map(|(_, id)| id).collect(), next))
}

/// Quoted, so that the text is never query syntax.
fn phrase(text: &str) -> String {
    format!("\"{}\"", text.replace(['"', '\0'], " "))
}

fn words(spaced: &str) -> Vec<&str> {
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect()
}

fn is_crowded(db: &Connection, start: &str) -> Result<bool> {
    db.any(
        "SELECT 1 FROM customer_word WHERE term >= ?1 AND term < ?1 || char(1114111) LIMIT 1 OFFSET ?2",
        (start.to_lowercase(), CROWD),
    )
}

/// Reads the rows that have the `whole` words, and keeps those where a word with `start` follows.
fn walk(db: &Connection, whole: &[&str], start: &str, after: i64, limit: usize) -> Result<Found> {
    let narrowed = if whole.is_empty() { "?1 NOTNULL" } else { "words MATCH ?1" };
    let mut query = db.prepare_cached(&format!(
        "SELECT rowid AS place, external_userid, words FROM customer_search WHERE {narrowed} AND rowid > ?2 ORDER BY rowid"
    ))?;
    let fits = |run: &[&str]| {
        run[whole.len()].get(..start.len()).is_some_and(|its| its.eq_ignore_ascii_case(start))
            && run.iter().zip(whole).all(|(its, wanted)| its.eq_ignore_ascii_case(wanted))
    };
    let (mut rows, mut found, mut read) =
        (query.query((phrase(&whole.join(" ")), after))?, Vec::new(), 0);
    while let Some(row) = rows.next()? {
        if words(row.get_ref("words")?.as_str()?).windows(whole.len() + 1).any(fits) {
            found.push(row.get("external_userid")?);
        }
        read += 1;
        if found.len() == limit || read == SPAN {
            return Ok((found, Some(row.get("place")?)));
        }
    }
    Ok((found, None))
}
