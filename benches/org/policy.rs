//! A made-up policy that casbin can express too: grants, denies and dotted lines.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use wecom_edge::config::Config;
use wecom_edge::sandbox::Sandbox;

const GRANTS: usize = 300;
const DENIES: usize = 30;
const DOTTED_LINES: usize = 50;
const PERMISSIONS: usize = 200;

/// Each `edition` gives everyone a permission of its own, so that changing it changes everyone.
pub fn config(
    sandbox: &Sandbox,
    folder: &Path,
    departments: u32,
    edition: usize,
) -> Result<Config> {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut text = format!(
        "server.listen = '127.0.0.1:0'
         admin.listen = '127.0.0.1:0'
         wecom.calls_per_minute = 6000000
         wecom.timeout_ms = 60000
         [[org.grant]]
         permissions = ['edition.{edition}']
         departments = [1]\n"
    );
    for kind in [["grant"; GRANTS].as_slice(), &["deny"; DENIES]].concat() {
        // Low ids are near the top, and have the most people under them.
        let department = (2.0 * f64::from(departments / 2).powf(rng.f64().sqrt())) as u32;
        let permission = rng.usize(..PERMISSIONS);
        let rule = format!("permissions = ['report.{permission}']\ndepartments = [{department}]");
        writeln!(text, "[[org.{kind}]]\n{rule}")?;
    }
    for _ in 0..DOTTED_LINES {
        // A department's id is above all its ancestors', so these make no loop.
        let department = rng.u32(3..=departments);
        let line = format!("department = {department}\nalso_under = {}", rng.u32(2..department));
        writeln!(text, "[[org.dotted_line]]\n{line}")?;
    }
    let text = sandbox.config_with(folder.join("data"), &text)?;
    Ok(Config::parse(&text, &folder.join("wecom-edge.toml"))?)
}
