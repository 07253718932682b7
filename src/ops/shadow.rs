//! Looking up groups and customers in the shadow, and erasing a customer.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Page, PageQuery, Rejection};
use crate::hub::Hub;
use crate::model::condition::Facts;
use crate::model::ids::{CustomerId, StaffId, TagId};
use crate::model::join::{Place, Relation, Speaker};
use crate::model::records::{Attributes, GroupStatus, Member, Subject};
use crate::store::groups::{self, Summary};
use crate::store::offers::{self, Claim};
use crate::store::{Connection, attributes, customers, erase, listing, marks, names, search};

#[derive(Debug, Serialize, JsonSchema)]
pub struct JoinView {
    /// `friend`, `stranger`, `staff` or `pending`.
    pub relation: &'static str,
    pub tags: Vec<TagId>,
    pub vip_level: u32,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct MemberView {
    #[serde(flatten)]
    pub member: Member,
    #[serde(flatten)]
    pub join: JoinView,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct GroupEntry {
    #[serde(flatten)]
    pub summary: Summary,
    pub owner_name: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct GroupView {
    #[serde(flatten)]
    pub entry: GroupEntry,
    pub members: Vec<MemberView>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RelationView {
    pub sales_userid: StaffId,
    pub sales_name: Option<String>,
    pub tags: Vec<TagId>,
    pub tag_names: Vec<String>,
    pub remark: String,
    pub phones: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct CustomerView {
    pub external_userid: CustomerId,
    pub name: String,
    pub unionid: Option<String>,
    /// Their level in a one-to-one chat, where any salesperson's relation counts.
    pub vip_level: u32,
    pub relations: Vec<RelationView>,
    /// Salespeople whom the customer has removed.
    pub removed: Vec<StaffId>,
    pub attributes: Attributes,
    pub claims: Vec<Claim>,
}

fn join_view(hub: &Hub, db: &Connection, id: &str, place: Place) -> Result<JoinView> {
    let join = hub.store.index().join(&Speaker { id: Some(id.into()), place });
    let attributes =
        if join.relation == Relation::Friend { attributes::of(db, id)? } else { Attributes::new() };
    let vip_level =
        Facts { join: &join, attributes: &attributes, levels: &hub.config().ruleset.vip_levels }
            .vip_level();
    Ok(JoinView { relation: join.label(), tags: join.tag_ids(), vip_level })
}

/// Each tag as `group/name`, or by its id where the library has no name for it.
pub(super) fn tag_names(hub: &Hub, tags: &[TagId]) -> Vec<String> {
    let index = hub.store.index();
    let path = |tag: &TagId| index.library().held(tag.clone())?.path;
    tags.iter().map(|tag| path(tag).unwrap_or_else(|| tag.to_string())).collect()
}

fn entry(db: &Connection, summary: Summary) -> Result<GroupEntry> {
    Ok(GroupEntry { owner_name: names::of_staff(db, &summary.owner)?, summary })
}

fn readable_group(db: &Connection, chat: &str) -> Result<Option<Summary>> {
    Ok(groups::get(db, chat)?.filter(|group| group.status != GroupStatus::Unreadable))
}

/// The join that a message from `id` in this group would get.
pub fn join(hub: &Hub, chat: &str, id: &str) -> Result<JoinView> {
    hub.store.read(|db| {
        let is_known = readable_group(db, chat)?.is_some()
            || !marks::of(db, &Subject::Group(chat.into()))?.is_empty();
        anyhow::ensure!(is_known, Rejection::not_found("group"));
        join_view(hub, db, id, Place::Group(chat.into()))
    })
}

pub fn group(hub: &Hub, chat: &str) -> Result<GroupView> {
    hub.store.read(|db| {
        let summary = readable_group(db, chat)?.ok_or(Rejection::not_found("group"))?;
        let view = |member: Member| {
            let name = match member.name.as_str() {
                "" => names::of_person(db, &member.id, None)?.unwrap_or_default(),
                name => name.to_owned(),
            };
            Ok(MemberView {
                join: join_view(hub, db, &member.id, Place::Group(chat.into()))?,
                member: Member { name, ..member },
            })
        };
        Ok(GroupView {
            entry: entry(db, summary)?,
            members: groups::members(db, chat)?.into_iter().map(view).collect::<Result<_>>()?,
        })
    })
}

pub fn group_page(hub: &Hub, query: &PageQuery) -> Result<Page<GroupEntry>> {
    hub.store.read(|db| {
        let found = listing::groups(db, query.q.trim(), &query.cursor, query.limit())?;
        Ok(Page {
            next_cursor: query.next_cursor(&found, |group| group.chat_id.to_string()),
            items: found.into_iter().map(|summary| entry(db, summary)).collect::<Result<_>>()?,
        })
    })
}

fn customer_view(hub: &Hub, db: &Connection, id: &str) -> Result<Option<CustomerView>> {
    let (removed, following): (Vec<_>, Vec<_>) =
        customers::of(db, id)?.into_iter().partition(|relation| relation.unfollowed);
    let Some(any) =
        following.iter().chain(&removed).next().map(|relation| relation.contact.clone())
    else {
        return Ok(None);
    };
    let relations = following.into_iter().map(|relation| {
        let contact = relation.contact;
        let library = |tag| Some(hub.store.index().library().held(tag)?.id);
        let tags: Vec<TagId> = contact.tags.into_iter().filter_map(library).collect();
        Ok(RelationView {
            sales_name: names::of_staff(db, &contact.sales)?,
            sales_userid: contact.sales,
            tag_names: tag_names(hub, &tags),
            tags,
            remark: contact.remark,
            phones: contact.phones,
        })
    });
    Ok(Some(CustomerView {
        external_userid: any.customer,
        name: any.name,
        unionid: any.unionid,
        vip_level: join_view(hub, db, id, Place::Direct)?.vip_level,
        relations: relations.collect::<Result<_>>()?,
        removed: removed.into_iter().map(|relation| relation.contact.sales).collect(),
        attributes: attributes::of(db, id)?,
        claims: offers::claims_of(db, id)?,
    }))
}

pub fn customer(hub: &Hub, id: &str) -> Result<CustomerView> {
    Ok(hub.store.read(|db| customer_view(hub, db, id))?.ok_or(Rejection::not_found("customer"))?)
}

pub fn erase(hub: &Hub, id: &str) -> Result<()> {
    let is_staff = hub
        .store
        .read(|db| Ok(customers::is_staff(db, id)? && customers::of(db, id)?.is_empty()))?;
    anyhow::ensure!(
        !is_staff,
        Rejection::invalid("this is an employee's userid, not a customer's")
    );
    erase::erase(&hub.store, &id.into())
}

/// Lets the next pull bring an erased customer back.
pub fn lift_erasure(hub: &Hub, id: &str) -> Result<()> {
    let id = id.to_owned();
    let was_erased = hub.store.write(move |tx| erase::lift(tx, &id))?;
    anyhow::ensure!(was_erased, Rejection::not_found("erasure"));
    Ok(())
}

/// How a search matches text that has four digits or more.
#[derive(Clone, Copy, PartialEq)]
pub enum NumberSearch {
    ByPrefix,
    /// For callers who see numbers masked. By prefix they could uncover one digit by digit.
    WholeOnly,
}

/// A page of a search may be short, or empty, and still have a next one.
pub fn customer_page(
    hub: &Hub,
    query: &PageQuery,
    numbers: NumberSearch,
) -> Result<Page<CustomerView>> {
    hub.store.read(|db| {
        let (ids, next_cursor) = match query.q.trim() {
            "" => {
                let ids = listing::customer_ids(db, &query.cursor, query.limit())?;
                let next_cursor = query.next_cursor(&ids, CustomerId::to_string);
                (ids, next_cursor)
            }
            text => {
                let text = crate::model::phone::phone(text)
                    .filter(|_| text.starts_with(['+', '1']))
                    .unwrap_or_else(|| text.to_owned());
                let by_prefix = numbers == NumberSearch::ByPrefix
                    || text.chars().filter(char::is_ascii_digit).count() < 4;
                let after = query.numeric_cursor()?.unwrap_or(0);
                let (ids, next) = search::customers(db, &text, by_prefix, after, query.limit())?;
                (ids, next.map(|place| place.to_string()))
            }
        };
        // A search finds a customer once for each of their relations.
        let mut shown = foldhash::HashSet::default();
        let views = ids
            .iter()
            .filter(|id| shown.insert(*id))
            .filter_map(|id| customer_view(hub, db, id).transpose());
        Ok(Page { items: views.collect::<Result<_>>()?, next_cursor })
    })
}
