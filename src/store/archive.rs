//! The archive reader's cursor.
