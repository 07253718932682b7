//! Tries the archive's library, secret and keys. It starts its own helper and moves no cursor.

use std::collections::{BTreeMap, BTreeSet};

use super::finding::{Finding, Verdict};
use crate::archive::{Error, Helper, Launcher, Row};
use crate::config::Config;
use crate::config::archive::KeyEntry;

const LIBRARY: &str = "archive.library";
const SECRET: &str = "archive.secret";
const PAGE_ROWS: u32 = 20;
const MAX_PULLS: usize = 100;
/// Records to try with each key, so that one damaged record does not make a good key look wrong.
const SAMPLES: usize = 5;

pub fn examine(config: &Config) -> Vec<Finding> {
    let Some(archive) = &config.archive else { return Vec::new() };
    let loaded = Verdict::Ok.of(LIBRARY, "the helper loads it");
    let mut helper = match Helper::start(&Launcher::default(), config) {
        Ok(helper) => helper,
        Err(error @ Error::Code(_)) => return vec![loaded, fault(SECRET, &error)],
        Err(error) => return vec![fault(LIBRARY, &error)],
    };
    let samples = match sample(&mut helper) {
        Ok(samples) => samples,
        Err(error) => return vec![loaded, fault(SECRET, &error)],
    };
    let mut findings = vec![loaded, Verdict::Ok.of(SECRET, "WeCom lets it pull records")];
    let newest = samples.keys().max();
    let versions: BTreeSet<&u32> = archive.private_keys.keys().chain(samples.keys()).collect();
    for version in versions {
        let rows = samples.get(version).map_or(&[][..], Vec::as_slice);
        let key = archive.private_keys.get(version);
        findings.push(try_key(&mut helper, *version, key, rows, Some(version) == newest));
    }
    findings
}

fn fault(subject: &str, error: &Error) -> Finding {
    let finding = Verdict::Fault.of(subject, error.cause()).with_remedy(error.remedy());
    Finding { code: error.code(), ..finding }
}

/// Collects a few records of each key version. The archive may hold millions, and the newest matter
/// most. So each pull skips twice as far as the last, and less again once it passes the end.
fn sample(helper: &mut Helper) -> Result<BTreeMap<u32, Vec<Row>>, Error> {
    let mut samples: BTreeMap<u32, Vec<Row>> = BTreeMap::new();
    let mut after = 0_u64;
    let mut stride = 0_u64;
    for _ in 0..MAX_PULLS {
        let rows = helper.pull(after.saturating_add(stride), PAGE_ROWS)?;
        match rows.last() {
            Some(last) => {
                after = last.seq;
                stride = stride.saturating_mul(2).saturating_add(1);
            }
            None if stride == 0 => break,
            None => stride /= 4,
        }
        for row in rows {
            let kept = samples.entry(row.key_version).or_default();
            if kept.len() < SAMPLES {
                kept.push(row);
            }
        }
    }
    Ok(samples)
}

fn try_key(
    helper: &mut Helper,
    version: u32,
    key: Option<&KeyEntry>,
    rows: &[Row],
    is_newest: bool,
) -> Finding {
    let subject = format!("archive.private_keys.{version}");
    let remedy = format!("give the private half of the public key that has version {version}");
    let key = match key {
        Some(KeyEntry::Key(key)) => key,
        _ if is_newest => {
            let finding = Verdict::Fault.of(&subject, "the newest records need this key");
            return finding.with_remedy(remedy + ", or upload a new public key");
        }
        Some(KeyEntry::Lost) => return Verdict::Skipped.of(&subject, "it is marked as lost"),
        None => {
            let finding = Verdict::Warning.of(&subject, "older records need this key");
            return finding.with_remedy(remedy + ", unless they are from before the first start");
        }
    };
    if rows.is_empty() {
        return Verdict::Skipped.of(&subject, "it is a sound key, but no record was found to try");
    }
    for row in rows {
        match helper.decrypt(row, key) {
            Ok(Some(_)) => return Verdict::Ok.of(&subject, "it decrypts a record"),
            Ok(None) => {}
            Err(error) => return fault(&subject, &error),
        }
    }
    Verdict::Fault
        .of(&subject, "it does not decrypt the records of its version")
        .with_remedy(remedy)
}
