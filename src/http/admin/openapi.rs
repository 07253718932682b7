//! Builds the OpenAPI document from the routes that are being served.

use serde_json::{Value, json};

use super::describe::Schemas;
use super::route::Operation;

pub fn document(operations: &[Operation]) -> Value {
    let mut schemas = Schemas::new();
    let mut paths = json!({});
    for operation in operations {
        let method = operation.method.as_str().to_ascii_lowercase();
        paths[operation.path][method] = operation.description(&mut schemas);
    }
    let text = json!({"type": "string"});
    let error = json!({"type": "object", "required": ["code", "message"], "properties": {"code": text, "message": text}});
    let error = json!({"type": "object", "required": ["error"], "properties": {"error": error}});
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "wecom-edge admin API",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Times ending in _ms are Unix milliseconds. x-roles lists the roles that may call an operation.",
        },
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {"Error": {"description": "Refused or failed", "content": {"application/json": {"schema": error}}}},
            "schemas": schemas.into_definitions(),
        },
    })
}
