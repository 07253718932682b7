//! Setting customers' attributes from a file or from JSON rows: all of them, or none.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Rejection;
use super::phones::Phones;
use crate::disk;
use crate::hub::Hub;
use crate::model::json::scalar_text;
use crate::model::records::Attributes;
use crate::sheet::limits::{CELL_CHARS, COLUMNS};
use crate::sheet::{self, Keys, Row, SheetError};
use crate::stage::in_background;
use crate::store::attributes;
use crate::store::workbench::{KeyKind, Matched, Workbench};

const BATCH_ROWS: usize = 1000;
const LARGE_FILE_BYTES: u64 = 2 << 20;
const SAMPLE_ROWS: usize = 5;
const UNMATCHED_LISTED: usize = 1000;

/// A customer has room for one unfinished change.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Unmatched {
    pub row: u64,
    /// Its id, or the end of its phone number.
    pub key: String,
    pub reason: String,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Imported {
    /// False for a preview, which changes nothing.
    pub applied: bool,
    pub format: String,
    pub attributes: Vec<String>,
    pub rows: u64,
    pub matched: u64,
    pub unmatched: u64,
    /// The first thousand.
    pub unmatched_rows: Vec<Unmatched>,
    /// In a preview: how the first few rows were read.
    pub sample: Vec<Attributes>,
}

pub fn from_file(hub: &Hub, path: &Path, apply: bool) -> Result<Imported> {
    let numeric = hub.config().numeric_attributes();
    let import = || {
        run(hub, apply, |add| {
            let summary =
                sheet::read(path, &numeric, add).map_err(|error| match error.downcast_ref() {
                    Some(too_large @ SheetError::TooLarge(_)) => {
                        Rejection::new(413, "too_large", too_large.to_string()).into()
                    }
                    Some(fault) => Rejection::new(400, "bad_file", fault.to_string()).into(),
                    None => error,
                })?;
            Ok((summary.format, summary.attributes))
        })
    };
    in_background(|| match disk::size(path) {
        ..LARGE_FILE_BYTES => import(),
        _ => disk::while_flushing(&hub.config().data_dir, import),
    })
}

/// Each row is an object with a key and attributes, as a file's row would be. Null clears one.
pub fn from_rows(hub: &Hub, rows: Vec<Attributes>, apply: bool) -> Result<Imported> {
    let numeric = hub.config().numeric_attributes();
    run(hub, apply, |add| {
        let mut names = std::collections::BTreeSet::new();
        for (line, fields) in (1..).zip(rows) {
            let row = read_object(line, fields, &numeric)?;
            names.extend(row.attributes.keys().cloned());
            add(row)?;
        }
        Ok(("JSON".into(), names.into_iter().collect()))
    })
}

fn read_object(line: u64, fields: Attributes, numeric: &HashSet<String>) -> Result<Row, Rejection> {
    let mut row = Row { line, keys: Keys::default(), attributes: Attributes::new() };
    let is_long = |text: &str| text.chars().count() > CELL_CHARS;
    if fields.len() > COLUMNS
        || fields.iter().any(|(name, value)| is_long(name) || value.as_str().is_some_and(is_long))
    {
        return Err(Rejection::invalid(format!(
            "row {line}: give at most {COLUMNS} values of {CELL_CHARS} characters"
        )));
    }
    for (name, value) in fields {
        let name = sheet::attribute_name(&name);
        let fault = |problem| Rejection::invalid(format!("row {line}, {name:?}: {problem}"));
        let text =
            scalar_text(&value).map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        let value = match (&*name, value) {
            (_, Value::Array(_) | Value::Object(_)) => {
                return Err(fault("give text, a number, a boolean or null"));
            }
            ("external_userid", _) => {
                row.keys.external_userid = text;
                continue;
            }
            ("unionid", _) => {
                row.keys.unionid = text;
                continue;
            }
            ("phone", _) => {
                row.keys.phone = text.as_deref().and_then(sheet::phone);
                continue;
            }
            (_, _) if text.is_none() => Value::Null,
            (_, _) if numeric.contains(&name) => text
                .as_deref()
                .and_then(sheet::number)
                .ok_or_else(|| fault("rules compare it as a number; give one"))?
                .into(),
            (_, value) => value,
        };
        if row.attributes.insert(name.clone(), value).is_some() {
            return Err(fault("it is given twice, in different case"));
        }
    }
    Ok(row)
}

