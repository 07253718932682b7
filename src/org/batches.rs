//! Reads and writes many directory rows in batches, so that no transaction lasts long.

use anyhow::Result;
use foldhash::HashMap;

use crate::model::ids::StaffId;
use crate::model::org::Person;
use crate::store::org::staff;
use crate::store::org::state::{self, State};
use crate::store::{Store, Tx};

pub const WALK_ROWS: usize = 5000;

/// Calls `write` for each item. Its last argument is a new dirty mark, for any employee that it
/// changes.
pub fn write_each<T: Send + 'static>(
    store: &Store,
    items: Vec<T>,
    write: impl Fn(&mut Tx, T, i64) -> Result<()> + Send + Sync + 'static,
) -> Result<()> {
    store.write_each(items, move |tx, piece| {
        let mark = state::amend(tx, State::next_mark)?;
        piece.try_for_each(|item| write(tx, item, mark))
    })
}

/// Visits every stored employee, including deleted ones.
pub fn walk_staff(store: &Store, mut visit: impl FnMut(Person)) -> Result<()> {
    let mut after = 0;
    loop {
        let page = store.read(|db| staff::page(db, after, WALK_ROWS))?;
        let Some((last, _)) = page.last() else { return Ok(()) };
        after = *last;
        for (_, person) in page {
            visit(person);
        }
    }
}

/// The stored records of these employees. Unknown userids are left out.
pub fn load_staff<'a>(
    store: &Store,
    userids: impl Iterator<Item = &'a StaffId>,
) -> Result<HashMap<StaffId, Person>> {
    store.read(|db| {
        let found = userids.filter_map(|userid| staff::get(db, userid).transpose());
        found.map(|person| person.map(|person| (person.userid.clone(), person))).collect()
    })
}
