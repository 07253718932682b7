//! Brings a file of an older format up to date, after a backup and in one transaction.

use std::path::Path;

use anyhow::{Context, Result};
use rusqlite::Connection;

use crate::model::time::Clock;
use crate::store::sql::Sql;
use crate::store::{copy, migrations};

type Step = fn(&Connection) -> Result<()>;

/// The first step leads from format 1 to format 2, and so on. The last one and `schema.sql` change
/// together until its format is released.
const STEPS: &[Step] = &[migrations::to_format_2];

pub const FORMAT: usize = STEPS.len() + 1;

pub fn format_of(db: &Connection) -> Result<usize> {
    db.one("PRAGMA user_version", [])
}

/// Upgrades the database in `data_dir`, after writing a backup beside it.
pub(in crate::store) fn back_up_and_upgrade(db: &mut Connection, data_dir: &Path) -> Result<()> {
    back_up_and_apply(db, data_dir, STEPS)
}

/// Upgrades a temporary copy, which needs no backup.
pub(in crate::store) fn upgrade(db: &mut Connection) -> Result<()> {
    apply(db, STEPS)
}

fn back_up_and_apply(db: &mut Connection, data_dir: &Path, steps: &[Step]) -> Result<()> {
    let (from, to) = (format_of(db)?, steps.len() + 1);
    if from >= to {
        return Ok(());
    }
    let backup = data_dir.join(format!("before-format-{to}.db"));
    copy::write(db, &backup, Clock::system().wall())
        .context("nothing was upgraded, since the backup that comes first failed")?;
    apply(db, steps)?;
    tracing::info!(backup = %backup.display(), "upgraded the database from format {from} to {to}");
    Ok(())
}

fn apply(db: &mut Connection, steps: &[Step]) -> Result<()> {
    let (from, to) = (format_of(db)?, steps.len() + 1);
    let tx = db.transaction()?;
    for (step, format) in steps.iter().zip(2..).filter(|(_, format)| *format > from) {
        step(&tx).with_context(|| {
            format!("the upgrade to format {format} failed, and the file keeps format {from}")
        })?;
    }
    tx.pragma_update(None, "user_version", to)?;
    tx.commit()?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::file;

    const ADD_TABLE: Step = |db| Ok(db.execute_batch("CREATE TABLE note (text TEXT)")?);
    const FAIL: Step = |db| Ok(db.execute_batch("DROP TABLE absent")?);

    /// The real steps, then `later` ones.
    fn upgrade_with(db: &mut Connection, folder: &Path, later: &[Step]) -> Result<()> {
        back_up_and_apply(db, folder, &[STEPS, later].concat())
    }

    fn state(db: &Connection) -> (usize, bool) {
        let has_table = db.any("SELECT 1 FROM sqlite_schema WHERE name = 'note'", []).unwrap();
        (format_of(db).unwrap(), has_table)
    }

    #[test]
    fn an_upgrade_runs_once_after_a_backup_and_the_older_program_then_refuses_the_file() {
        let folder = tempfile::tempdir().unwrap();
        let mut db = file::open_for_writing(folder.path(), "ww1").unwrap();
        assert_eq!(state(&db), (FORMAT, false), "schema.sql has the newest format");
        for _ in 0..2 {
            upgrade_with(&mut db, folder.path(), &[ADD_TABLE]).unwrap();
        }
        assert_eq!(state(&db), (FORMAT + 1, true));
        let backup = folder.path().join(format!("before-format-{}.db", FORMAT + 1));
        assert_eq!(state(&Connection::open(backup).unwrap()), (FORMAT, false));
        let refusal = file::open_for_writing(folder.path(), "ww1").unwrap_err();
        assert!(format!("{refusal:#}").contains("from a newer wecom-edge"), "{refusal:#}");
    }

    #[test]
    fn a_failing_step_undoes_the_steps_before_it() {
        let folder = tempfile::tempdir().unwrap();
        let mut db = file::open_for_writing(folder.path(), "ww1").unwrap();
        upgrade_with(&mut db, folder.path(), &[ADD_TABLE, FAIL]).unwrap_err();
        assert_eq!(state(&db), (FORMAT, false));
    }

    #[test]
    fn nothing_is_upgraded_without_its_backup() {
        let folder = tempfile::tempdir().unwrap();
        let mut db = file::open_for_writing(folder.path(), "ww1").unwrap();
        upgrade_with(&mut db, &folder.path().join("absent"), &[ADD_TABLE]).unwrap_err();
        assert_eq!(state(&db), (FORMAT, false));
    }
}
