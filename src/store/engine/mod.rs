//! The engine: one writer with group commit, a pool of readers, the file and its format.

pub mod file;
pub mod index_loader;
pub mod migrate;
pub mod migrations;
pub mod published;
pub mod readers;
pub mod recent_ids;
pub mod sql;
pub mod tx;
pub mod write_queue;
pub mod writer;
