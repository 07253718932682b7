//! Looking up employees, departments and permissions.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Page, PageQuery, Rejection};
use crate::config::org::DottedLine;
use crate::hub::Hub;
use crate::model::org::{Department, DepartmentId, Person};
use crate::org::{Effect, Graph, GraphCache, Reason};
use crate::store::org::snapshots::{self, Snapshot};
use crate::store::org::storms::{self, Storm};
use crate::store::org::{chart, signals, staff, state};
use crate::store::{Connection, listing};

/// WeCom allows fifteen levels. This limit ends the loop if a half-stored tree has a cycle.
const MAX_ANCESTORS: usize = 64;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Permissions {
    #[serde(flatten)]
    pub snapshot: Snapshot,
    /// A change is still being applied, and this is the answer from before it.
    pub dirty: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Check {
    pub allowed: bool,
    /// The grants behind a yes, or the denies behind a no.
    pub because: Vec<Reason>,
    pub version: i64,
    pub dirty: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Verdict {
    pub permission: String,
    pub allowed: bool,
    pub because: Vec<Reason>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PersonView {
    #[serde(flatten)]
    pub person: Person,
    /// Their departments, with names.
    pub seats: Vec<Department>,
    /// What they hold, and what they are denied.
    pub permissions: Vec<Verdict>,
    pub version: i64,
    pub dirty: bool,
}

/// Runs `answer` on a person, their stored permissions and the graph, all as of one moment.
fn with_person<T>(
    hub: &Hub,
    graphs: &GraphCache,
    userid: &str,
    answer: impl FnOnce(&Connection, Person, Permissions, &Graph) -> Result<T>,
) -> Result<T> {
    let config = hub.config();
    hub.store.read(|db| {
        let state = state::get(db)?;
        let found = staff::get(db, userid)?.zip(snapshots::get(db, userid, &state)?);
        let (person, (snapshot, marked)) = found.ok_or(Rejection::not_found("employee"))?;
        let graph = graphs.get(db, &state, &config)?;
        let above = Vec::from_iter(graph.bearing_on(&person.departments));
        let policy_uses_tags = config.org.rules().any(|rule| !rule.tags.is_empty());
        let dirty = marked
            || state.policy != config.org.fingerprint
            || signals::any_about(db, &person.userid, &above, policy_uses_tags)?;
        answer(db, person, Permissions { snapshot, dirty }, &graph)
    })
}

pub fn permissions(hub: &Hub, graphs: &GraphCache, userid: &str) -> Result<Permissions> {
    with_person(hub, graphs, userid, |_, _, settled, _| Ok(settled))
}

/// The stored snapshot gives the answer. The reasons come from the current graph, which may be
/// newer, so those that disagree with the answer are left out.
fn verdict(permission: &str, settled: &Snapshot, reasons: &[Reason]) -> Verdict {
    let allowed = settled.permissions.iter().any(|held| held == permission);
    let effect = if allowed { Effect::Grant } else { Effect::Deny };
    let because = (reasons.iter())
        .filter(|reason| reason.effect == effect)
        .filter(|reason| reason.permissions.iter().any(|name| name == permission));
    Verdict { permission: permission.into(), allowed, because: because.cloned().collect() }
}

pub fn check(hub: &Hub, graphs: &GraphCache, userid: &str, permission: &str) -> Result<Check> {
    with_person(hub, graphs, userid, |_, person, Permissions { snapshot, dirty }, graph| {
        let Verdict { allowed, because, .. } =
            verdict(permission, &snapshot, &graph.explain(&person));
        Ok(Check { allowed, because, version: snapshot.version, dirty })
    })
}

pub fn person(hub: &Hub, graphs: &GraphCache, userid: &str) -> Result<PersonView> {
    with_person(hub, graphs, userid, |db, person, Permissions { snapshot, dirty }, graph| {
        let reasons = graph.explain(&person);
        let mentioned = reasons.iter().flat_map(|reason| &reason.permissions);
        let names = std::collections::BTreeSet::from_iter(mentioned.chain(&snapshot.permissions));
        let verdicts = names.into_iter().map(|name| verdict(name, &snapshot, &reasons));
        Ok(PersonView {
            seats: person
                .departments
                .iter()
                .map(|&id| department_or_unnamed(db, id))
                .collect::<Result<_>>()?,
            permissions: verdicts.collect(),
            version: snapshot.version,
            person,
            dirty,
        })
    })
}

/// A department that we know only by its id has no name.
fn department_or_unnamed(db: &Connection, id: DepartmentId) -> Result<Department> {
    Ok(chart::department(db, id)?.unwrap_or(Department { id, ..Department::default() }))
}

/// Narrows a listing to what is directly in a department.
#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct DepartmentFilter {
    /// Only what is directly in this department.
    pub department: Option<DepartmentId>,
}

fn page_of_people(query: &PageQuery, rows: Vec<(i64, Person)>) -> Page<Person> {
    let next_cursor = query.next_cursor(&rows, |(row, _)| row.to_string());
    Page { items: rows.into_iter().map(|(_, person)| person).collect(), next_cursor }
}

pub fn staff_page(hub: &Hub, query: &PageQuery, filter: &DepartmentFilter) -> Result<Page<Person>> {
    let text = query.q.trim();
    let after = query.numeric_cursor()?.unwrap_or(0);
    let rows =
        hub.store.read(|db| staff::search(db, text, filter.department, after, query.limit()))?;
    Ok(page_of_people(query, rows))
}

pub fn holders(hub: &Hub, permission: &str, query: &PageQuery) -> Result<Page<Person>> {
    let after = query.numeric_cursor()?.unwrap_or(0);
    let rows = hub.store.read(|db| snapshots::holders(db, permission, after, query.limit()))?;
    Ok(page_of_people(query, rows))
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Feed {
    pub changes: Vec<Snapshot>,
    /// Never null: a reader that has caught up asks with it again later.
    pub next_cursor: String,
    pub has_more: bool,
}

pub fn feed(hub: &Hub, query: &PageQuery) -> Result<Feed> {
    let after = query.numeric_cursor()?.unwrap_or(0);
    let mut changes = hub.store.read(|db| snapshots::after(db, after, query.limit() + 1))?;
    let has_more = changes.len() > query.limit();
    changes.truncate(query.limit());
    let next_cursor = changes.last().map_or(after, |last| last.version).to_string();
    Ok(Feed { changes, next_cursor, has_more })
}

pub fn department_page(
    hub: &Hub,
    query: &PageQuery,
    filter: &DepartmentFilter,
) -> Result<Page<Department>> {
    let text = query.q.trim();
    let after = query.numeric_cursor()?.unwrap_or(0);
    let items =
        hub.store.read(|db| chart::search(db, text, filter.department, after, query.limit()))?;
    Ok(Page { next_cursor: query.next_cursor(&items, |last| last.id.to_string()), items })
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct LineView {
    pub department: Department,
    pub also_under: Department,
    /// It would close a loop, so it grants nothing.
    pub is_loop: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Child {
    #[serde(flatten)]
    pub department: Department,
    pub child_count: i64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct DepartmentView {
    #[serde(flatten)]
    pub department: Department,
    /// From the top down.
    pub ancestors: Vec<Department>,
    pub children: Page<Child>,
    pub child_count: i64,
    /// The dotted lines that start or end at it.
    pub dotted_lines: Vec<LineView>,
}

fn line_view(db: &Connection, graph: &Graph, line: &DottedLine) -> Result<LineView> {
    Ok(LineView {
        department: department_or_unnamed(db, line.department)?,
        also_under: department_or_unnamed(db, line.also_under)?,
        is_loop: graph.loops().contains(line),
    })
}

pub fn department(
    hub: &Hub,
    graphs: &GraphCache,
    id: DepartmentId,
    children: Page<Department>,
) -> Result<DepartmentView> {
    let Page { items, next_cursor } = children;
    hub.store.read(|db| {
        let department = chart::department(db, id)?.ok_or(Rejection::not_found("department"))?;
        let mut ancestors = Vec::new();
        let mut parent = department.parent;
        while let Some(above) = chart::department(db, parent)?
            && ancestors.len() < MAX_ANCESTORS
        {
            parent = above.parent;
            ancestors.insert(0, above);
        }
        let graph = graphs.get(db, &state::get(db)?, &hub.config())?;
        let dotted_lines = (graph.policy().dotted_lines.iter())
            .filter(|line| line.department == id || line.also_under == id)
            .map(|line| line_view(db, &graph, line))
            .collect::<Result<_>>()?;
        let child = |department: Department| {
            Ok(Child { child_count: listing::count_children(db, department.id)?, department })
        };
        let children =
            Page { items: items.into_iter().map(child).collect::<Result<_>>()?, next_cursor };
        let child_count = listing::count_children(db, id)?;
        Ok(DepartmentView { department, ancestors, children, child_count, dotted_lines })
    })
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PolicyView {
    pub permissions: Vec<String>,
    pub dotted_lines: Vec<LineView>,
    pub loops: Vec<LineView>,
}

pub fn policy(hub: &Hub, graphs: &GraphCache) -> Result<PolicyView> {
    hub.store.read(|db| {
        let graph = graphs.get(db, &state::get(db)?, &hub.config())?;
        let views = |lines: &[DottedLine]| -> Result<Vec<LineView>> {
            lines.iter().map(|line| line_view(db, &graph, line)).collect()
        };
        Ok(PolicyView {
            permissions: graph.permission_names().to_vec(),
            dotted_lines: views(&graph.policy().dotted_lines)?,
            loops: views(graph.loops())?,
        })
    })
}

/// Newest first.
pub fn storms(hub: &Hub, query: &PageQuery) -> Result<Page<Storm>> {
    let before = query.numeric_cursor()?.unwrap_or(i64::MAX);
    let items = hub.store.read(|db| storms::before(db, before, query.limit()))?;
    Ok(Page { next_cursor: query.next_cursor(&items, |last| last.id.to_string()), items })
}
