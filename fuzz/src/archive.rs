//! The conversation archive: a decrypted record, and the lines between the appliance and its helper.

use serde::Serialize;
use serde::de::DeserializeOwned;
use wecom_edge::archive::protocol::{self, Reply, Request};
use wecom_edge::channel::archive::record::{self, Entry};
use wecom_edge::model::ids::MAX_ID_BYTES;
use wecom_edge::model::json;

/// A record must be dropped, or give a recall, or give a message from a chat with outsiders whose
/// ids are within the limit.
pub fn record(input: &[u8]) {
    let Ok(value) = json::parse(input) else { return };
    match record::read(&value) {
        Ok(Entry::Said { message, at }) => {
            assert!(record::is_external(&message.id));
            assert!(message.id.len() <= MAX_ID_BYTES);
            assert!((1..=MAX_ID_BYTES).contains(&message.sender.len()));
            assert!(at.is_none_or(|at| at >= 0));
        }
        Ok(Entry::Recalled { ids }) => assert!(ids.iter().any(|id| record::is_external(id))),
        Err(_) => {}
    }
}

/// A line must be refused, or give a request or a reply that is unchanged by being sent again.
pub fn helper_lines(input: &[u8]) {
    check_lines::<Request>(input);
    check_lines::<Reply>(input);
}

fn check_lines<T: Serialize + DeserializeOwned>(mut input: &[u8]) {
    while let Ok(message) = protocol::receive::<T>(&mut input) {
        let line = line_of(&message);
        let again: T = protocol::receive(&mut line.as_slice()).unwrap();
        assert_eq!(line_of(&again), line);
    }
}

fn line_of(message: &impl Serialize) -> Vec<u8> {
    let mut line = Vec::new();
    protocol::send(&mut line, message).unwrap();
    line
}
