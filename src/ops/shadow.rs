//! Looking up groups and customers.

use anyhow::Result;
use serde::Serialize;

use super::{Page, PageQuery, Rejection};
use crate::hub::Hub;
use crate::model::condition::Standing;
use crate::model::ids::{CustomerId, StaffId, TagId};
use crate::model::join::{Place, Relation, Speaker};
use crate::model::records::{Attributes, GroupStatus, Member, Subject};
use crate::store::groups::{self, Summary};
use crate::store::offers::{self, Claim};
use crate::store::{Connection, attributes, customers, erase, listing, marks};

#[derive(Debug, Serialize)]
pub struct JoinView {
    /// `friend`, `stranger`, `staff` or `pending`.
    pub relation: &'static str,
    pub tags: Vec<TagId>,
    pub vip_level: u32,
}

#[derive(Debug, Serialize)]
pub struct MemberView {
    #[serde(flatten)]
    pub member: Member,
    #[serde(flatten)]
    pub join: JoinView,
}

#[derive(Debug, Serialize)]
pub struct GroupView {
    #[serde(flatten)]
    pub summary: Summary,
    pub members: Vec<MemberView>,
}

#[derive(Debug, Serialize)]
pub struct RelationView {
    pub sales_userid: StaffId,
    pub tags: Vec<TagId>,
    pub tag_names: Vec<String>,
    pub remark: String,
    pub phones: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct CustomerView {
    pub external_userid: CustomerId,
    pub name: String,
    pub unionid: Option<String>,
    /// One to one, where any salesperson's relation counts.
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
        Standing { join: &join, attributes: &attributes, levels: &hub.config().vip_levels }
            .vip_level();
    Ok(JoinView { relation: join.label(), tags: join.tag_ids(), vip_level })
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
            Ok(MemberView {
                join: join_view(hub, db, &member.id, Place::Group(chat.into()))?,
                member,
            })
        };
        Ok(GroupView {
            summary,
            members: groups::members(db, chat)?.into_iter().map(view).collect::<Result<_>>()?,
        })
    })
}

pub fn group_page(hub: &Hub, query: &PageQuery) -> Result<Page<Summary>> {
    let items =
        hub.store.read(|db| listing::groups(db, query.q.trim(), &query.cursor, query.limit()))?;
    Ok(Page { next_cursor: query.after(&items, |group| group.chat_id.to_string()), items })
}

/// `13800000001` becomes `138****0001`.
pub(super) fn mask(phone: &str) -> String {
    let hidden = phone.len().saturating_sub(8)..phone.len().saturating_sub(4).max(4);
    phone.char_indices().map(|(at, digit)| if hidden.contains(&at) { '*' } else { digit }).collect()
}

fn customer_view(
    hub: &Hub,
    db: &Connection,
    id: &str,
    show_phones: bool,
) -> Result<Option<CustomerView>> {
    let (removed, following): (Vec<_>, Vec<_>) =
        customers::of(db, id)?.into_iter().partition(|relation| relation.unfollowed);
    let Some(any) =
        following.iter().chain(&removed).next().map(|relation| relation.contact.clone())
    else {
        return Ok(None);
    };
    let relations = following.into_iter().map(|relation| {
        let contact = relation.contact;
        let held: Vec<_> = contact
            .tags
            .into_iter()
            .filter_map(|tag| hub.store.index().library().held(tag))
            .collect();
        RelationView {
            sales_userid: contact.sales,
            tag_names: held
                .iter()
                .map(|tag| tag.path.clone().unwrap_or_else(|| tag.id.to_string()))
                .collect(),
            tags: held.into_iter().map(|tag| tag.id).collect(),
            remark: contact.remark,
            phones: contact
                .phones
                .into_iter()
                .map(|phone| if show_phones { phone } else { mask(&phone) })
                .collect(),
        }
    });
    Ok(Some(CustomerView {
        external_userid: any.customer,
        name: any.name,
        unionid: any.unionid,
        vip_level: join_view(hub, db, id, Place::Direct)?.vip_level,
        relations: relations.collect(),
        removed: removed.into_iter().map(|relation| relation.contact.sales).collect(),
        attributes: attributes::of(db, id)?,
        claims: offers::claims_of(db, id)?,
    }))
}

pub fn customer(hub: &Hub, id: &str, show_phones: bool) -> Result<CustomerView> {
    Ok(hub
        .store
        .read(|db| customer_view(hub, db, id, show_phones))?
        .ok_or(Rejection::not_found("customer"))?)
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

pub fn customer_page(hub: &Hub, query: &PageQuery) -> Result<Page<CustomerView>> {
    hub.store.read(|db| {
        let (ids, next_cursor) = match query.q.trim() {
            "" => {
                let ids = listing::customer_ids(db, &query.cursor, query.limit())?;
                let next_cursor = query.after(&ids, CustomerId::to_string);
                (ids, next_cursor)
            }
            text => {
                let text = crate::sheet::phone(text)
                    .filter(|_| text.starts_with(['+', '1']))
                    .unwrap_or_else(|| text.to_owned());
                let found = listing::search_customers(
                    db,
                    &text,
                    query.numeric_cursor()?.unwrap_or(0),
                    query.limit(),
                )?;
                let next_cursor = query.after(&found, |(place, _)| place.to_string());
                (found.into_iter().map(|(_, id)| id).collect(), next_cursor)
            }
        };
        // A search finds a customer once for each of their relations.
        let mut shown = foldhash::HashSet::default();
        let views = ids
            .iter()
            .filter(|id| shown.insert(*id))
            .filter_map(|id| customer_view(hub, db, id, false).transpose());
        Ok(Page { items: views.collect::<Result<_>>()?, next_cursor })
    })
}
