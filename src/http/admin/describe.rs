//! Reads a route's OpenAPI description off its handler's signature: each argument and the reply
//! add their part. So the description cannot differ from what the handler takes and returns.

use axum::extract::State;
use axum::http::HeaderMap;
use axum::{Extension, Json};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use super::error::ApiResult;
use super::extract::{Body, Path, Query};

/// A type has two schemas, because a field with a default is optional only in a request.
pub struct Schemas {
    requests: SchemaGenerator,
    replies: SchemaGenerator,
}

impl Schemas {
    pub fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        Self {
            requests: SchemaGenerator::new(settings.clone().for_deserialize()),
            replies: SchemaGenerator::new(settings.for_serialize()),
        }
    }

    /// The named schemas that the described operations refer to.
    pub fn into_definitions(mut self) -> serde_json::Map<String, Value> {
        let mut definitions = self.requests.take_definitions(true);
        definitions.extend(self.replies.take_definitions(true));
        definitions
    }
}

/// The description of one operation while it is being built.
pub struct Draft<'a> {
    schemas: &'a mut Schemas,
    parameters: Vec<Value>,
    operation: Value,
}

impl<'a> Draft<'a> {
    /// Starts from the fields in `operation`, and takes each of the path's parameters for text.
    pub fn new(schemas: &'a mut Schemas, path: &str, operation: Value) -> Self {
        let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let parameter = |name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}});
        Self { schemas, parameters: names.map(parameter).collect(), operation }
    }

    pub fn finish(mut self) -> Value {
        self.operation["parameters"] = self.parameters.into();
        self.operation
    }

    pub fn query<T: JsonSchema>(&mut self) {
        let schema = T::json_schema(&mut self.schemas.requests);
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

    /// Gives the path's parameters their types. `schema` is that of a struct, a tuple or one value.
    /// It must come before any query, so a handler takes its `Path` before its `Query`.
    fn set_path_types(&mut self, schema: &Value) {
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
        let schema = self.schemas.replies.subschema_for::<T>();
        self.gives(status, "application/json", schema.into());
    }
}

/// What an argument or a reply adds to its operation.
pub trait Describe {
    fn describe(_: &mut Draft) {}
}

impl<T> Describe for State<T> {}
impl Describe for HeaderMap {}
impl<T> Describe for Extension<T> {}

impl<T: JsonSchema> Describe for Path<T> {
    fn describe(draft: &mut Draft) {
        let schema = T::json_schema(&mut draft.schemas.requests);
        draft.set_path_types(schema.as_value());
    }
}

impl<T: JsonSchema> Describe for Query<T> {
    fn describe(draft: &mut Draft) {
        draft.query::<T>();
    }
}

impl<T: JsonSchema> Describe for Body<T> {
    fn describe(draft: &mut Draft) {
        let schema = draft.schemas.requests.subschema_for::<T>();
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

/// A handler whose arguments and reply can all be described. Only such a handler can be routed.
pub trait Signature<Arguments> {
    fn describe(draft: &mut Draft);
}

/// Implements [`Signature`] for async functions with each number of arguments.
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
