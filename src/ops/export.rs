//! Exports a table. It reads a page at a time, so that neither memory nor the WAL grows with the
//! table's size.

use std::io::Write;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::masking;
use super::phones::Phones;
use crate::config::Config;
use crate::model::condition::Facts;
use crate::model::join::{Join, Relation};
use crate::model::records::{Contact, GroupStatus};
use crate::sheet::{Format, Writer};
use crate::store::groups::{self, Summary};
use crate::store::{Connection, attributes, customers, file, listing, tags};

const PAGE: usize = 1000;

#[derive(Debug, Clone, Copy, Deserialize, strum::IntoStaticStr, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Table {
    /// A row for each relation with a salesperson.
    Customers,
    Groups,
    Members,
    /// Group members who are not the owner's contacts.
    Strangers,
}

/// Masks each row as it leaves, by the names of its columns.
struct Output<'a, W: Write> {
    writer: Writer<W>,
    /// Any further columns hold attributes.
    fixed_columns: &'a [&'a str],
    phones: Phones,
}

impl<W: Write> Output<'_, W> {
    fn write_row(&mut self, mut row: Vec<Value>) -> Result<()> {
        if self.phones == Phones::Masked {
            for (index, value) in row.iter_mut().enumerate() {
                masking::mask_phones(self.fixed_columns.get(index).unwrap_or(&"attributes"), value);
            }
        }
        Ok(self.writer.write_row(&row)?)
    }

    fn finish(self) -> Result<()> {
        Ok(self.writer.finish()?.flush()?)
    }
}

/// It opens the database itself, so it works beside a running appliance or without one.
pub fn export(
    config: &Config,
    table: Table,
    format: Format,
    phones: Phones,
    out: impl Write,
) -> Result<()> {
    let db = file::open_for_reading(&config.data_dir, &config.wecom.corp_id)?;
    let columns: &[&str] = match table {
        Table::Customers => return export_customers(config, &db, format, phones, out),
        Table::Groups => &["chat_id", "name", "owner", "status", "members"],
        Table::Members | Table::Strangers => {
            &["chat_id", "group_name", "owner", "external_userid", "name", "kind", "join_scene"]
        }
    };
    let mut output =
        Output { writer: Writer::new(out, format, columns)?, fixed_columns: columns, phones };
    let mut after = String::new();
    loop {
        let page = listing::groups(&db, "", &after, PAGE)?;
        let Some(last) = page.last() else { break };
        after = last.chat_id.to_string();
        for Summary { chat_id, name, owner, status, member_count, .. } in page {
            let group = [json!(chat_id), json!(name), json!(owner)];
            let members = match table {
                Table::Strangers if status == GroupStatus::Active => {
                    listing::strangers(&db, &chat_id, &owner)?
                }
                Table::Groups => {
                    output
                        .write_row([&group[..], &[json!(status), json!(member_count)]].concat())?;
                    continue;
                }
                _ => groups::members(&db, &chat_id)?,
            };
            for member in members {
                let person = [
                    member.id.into(),
                    member.name.into(),
                    json!(member.kind),
                    member.join_scene.into(),
                ];
                output.write_row([&group[..], &person].concat())?;
            }
        }
    }
    output.finish()
}

fn export_customers(
    config: &Config,
    db: &Connection,
    format: Format,
    phones: Phones,
    out: impl Write,
) -> Result<()> {
    const FIXED: [&str; 9] = [
        "external_userid",
        "name",
        "sales_userid",
        "remark",
        "tags",
        "tag_names",
        "vip_level",
        "phone",
        "unionid",
    ];
    // A spreadsheet wants a column for each attribute; JSON keeps them in one object.
    let names = if format == Format::Csv { listing::attribute_names(db)? } else { Vec::new() };
    let heading = |name: &String| {
        if FIXED.contains(&&**name) { format!("attributes.{name}") } else { name.clone() }
    };
    let mut columns: Vec<String> =
        FIXED.map(String::from).into_iter().chain(names.iter().map(heading)).collect();
    if format == Format::Jsonl {
        columns.push("attributes".into());
    }
    let mut output =
        Output { writer: Writer::new(out, format, &columns)?, fixed_columns: &FIXED, phones };
    let library = tags::library(db)?;
    let mut after: Option<Contact> = None;
    loop {
        let snapshot = db.unchecked_transaction()?;
        let page = customers::page(&snapshot, after.as_ref(), PAGE)?;
        let Some(last) = page.last() else { break };
        after = Some(last.contact.clone());
        let following = page
            .into_iter()
            .filter(|relation| !relation.unfollowed)
            .map(|relation| relation.contact);
        let rows = following
            .map(|contact| Ok((attributes::of(&snapshot, &contact.customer)?, contact)))
            .collect::<Result<Vec<_>>>()?;
        // Ended before writing, since a slow reader of the output must not pin the WAL.
        drop(snapshot);
        for (mut attributes, contact) in rows {
            let tags = contact.tags.into_iter().filter_map(|tag| library.held(tag)).collect();
            let join = Join { relation: Relation::Friend, tags, ..Join::default() };
            let mut row = vec![
                json!(contact.customer),
                contact.name.into(),
                json!(contact.sales),
                contact.remark.into(),
                json!(join.tag_ids()),
                join.tags.iter().filter_map(|tag| tag.path.clone()).collect(),
                Facts { join: &join, attributes: &attributes, levels: &config.ruleset.vip_levels }
                    .vip_level()
                    .into(),
                contact.phones.into(),
                contact.unionid.into(),
            ];
            row.extend(names.iter().map(|name| attributes.remove(name).unwrap_or_default()));
            if format == Format::Jsonl {
                row.push(Value::Object(attributes));
            }
            output.write_row(row)?;
        }
    }
    output.finish()
}
