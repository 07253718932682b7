//! Gathers the values for a template. A group's text gets none of the private ones.

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Value, context};

use super::offer::OfferCode;
use super::template::AttributeView;
use super::turn::{NotYet, Turn};
use crate::channel::entry_link;
use crate::model::records::Contact;
use crate::store::{customers, groups};

/// The values that only some texts have.
#[derive(Clone, Copy, Default)]
pub struct Given<'a> {
    pub code: Option<&'a OfferCode>,
    /// A call's reply, and whether a group may see it.
    pub call: Option<(&'a serde_json::Value, bool)>,
}

impl Turn<'_, '_> {
    /// The group's id, if the shadow knows it.
    fn known_chat(&self) -> Option<&str> {
        self.message.chat.as_deref().filter(|_| self.join.group_status.is_some())
    }

    pub fn group_name(&self) -> Result<Option<String>> {
        let Some(chat) = self.known_chat() else { return Ok(None) };
        Ok(groups::get(self.tx, chat)?.map(|group| group.name))
    }

    /// The sender's name, and their relation with the salesperson that the join found.
    pub fn sender_details(&self) -> Result<(Option<String>, Option<Contact>)> {
        let message = self.message;
        let from_gateway = message.extras().fields.get("sender_name").cloned();
        if !message.has_official_sender() {
            return Ok((from_gateway, None));
        }
        let relations = customers::of(self.tx, &message.sender)?;
        let mut name = relations.first().map(|any| any.contact.name.clone());
        if let (None, Some(chat)) = (&name, self.known_chat()) {
            name = groups::member_name(self.tx, chat, &message.sender)?;
        }
        let mut contacts = relations.into_iter().map(|relation| relation.contact);
        Ok((
            name.or(from_gateway),
            contacts.find(|contact| self.join.sales.contains(&contact.sales)),
        ))
    }

    /// Only what `source` mentions is looked up.
    pub fn values(&self, source: &str, given: Given, for_group: bool) -> Result<Value> {
        let message = self.message;
        let (name, contact) =
            if source.contains("customer") { self.sender_details()? } else { (None, None) };
        let group_name = if source.contains("group") { self.group_name()? } else { None };
        let mut kf_link = None;
        if source.contains("kf.link") && self.config.kf.is_some() {
            let link = entry_link(self.tx)?;
            kf_link = Some(Value::from_safe_string(link.ok_or(NotYet)?));
        }
        let mut attributes = self.attributes.clone();
        attributes.retain(|name, _| {
            let may_show = !for_group || self.config.public_attributes.contains(name);
            may_show && !self.join.sales.is_empty()
        });
        let private = |value: Value| if for_group { Value::UNDEFINED } else { value };
        let phone = contact.as_ref().and_then(|contact| contact.phones.first());
        let tags: Vec<&String> =
            self.join.tags.iter().filter_map(|tag| tag.path.as_ref()).collect();
        let offer = given.code.map(|OfferCode { code, link }| {
            context! { code => code.as_str(), link => Value::from_safe_string(link.clone()) }
        });
        let call = given.call.filter(|(_, is_public)| *is_public || !for_group);
        Ok(context! {
            text => self.reading.text.raw.as_str(),
            sender => message.sender.as_str(),
            chat_id => message.chat.as_deref(),
            customer => context! {
                id => message.sender.as_str(),
                name => name,
                remark => private(contact.as_ref().map(|contact| contact.remark.as_str()).into()),
                phone => private(phone.map(String::as_str).into()),
                vip_level => private(self.trail.vip_level.into()),
                tags => private(Serde(tags).into()),
                attributes => Value::from_object(AttributeView(attributes)),
            },
            group => context! { name => group_name, owner => self.join.owner.as_deref() },
            kf => context! { link => kf_link },
            slots => Serde(&self.trail.slots),
            offer => private(offer.into()),
            call => Serde(call.map(|(reply, _)| reply)),
        })
    }
}
