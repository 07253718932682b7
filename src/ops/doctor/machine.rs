//! Checks this machine: the config file's mode, the data folder, the database and the models.

use std::os::unix::fs::PermissionsExt;

use anyhow::Result;
use rustix::fs::{Access, access};

use super::finding::{Finding, Verdict};
use crate::bot::LoadedModels;
use crate::config::Config;
use crate::disk;
use crate::store::file;

pub fn examine(config: &Config) -> Result<Vec<Finding>> {
    let findings =
        [config_mode(config), Some(data_folder(config)?), database(config), models(config)];
    Ok(findings.into_iter().flatten().collect())
}

fn config_mode(config: &Config) -> Option<Finding> {
    let is_public = config.file.metadata().ok()?.permissions().mode() & 0o004 != 0;
    is_public.then(|| {
        (Verdict::Warning.of("config", "every user of this machine can read it"))
            .with_remedy(format!("chmod o-r {}", config.file.display()))
    })
}

fn data_folder(config: &Config) -> Result<Finding> {
    const SUBJECT: &str = "data_dir";
    // It is not created here: run as root, that would leave a folder that the service cannot use.
    let wanted = std::path::absolute(&*config.data_dir)?;
    let nearest = wanted.ancestors().find(|folder| folder.exists()).unwrap_or(&wanted);
    let database = file::path(&wanted);
    let problem = if !nearest.is_dir() {
        Some(format!("{} is not a folder", nearest.display()))
    } else {
        [nearest, &database].into_iter().filter(|path| path.exists()).find_map(|path| {
            let error = access(path, Access::WRITE_OK).err()?;
            Some(format!("{} cannot be written: {error}", path.display()))
        })
    };
    if let Some(problem) = problem {
        let remedy = "choose another data_dir, or give this one to the user that runs wecom-edge";
        return Ok(Verdict::Fault.of(SUBJECT, problem).with_remedy(remedy));
    }
    let space = disk::space(nearest)?;
    let free = format!("{} has {} MiB free", wanted.display(), space.free >> 20);
    let remedy = "make room, or lower retention.days";
    Ok(match space.free >> 20 {
        0..16 => Verdict::Fault.of(SUBJECT, free).with_remedy(remedy),
        _ if space.is_low() => Verdict::Warning.of(SUBJECT, free).with_remedy(remedy),
        _ => Verdict::Ok.of(SUBJECT, free),
    })
}

fn database(config: &Config) -> Option<Finding> {
    let exists = disk::size(&file::path(&config.data_dir)) > 0;
    exists.then(|| match file::open_any_format(&config.data_dir, &config.wecom.corp_id) {
        Ok(_) => Verdict::Ok.of("database", "it opens, and is this company's"),
        Err(error) => Verdict::Fault.of("database", format!("{error:#}")),
    })
}

fn models(config: &Config) -> Option<Finding> {
    let has_models = config.models.sentence.is_some() || config.models.ocr.is_some();
    has_models.then(|| match LoadedModels::load(config) {
        Ok(_) => Verdict::Ok.of("models", "they load"),
        Err(error) => Verdict::Fault.of(&error.key, error.problem),
    })
}
