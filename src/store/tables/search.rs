//! Finding customers by id, name, remark or phone, in a time that does not grow with their number.

use anyhow::Result;
use rusqlite::Connection;

use crate::model::ids::CustomerId;
use crate::store::customers::{exists, search_words};
use crate::store::sql::{Sql, pair};

/// If more words than this begin with a prefix, scanning rows is faster than the search index. The
/// index collects all such words before it returns a match, which takes 300 ms for `1` among a
/// million phone numbers.
const COMMON_PREFIX_WORDS: i64 = 10_000;
/// The most rows that `scan` reads for one request.
const ROWS_PER_REQUEST: usize = 10_000;

type Found = (Vec<CustomerId>, Option<i64>);

/// Returns the matches after the position `after`, and the position of the next page. Chinese
/// matches anywhere in a name. With `by_start`, other words and numbers match by prefix.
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
    let matches_prefix = by_start && text.ends_with(|c: char| c.is_ascii_alphanumeric());
    if matches_prefix
        && let Some((start, whole)) = words(&spaced).split_last()
        && is_common_prefix(db, start)?
    {
        return scan(db, whole, start, after, limit);
    }
    let found: Vec<(i64, CustomerId)> = db.rows(
        "SELECT rowid AS place, external_userid FROM customer_search WHERE words MATCH ? AND rowid > ? ORDER BY rowid LIMIT ?",
        (phrase(&spaced) + if matches_prefix { "*" } else { "" }, after, limit), pair("place", "external_userid"))?;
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

fn is_common_prefix(db: &Connection, start: &str) -> Result<bool> {
    db.any(
        "SELECT 1 FROM customer_word WHERE term >= ?1 AND term < ?1 || char(1114111) LIMIT 1 OFFSET ?2",
        (start.to_lowercase(), COMMON_PREFIX_WORDS),
    )
}

/// Scans the rows that contain the `whole` words, and keeps those in which the next word begins
/// with `start`.
fn scan(db: &Connection, whole: &[&str], start: &str, after: i64, limit: usize) -> Result<Found> {
    let narrowed = if whole.is_empty() { "?1 NOTNULL" } else { "words MATCH ?1" };
    let mut query = db.prepare_cached(&format!(
        "SELECT rowid AS place, external_userid, words FROM customer_search WHERE {narrowed} AND rowid > ?2 ORDER BY rowid"
    ))?;
    let fits = |run: &[&str]| {
        run[whole.len()].get(..start.len()).is_some_and(|its| its.eq_ignore_ascii_case(start))
            && run.iter().zip(whole).all(|(its, wanted)| its.eq_ignore_ascii_case(wanted))
    };
    let mut rows = query.query((phrase(&whole.join(" ")), after))?;
    let mut found = Vec::new();
    let mut read = 0;
    while let Some(row) = rows.next()? {
        if words(row.get_ref("words")?.as_str()?).windows(whole.len() + 1).any(fits) {
            found.push(row.get("external_userid")?);
        }
        read += 1;
        if found.len() == limit || read == ROWS_PER_REQUEST {
            return Ok((found, Some(row.get("place")?)));
        }
    }
    Ok((found, None))
}
