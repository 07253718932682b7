//! Finds PP-OCR's files in a folder, under the names that their distributors use.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

pub struct Files {
    pub detection: PathBuf,
    pub recognition: PathBuf,
    /// Files that may hold the character list.
    pub dictionaries: Vec<PathBuf>,
}

impl Files {
    /// Searches subfolders too, because PaddlePaddle ships each model as `inference.onnx` in a
    /// folder of its own.
    pub fn find(folder: &Path) -> Result<Self> {
        let mut paths = Vec::new();
        for path in visible_entries(folder)? {
            if path.is_dir() {
                // A folder that cannot be read, such as lost+found, holds no model of ours.
                paths.extend(visible_entries(&path).unwrap_or_default());
            } else {
                paths.push(path);
            }
        }
        paths.sort();
        let named = |words: &[&str], extensions: &[&str]| -> Vec<PathBuf> {
            let fits = |path: &&PathBuf| {
                is_named(path.strip_prefix(folder).unwrap_or(path), words, extensions)
            };
            paths.iter().filter(fits).cloned().collect()
        };
        Ok(Self {
            detection: only_one(named(&["det", "detection"], &["onnx"]), "det")?,
            recognition: only_one(named(&["rec", "recognition"], &["onnx"]), "rec")?,
            dictionaries: [
                named(&["rec", "inference"], &["yml", "yaml"]),
                named(&["dict", "keys"], &["txt"]),
            ]
            .concat(),
        })
    }
}

fn visible_entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        if !entry.file_name().to_string_lossy().starts_with('.') {
            paths.push(entry.path());
        }
    }
    Ok(paths)
}

/// Whether the path has one of `words` as a whole word, and ends in one of `extensions`.
fn is_named(path: &Path, words: &[&str], extensions: &[&str]) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    let mut parts = name.split(|c: char| !c.is_ascii_alphabetic());
    parts.next_back().is_some_and(|last| extensions.contains(&last))
        && parts.any(|part| words.contains(&part))
}

fn only_one(mut paths: Vec<PathBuf>, word: &str) -> Result<PathBuf> {
    match paths.len() {
        0 => bail!("no .onnx file has `{word}` in its name"),
        1 => Ok(paths.remove(0)),
        _ => bail!("several .onnx files have `{word}` in their names; keep one of {paths:?}"),
    }
}
