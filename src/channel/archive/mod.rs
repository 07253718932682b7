//! The conversation archive as a way in.
