//! Making one change out of all the rows for one customer.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde_json::Value;

use crate::model::records::Attributes;
use crate::ops::{Rejection, RejectionKind};
use crate::sheet::Total;
use crate::store::import_matching::Matched;

pub struct Customer {
    pub id: String,
    pub first_line: u64,
    values: Values,
}

enum Values {
    /// A JSON merge patch. Most customers have one row, which then needs no parsing.
    Patch(String),
    Totals(BTreeMap<String, Total>),
}

pub struct Added {
    /// The row gave a value that an earlier one had given, and it counts once.
    pub repeats_a_value: bool,
}

impl Customer {
    pub fn new(row: Matched, is_summing: bool) -> Result<Self> {
        let values = if is_summing {
            let mut totals = BTreeMap::new();
            add_amounts(&mut totals, &row)?;
            Values::Totals(totals)
        } else {
            Values::Patch(row.patch)
        };
        Ok(Self { id: row.customer, first_line: row.line, values })
    }

    pub fn add(&mut self, row: &Matched) -> Result<Added> {
        match &mut self.values {
            Values::Patch(patch) => fill_blanks(patch, row, self.first_line),
            Values::Totals(totals) => {
                add_amounts(totals, row)?;
                Ok(Added { repeats_a_value: false })
            }
        }
    }

    /// The customer's id and a JSON merge patch.
    pub fn into_patch(self) -> Result<(String, String)> {
        let totals = match self.values {
            Values::Patch(patch) => return Ok((self.id, patch)),
            Values::Totals(totals) => totals,
        };
        let numbers = totals.into_iter().map(|(name, total)| (name, total.to_number()));
        Ok((self.id, serde_json::to_string(&BTreeMap::from_iter(numbers))?))
    }
}

fn refusal(line: u64, name: &str, problem: &str) -> Rejection {
    Rejection::new(
        RejectionKind::Invalid,
        "bad_file",
        format!("row {line}, column {name:?}: {problem}"),
    )
}

/// An empty cell adds nothing.
fn add_amounts(totals: &mut BTreeMap<String, Total>, row: &Matched) -> Result<()> {
    for (name, value) in serde_json::from_str::<Attributes>(&row.patch)? {
        let total = totals.entry(name.clone()).or_default();
        if let Value::Number(amount) = value {
            let too_large = || refusal(row.line, &name, "the amount is too large to add up");
            *total = total.plus(&amount).ok_or_else(too_large)?;
        }
    }
    Ok(())
}

/// Two rows for one customer may fill in each other's blanks, but not disagree.
fn fill_blanks(patch: &mut String, row: &Matched, first_line: u64) -> Result<Added> {
    let mut values: Attributes = serde_json::from_str(patch)?;
    let mut repeats_a_value = false;
    for (name, value) in serde_json::from_str::<Attributes>(&row.patch)? {
        match values.get(&name).filter(|earlier| !earlier.is_null()) {
            None => drop(values.insert(name, value)),
            Some(_) if value.is_null() => {}
            Some(earlier) if *earlier == value => repeats_a_value = true,
            Some(_) => {
                let problem = format!(
                    "row {first_line} gives the same customer another value; keep one row for \
                     each, or add their amounts up with --sum NAME=COLUMN"
                );
                bail!(refusal(row.line, &name, &problem));
            }
        }
    }
    *patch = serde_json::to_string(&values)?;
    Ok(Added { repeats_a_value })
}
