//! The archive's library, secret and keys.

use super::Finding;
use crate::config::Config;

pub fn examine(_config: &Config) -> Vec<Finding> {
    Vec::new()
}
