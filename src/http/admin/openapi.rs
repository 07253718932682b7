//! The OpenAPI description, read off the handlers' signatures when someone asks for it.

use axum::extract::State;
use axum::http::HeaderMap;
use axum::{Extension, Json};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::error::{ApiResult, Body, Path, Query};
use super::guard::PhonesQuery;
use super::mask::Unmasked;
use super::route::{Operation, Right};
use super::{Api, routes};
use crate::config::server::Role;

/// One operation as it is being described.
pub struct Draft<'a> {
    /// A type's schema differs by direction: a field with a default is optional only on the way in.
    requests: &'a mut SchemaGenerator,
    replies: &'a mut SchemaGenerator,
    parameters: Vec<Value>,
    operation: Value,
}

impl Draft<'_> {
    pub fn query<T: JsonSchema>(&mut self) {
        let schema = T::json_schema(self.requests);
        self.add_query_fields(schema.as_value());
    }

    pub fn add_query_fields(&mut self, schema: &Value) {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let required =
                schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
            let mut parameter =
                json!({"name": name, "in": "query", "required": required, "schema": field});
            if let Some(description) = field.get("description") {
                parameter["description"] = description.clone();
            }
            self.parameters.push(parameter);
        }
    }

    /// So far the parameters are those of the path, each as text. `schema` may know better.
    fn type_path(&mut self, schema: &Value) {
        for (at, parameter) in self.parameters.iter_mut().enumerate() {
            let by_name = schema["properties"].get(parameter["name"].as_str().unwrap_or_default());
            parameter["schema"] =
                by_name.or(schema["prefixItems"].get(at)).unwrap_or(schema).clone();
        }
    }

    pub fn takes(&mut self, content_type: &str, schema: Value) {
        self.operation["requestBody"] =
            json!({"required": true, "content": {content_type: {"schema": schema}}});
    }

    pub fn gives(&mut self, status: &str, content_type: &str, schema: Value) {
        let response = &mut self.operation["responses"][status];
        response["description"] = if status == "202" { "Accepted" } else { "Done" }.into();
        response["content"][content_type] = json!({"schema": schema});
    }

    pub fn gives_json<T: JsonSchema>(&mut self, status: &str) {
        let schema = self.replies.subschema_for::<T>();
        self.gives(status, "application/json", schema.into());
    }
}

/// What an argument or a reply adds to its operation.
pub trait Describe {
    fn describe(_: &mut Draft) {}
}

impl Describe for State<Api> {}
impl Describe for HeaderMap {}
impl<T> Describe for Extension<T> {}

impl<T: JsonSchema> Describe for Path<T> {
    fn describe(draft: &mut Draft) {
        let schema = T::json_schema(draft.requests);
        draft.type_path(schema.as_value());
    }
}

impl<T: JsonSchema> Describe for Query<T> {
    fn describe(draft: &mut Draft) {
        draft.query::<T>();
    }
}

impl<T: JsonSchema> Describe for Body<T> {
    fn describe(draft: &mut Draft) {
        let schema = draft.requests.subschema_for::<T>();
        draft.takes("application/json", schema.into());
    }
}

impl Describe for axum::body::Body {
    fn describe(draft: &mut Draft) {
        draft.takes("application/octet-stream", json!({"type": "string", "format": "binary"}));
    }
}

impl<T: JsonSchema> Describe for Json<T> {
    fn describe(draft: &mut Draft) {
        draft.gives_json::<T>("200");
    }
}

impl Describe for axum::response::NoContent {
    fn describe(draft: &mut Draft) {
        draft.operation["responses"]["204"] = json!({"description": "Done"});
    }
}

impl<T: Describe> Describe for (HeaderMap, T) {
    fn describe(draft: &mut Draft) {
        T::describe(draft);
    }
}

/// A handler whose arguments and reply can all be described. No other can be routed.
pub trait Signature<Arguments> {
    fn describe(draft: &mut Draft);
}

macro_rules! signatures {
    ($(($($argument:ident),*))*) => {$(
        impl<Handler, Pending, Reply: Describe, $($argument: Describe),*> Signature<($($argument,)*)> for Handler
        where
            Handler: Fn($($argument),*) -> Pending,
            Pending: Future<Output = ApiResult<Reply>>,
        {
            fn describe(draft: &mut Draft) {
                $($argument::describe(draft);)*
                Reply::describe(draft);
            }
        }
    )*};
}

signatures!((A)(A, B)(A, B, C)(A, B, C, D));

fn describe(route: &Operation, [requests, replies]: &mut [SchemaGenerator; 2]) -> Value {
    let in_path =
        route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let roles = Vec::from_iter(Role::iter().filter(|&role| route.right.is_held_by(role)));
    let mut draft = Draft {
        requests,
        replies,
        parameters: in_path
            .map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}))
            .collect(),
        operation: json!({
            "operationId": route.name,
            "summary": route.summary,
            "tags": [route.path.trim_start_matches("/v1").split(['/', '.']).nth(1)],
            "x-roles": roles,
            "responses": {"default": {"$ref": "#/components/responses/Error"}},
        }),
    };
    (route.describe)(&mut draft);
    if route.right == Right::Open {
        draft.operation["security"] = json!([]);
    } else {
        draft.query::<PhonesQuery>();
    }
    draft.operation["parameters"] = draft.parameters.into();
    draft.operation
}

pub fn query_parameters(route: &Operation) -> Vec<String> {
    let operation = describe(route, &mut generators());
    let parameters = operation["parameters"].as_array().into_iter().flatten();
    let in_query = parameters.filter(|parameter| parameter["in"] == "query");
    in_query.filter_map(|parameter| parameter["name"].as_str().map(String::from)).collect()
}

/// For requests and for replies.
fn generators() -> [SchemaGenerator; 2] {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    [settings.clone().for_deserialize(), settings.for_serialize()].map(SchemaGenerator::new)
}

fn document() -> Value {
    let mut generators = generators();
    let mut paths = json!({});
    for (route, _) in routes::all() {
        paths[route.path][route.method.as_str().to_ascii_lowercase()] =
            describe(&route, &mut generators);
    }
    let schemas = generators.iter_mut().flat_map(|generator| generator.take_definitions(true));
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
            "schemas": serde_json::Map::from_iter(schemas),
        },
    })
}

pub async fn description(State(api): State<Api>) -> ApiResult<Unmasked<Value>> {
    api.run(|_| Ok(document())).await.map(Unmasked)
}
