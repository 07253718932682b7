//! Prints a command's result to stdout.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;

/// Prints a result as JSON, or as the lines that `describe` makes of it.
pub fn show<T: Serialize>(
    result: &T,
    json: bool,
    describe: impl FnOnce(&T) -> Vec<String>,
) -> Result<()> {
    let mut stdout = std::io::stdout();
    if json {
        return Ok(writeln!(stdout, "{}", serde_json::to_string(result)?)?);
    }
    for line in describe(result) {
        // A customer's name or message could hold escape sequences that control the terminal.
        let printable = line.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}");
        writeln!(stdout, "{printable}")?;
    }
    Ok(())
}
