//! Runs the helper process that loads the archive's library.
