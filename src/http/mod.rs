//! The two listeners: public routes on bare hyper, for speed, and the admin API on axum.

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
