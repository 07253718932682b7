//! Detects departments whose parent links form a loop.

use foldhash::HashMap;

use crate::model::org::Department;

/// Walks up from each department in turn, visiting every department only once.
pub fn has_loop(departments: &[Department]) -> bool {
    let parents: HashMap<_, _> = departments.iter().map(|found| (found.id, found.parent)).collect();
    // For each visited department, the number of the last walk that reached it.
    let mut reached_by = HashMap::default();
    for (walk, start) in departments.iter().enumerate() {
        let mut current = start.id;
        while let Some(&parent) = parents.get(&current) {
            match reached_by.insert(current, walk) {
                None => current = parent,
                Some(earlier) if earlier == walk => return true,
                // An earlier walk went on from here and found no loop.
                Some(_) => break,
            }
        }
    }
    false
}
