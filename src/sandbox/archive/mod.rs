//! A stand-in for the conversation archive.
