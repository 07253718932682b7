//! WeCom deletes records after five days, and a later pull just starts at the oldest that is left.

use crate::archive::Row;
use crate::config::Zone;
use crate::model::message::channels;
use crate::model::time::{DAY, Millis};
use crate::problems::{Code, Problem};
use crate::store::archive::{Cursor, Gap};

const KEPT_FOR: Millis = 5 * DAY;
/// Nothing mends a gap, so it leaves the list of problems after this long.
const LISTED_FOR: Millis = DAY;

/// Records a gap in the cursor if there is one between it and `rows`, which have just been pulled.
pub fn detect(cursor: &mut Cursor, rows: &[Row], wall: Millis) {
    let oldest_kept_ms = wall - KEPT_FOR;
    // WeCom does not promise consecutive numbers, so a jump alone proves nothing.
    let follows_directly = rows.first().is_some_and(|row| row.seq - cursor.seq == 1);
    if cursor.read_through_ms >= oldest_kept_ms || follows_directly {
        return;
    }
    let from_ms = listed(cursor, wall).map_or(cursor.read_through_ms, |earlier| earlier.from_ms);
    cursor.gap = Some(Gap { from_ms, until_ms: oldest_kept_ms, found_ms: wall });
    cursor.read_through_ms = oldest_kept_ms;
}

fn listed(cursor: &Cursor, wall: Millis) -> Option<Gap> {
    cursor.gap.filter(|gap| (wall - gap.found_ms).abs() < LISTED_FOR)
}

pub fn problem(cursor: &Cursor, wall: Millis, zone: &Zone) -> Option<Problem> {
    let gap = listed(cursor, wall)?;
    let [from, until] = [gap.from_ms, gap.until_ms].map(|at| {
        let at = jiff::Timestamp::from_millisecond(at).unwrap_or_default();
        zone.0.to_datetime(at).strftime("%Y-%m-%d %H:%M").to_string()
    });
    Some(Problem::new(
        Code::ArchiveGap,
        channels::ARCHIVE,
        format!(
            "the archive went unread for longer than the five days that WeCom keeps it, so \
             whatever was said from {from} to {until} is lost"
        ),
        "nothing brings those records back; reading goes on, and this notice ends after a day",
    ))
}
