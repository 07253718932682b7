//! The table of routes. The router, the access checks, the audit log and the OpenAPI description
//! are all built from it.

use super::handlers::{attributes, customers, export, messages, org, sign_in, system};
use super::route::Right::{
    Administer, AnyToken, Monitor, Open, Operate, ReadPermissions, Redeem, View,
};
use super::route::{Route, SIGN_IN, route};

#[rustfmt::skip]
pub fn all() -> Vec<Route> {
    vec![
        route("GET /session", Open, "get_session", sign_in::current, "Who is signed in to the console, or null"),
        route("POST /session", AnyToken, SIGN_IN, sign_in::open, "Trade an admin's or a viewer's token for a session cookie"),
        route("DELETE /session", AnyToken, "sign_out", sign_in::close, "End the session"),
        route("GET /v1/openapi.json", AnyToken, "get_description", system::description, "This description"),

        route("GET /metrics", Monitor, "get_metrics", system::metrics, "Prometheus metrics"),
        route("GET /v1/status", Monitor, "get_status", system::status, "Readiness, unfinished work and counts"),
        route("GET /v1/overview", Monitor, "get_overview", system::overview, "The status, each queue's time to drain, and what is still to set up"),
        route("GET /v1/history", Monitor, "get_history", system::history, "Messages, reply times and errors over time"),
        route("GET /v1/audit", Operate, "list_audit", system::audit, "The audit log, newest first; q is an actor, action or subject"),
        route("POST /v1/sync", Administer, "sync", system::sync, "Reconcile, or retry now a reconcile that is waiting after an error"),
        route("PUT /v1/pauses/{scope}", Administer, "pause", system::pause, "Pause everything, or offers"),
        route("DELETE /v1/pauses/{scope}", Administer, "resume", system::resume, "Resume everything, or offers"),
        route("PUT /v1/pauses/{scope}/{name}", Administer, "pause_one", system::pause, "Pause a rule, group or channel"),
        route("DELETE /v1/pauses/{scope}/{name}", Administer, "resume_one", system::resume, "Resume a rule, group or channel"),

        route("GET /v1/groups", View, "list_groups", customers::groups, "Groups, by part of the name or by id or owner"),
        route("GET /v1/groups/{chat_id}", View, "get_group", customers::group, "A group, with each member's join"),
        route("GET /v1/groups/{chat_id}/members/{id}", View, "get_join", customers::join, "The join that a message from this person would get"),
        route("GET /v1/customers", View, "list_customers", customers::customers, "Customers, by id, name, remark or phone"),
        route("GET /v1/customers/{external_userid}", View, "get_customer", customers::customer, "A customer's relations, tags, attributes and claims"),
        route("DELETE /v1/customers/{external_userid}", Administer, "erase_customer", customers::erase, "Erase a customer for good"),
        route("PATCH /v1/customers/{external_userid}/attributes", Administer, "set_attributes", attributes::set, "Set one customer's attributes; null clears one"),
        route("DELETE /v1/erasures/{external_userid}", Administer, "lift_erasure", customers::lift_erasure, "Let the next pull bring an erased customer back"),
        route("POST /v1/attributes", Administer, "import_rows", attributes::import_rows, "Import attributes from JSON rows, all or none"),
        route("POST /v1/attributes/file", Administer, "import_file", attributes::import_file, "Import attributes from a CSV or xlsx file, all or none"),
        route("GET /v1/export/{table}", Administer, "export", export::export, "A whole table"),

        route("GET /v1/staff", View, "list_staff", org::staff, "Employees, by part of a userid or name"),
        route("GET /v1/staff/{userid}", View, "get_person", org::person, "An employee, with the reasons for each permission held or denied"),
        route("GET /v1/staff/{userid}/permissions", ReadPermissions, "get_permissions", org::permissions, "An employee's settled permissions"),
        route("GET /v1/staff/{userid}/permissions/{name}", ReadPermissions, "check_permission", org::check, "Whether an employee has a permission, and why"),
        route("GET /v1/permissions/{name}/holders", ReadPermissions, "list_holders", org::holders, "Who holds a permission"),
        route("GET /v1/org/changes", ReadPermissions, "list_changes", org::feed, "The feed of changed permissions"),
        route("GET /v1/org/policy", ReadPermissions, "get_policy", org::policy, "The names of all permissions, and the dotted lines"),
        route("GET /v1/org/storms", View, "list_storms", org::storms, "What recent bursts of directory callbacks cost and changed"),
        route("GET /v1/departments", View, "list_departments", org::departments, "Departments, by id or part of a name"),
        route("GET /v1/departments/{id}", View, "get_department", org::department, "A department's ancestors, dotted lines and a page of children"),

        route("POST /v1/messages", Operate, "send", messages::send, "Queue a message"),
        route("GET /v1/messages", View, "list_sends", messages::sends, "The outbox, newest first"),
        route("GET /v1/messages/{id}", View, "get_send", messages::look_up, "What became of a send, for each recipient"),
        route("DELETE /v1/messages/{id}", Administer, "drop_send", messages::drop_send, "Drop a send that has not left"),
        route("POST /v1/messages/{id}/resend", Administer, "resend", messages::resend, "Queue a failed, unknown or expired send again"),
        route("GET /v1/inbox", View, "list_inbox", messages::inbox, "Messages with their trails, newest first; q is a sender's id"),
        route("GET /v1/inbox/{seq}", View, "get_message", messages::trail, "A message, with its trail and sends"),
        route("GET /v1/rules", View, "list_rules", messages::rules, "The rules in force, and the channels"),
        route("POST /v1/say", View, "say", messages::say, "A dry run: what a message would get. Nothing is stored or sent"),
        route("GET /v1/offers", View, "list_offers", messages::offers, "Each offer's stock, claims and redemptions"),
        route("POST /v1/offers/redeem", Redeem, "redeem", messages::redeem, "Redeem a code, once: then 409; 404 if unknown, 410 if expired"),
    ]
}
