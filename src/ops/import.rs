//! Setting customers' attributes from a file or from JSON rows, in one atomic change.

mod combine;
mod json_rows;
mod report;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use serde_json::Value;

use super::{Rejection, RejectionKind};
use crate::config::Config;
use crate::disk;
use crate::hub::Hub;
use crate::model::condition::AttributeTest;
use crate::model::records::Attributes;
use crate::sheet::{self, Key, KeyColumn, Row, RowKey, SheetError, Sum};
use crate::store::attributes;
use crate::store::import_matching::{ImportMatcher, KeyKind};
use crate::tuning;
use crate::tuning::in_background;
use combine::Customer;
pub use report::Imported;

const BATCH_ROWS: usize = 1000;
const LARGE_FILE_BYTES: u64 = 2 << 20;
const SAMPLE_ROWS: usize = 5;

/// A customer's row can hold only one unfinished change, so imports take turns.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

#[derive(Debug, Default)]
pub struct FileOptions {
    pub preview: bool,
    pub key: Option<KeyColumn>,
    pub sums: Vec<Sum>,
}

pub fn from_file(hub: &Hub, path: &Path, options: FileOptions) -> Result<Imported> {
    let config = hub.config();
    let FileOptions { preview, key, sums } = options;
    let is_summing = !sums.is_empty();
    let names = BTreeSet::from_iter(sums.iter().map(|sum| &sum.attribute));
    ensure!(names.len() == sums.len(), Rejection::invalid("give each --sum a name of its own"));
    let numeric = config.ruleset.numeric_attributes();
    let compared = compared_values(&config);
    let options = sheet::Options { key, sums, numeric, compared };
    let import = || {
        run(hub, !preview, is_summing, |add| {
            let summary =
                sheet::read(path, &options, add).map_err(|error| match error.downcast_ref() {
                    Some(too_large @ SheetError::TooLarge(_)) => {
                        Rejection::too_large(too_large.to_string()).into()
                    }
                    Some(fault) => {
                        Rejection::new(RejectionKind::Invalid, "bad_file", fault.to_string()).into()
                    }
                    None => error,
                })?;
            Ok((summary.format, summary.attributes))
        })
    };
    in_background(|| match disk::size(path) {
        ..LARGE_FILE_BYTES => import(),
        _ => tuning::while_flushing(&config.data_dir, import),
    })
}

/// For each attribute, the values that rules and VIP levels compare it with.
fn compared_values(config: &Config) -> HashMap<String, Vec<Value>> {
    let mut compared: HashMap<String, Vec<Value>> = HashMap::new();
    for (name, test) in config.ruleset.attribute_tests() {
        let values = compared.entry(name.clone()).or_default();
        match test {
            AttributeTest::OneOf(all) => values.extend_from_slice(all),
            AttributeTest::Text(text) => values.push(text.as_str().into()),
            AttributeTest::Number(number) => values.push(number.clone().into()),
            AttributeTest::Flag(_) | AttributeTest::Between { .. } => {}
        }
    }
    compared
}

/// Each row is an object with a key and attributes, as a file's row would be. Null clears one.
pub fn from_rows(hub: &Hub, rows: Vec<Attributes>, apply: bool) -> Result<Imported> {
    let numeric = hub.config().ruleset.numeric_attributes();
    run(hub, apply, false, |add| {
        let mut names = BTreeSet::new();
        for (line, fields) in (1..).zip(rows) {
            let row = json_rows::read(line, fields, &numeric)?;
            names.extend(row.attributes.keys().cloned());
            add(row)?;
        }
        Ok(("JSON".into(), names.into_iter().collect()))
    })
}

type AddRow<'a> = &'a mut dyn FnMut(Row) -> Result<()>;

/// Matches the rows to customers, and stores their attributes if `apply` is true. `read` passes
/// each row to its argument, and returns the format and the attributes' names.
fn run(
    hub: &Hub,
    apply: bool,
    is_summing: bool,
    read: impl FnOnce(AddRow) -> Result<(String, Vec<String>)>,
) -> Result<Imported> {
    let data_dir = &hub.config().data_dir;
    let matcher = ImportMatcher::new(data_dir)?;
    let mut report = Imported { applied: apply, ..Imported::default() };
    let (format, attribute_names) = read(&mut |row| {
        let RowKey::Given(kind, key) = &row.key else {
            report.count_without_key(&row);
            return Ok(());
        };
        if !apply && report.sample.len() < SAMPLE_ROWS {
            report.sample.push(row.attributes.clone());
        }
        let kind = match kind {
            Key::ExternalUserid => KeyKind::ExternalUserid,
            Key::Unionid => KeyKind::Unionid,
            Key::Phone => KeyKind::Phone,
        };
        matcher.add(row.line, kind, key, &row.attributes)
    })?;
    report.format = format;
    report.attributes = attribute_names;
    let not_yet = "the first import from WeCom has not finished, so customers cannot be matched yet; let `serve` finish it";
    ensure!(hub.store.index().switches().imported, Rejection::conflict("not_ready", not_yet));
    matcher.find_owners(data_dir)?;

    let _turn = ONE_AT_A_TIME.lock();
    let import = if apply { Some(hub.store.write(attributes::begin)?) } else { None };
    let stage = |customers: Vec<Customer>| {
        let patches = customers.into_iter().map(Customer::into_patch).collect::<Result<_>>()?;
        let Some(import) = import else { return Ok(()) };
        hub.store.write_each(patches, move |tx, piece| {
            piece.try_for_each(|(id, patch): (String, String)| {
                attributes::stage(tx, import, &id, &patch)
            })
        })
    };
    let mut batch: Vec<Customer> = Vec::new();
    matcher.each(&hub.store, |row| {
        report.count(&row);
        if row.fits != 1 {
            return Ok(());
        }
        if let Some(customer) = batch.last_mut().filter(|customer| customer.id == row.customer) {
            if customer.add(&row)?.repeats_a_value {
                report.count_repeat(row.line, customer.first_line);
            }
            return Ok(());
        }
        if batch.len() == BATCH_ROWS {
            stage(std::mem::take(&mut batch))?;
        }
        batch.push(Customer::new(row, is_summing)?);
        Ok(())
    })?;
    stage(batch)?;
    report.keep_first_rows();
    if let Some(import) = import {
        hub.store.write(move |tx| attributes::commit(tx, import))?;
    }
    Ok(report)
}