type AddRow<'a> = &'a mut dyn FnMut(Row) -> Result<()>;

fn run(
    hub: &Hub,
    apply: bool,
    read: impl FnOnce(AddRow) -> Result<(String, Vec<String>)>,
) -> Result<Imported> {
    let data_dir = &hub.config().data_dir;
    let bench = Workbench::new(data_dir)?;
    let mut sample = Vec::new();
    let (format, names) = read(&mut |Row { line, keys, attributes }| {
        let is_sample = !apply && sample.len() < SAMPLE_ROWS;
        sample.extend(is_sample.then(|| Phones::Masked.attributes(attributes.clone())));
        // A weaker key is never tried after a stronger one: that could pick the wrong person.
        let keys = [
            (KeyKind::ExternalUserid, keys.external_userid),
            (KeyKind::Unionid, keys.unionid),
            (KeyKind::Phone, keys.phone),
        ];
        let (kind, key) = keys
            .into_iter()
            .find_map(|(kind, key)| Some((kind, key?)))
            .unwrap_or((KeyKind::ExternalUserid, String::new()));
        bench.add(line, kind, &key, &attributes)
    })?;
    let not_yet = "the first import from WeCom has not finished, so customers cannot be matched yet; let `serve` finish it";
    ensure!(hub.store.index().switches().imported, Rejection::new(409, "not_ready", not_yet));
    bench.find_owners(data_dir)?;
    let mut report =
        Imported { applied: apply, format, attributes: names, sample, ..Imported::default() };
    let _turn = ONE_AT_A_TIME.lock();
    let import = if apply { Some(hub.store.write(attributes::begin)?) } else { None };
    let stage = |rows: Vec<Matched>| {
        let Some(import) = import else { return Ok(()) };
        hub.store.write_each(rows, move |tx, piece| {
            piece.try_for_each(|row| attributes::stage(tx, import, &row.customer, &row.patch))
        })
    };
    let mut batch: Vec<Matched> = Vec::new();
    bench.each(&hub.store, |row| {
        report.count(&row);
        match batch.last_mut() {
            _ if row.fits != 1 => return Ok(()),
            Some(earlier) if earlier.customer == row.customer => return combine(earlier, &row),
            _ => {}
        }
        if batch.len() == BATCH_ROWS {
            stage(std::mem::take(&mut batch))?;
        }
        batch.push(row);
        Ok(())
    })?;
    stage(batch)?;
    report.keep_first_unmatched();
    import.map_or(Ok(()), |import| hub.store.write(move |tx| attributes::commit(tx, import)))?;
    Ok(report)
}

impl Imported {
    fn count(&mut self, row: &Matched) {
        self.rows += 1;
        if row.fits == 1 {
            return self.matched += 1;
        }
        self.unmatched += 1;
        let key = row.key.as_ref().unwrap_or(&row.customer);
        let reason = match (key.is_empty(), row.fits) {
            (true, _) => "it has no id or phone number",
            (_, 0) => "it matches nobody",
            _ => "it fits more than one customer",
        };
        let key = if row.is_phone { Phones::Masked.number(key) } else { key.clone() };
        self.unmatched_rows.push(Unmatched { row: row.line, key, reason: reason.into() });
        if self.unmatched_rows.len() == 2 * UNMATCHED_LISTED {
            self.keep_first_unmatched();
        }
    }

    fn keep_first_unmatched(&mut self) {
        self.unmatched_rows.sort_by_key(|unmatched| unmatched.row);
        self.unmatched_rows.truncate(UNMATCHED_LISTED);
    }
}

/// Two rows for one customer may fill in each other's blanks, but not disagree.
fn combine(earlier: &mut Matched, row: &Matched) -> Result<()> {
    let mut patch: Attributes = serde_json::from_str(&earlier.patch)?;
    for (name, value) in serde_json::from_str::<Attributes>(&row.patch)? {
        match patch.get(&name).filter(|old| !old.is_null()) {
            Some(old) if *old != value && !value.is_null() => bail!(Rejection::new(
                400,
                "bad_file",
                format!(
                    "row {}, column {name:?}: row {} gives the same customer another value; keep one row for each",
                    row.line, earlier.line
                )
            )),
            Some(_) => {}
            None => drop(patch.insert(name, value)),
        }
    }
    earlier.patch = serde_json::to_string(&patch)?;
    Ok(())
}
