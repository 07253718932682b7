//! Backups, restores, and making a restored file safe.

pub mod after_restore;
pub mod backup;
pub mod carry_over;
pub mod copy;
pub mod replace_files;
pub mod restore;
