//! `init`: writes an example config with fresh secrets.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::config::EXAMPLE;
use crate::model::ids::random_token;

/// Each placeholder in the example, and its secret's length.
/// WeCom takes a token of up to 32 characters, and a key of exactly 43.
const SECRETS: [(&str, usize); 5] = [
    ("@SIGNING_KEY@", 40),
    ("@ADMIN_TOKEN@", 40),
    ("@BRIDGE_TOKEN@", 40),
    ("@APP_TOKEN@", 32),
    ("@APP_KEY@", 43),
];

pub fn run(path: &Path) -> Result<()> {
    let mut text = EXAMPLE.to_owned();
    for (placeholder, length) in SECRETS {
        text = text.replace(placeholder, &random_token(length)?);
    }
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder)?;
    }
    let mut file = match File::options().write(true).create_new(true).mode(0o600).open(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!(
                "{} exists and was left as it is; name another file with --config",
                path.display()
            )
        }
        opened => opened.with_context(|| format!("cannot write {}", path.display()))?,
    };
    file.write_all(text.as_bytes())?;
    println!(
        "Wrote {}. Fill in corp_id, agent_id and secret, then run `wecom-edge check`.",
        path.display()
    );
    Ok(())
}
