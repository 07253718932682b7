//! The two HTTP listeners. The public one uses hyper directly, for speed, and the admin one uses axum.

pub mod admin;
mod console;
pub mod listener;
pub mod public;
pub mod tls;

use serde_json::json;

/// The body of every error reply.
fn error_body(code: &str, message: &str) -> String {
    json!({"error": {"code": code, "message": message}}).to_string()
}
