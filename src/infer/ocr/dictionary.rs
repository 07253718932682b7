//! Loads the dictionary: the character that each output class of a recognition model stands for.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

/// Returns the text of each class. It tries the list in the model's metadata, then each file.
/// A list of the wrong length is skipped, because it belongs to another model.
pub fn load(
    embedded: Option<&str>,
    dictionaries: &[PathBuf],
    class_count: usize,
) -> Result<Vec<String>> {
    if let Some(classes) = embedded.and_then(|list| to_classes(from_lines(list), class_count)) {
        return Ok(classes);
    }
    for path in dictionaries {
        if let Some(classes) = to_classes(read_dictionary(path)?, class_count) {
            return Ok(classes);
        }
    }
    bail!(
        "no character list fits its {class_count} classes; put its inference.yml or dict.txt beside it"
    )
}

/// Adds the two classes that a list leaves out: the CTC blank at the start and, in most models, a
/// space at the end. Gives `None` if the result does not have `class_count` classes.
fn to_classes(characters: Vec<String>, class_count: usize) -> Option<Vec<String>> {
    let mut classes = vec![String::new()];
    classes.extend(characters);
    if classes.len() + 1 == class_count {
        classes.push(" ".into());
    }
    (classes.len() == class_count).then_some(classes)
}

fn read_dictionary(path: &Path) -> Result<Vec<String>> {
    let text =
        std::fs::read_to_string(path).with_context(|| format!("reading {}", path.display()))?;
    let is_plain = path.extension().is_some_and(|extension| extension == "txt");
    Ok(if is_plain { from_lines(&text) } else { from_paddle_yaml(&text) })
}

fn from_lines(list: &str) -> Vec<String> {
    list.lines().map(str::to_owned).collect()
}

/// `inference.yml` is written by a program, with one item a line, so a YAML parser is not needed.
fn from_paddle_yaml(yaml: &str) -> Vec<String> {
    yaml.lines()
        .skip_while(|line| line.trim() != "character_dict:")
        .skip(1)
        .map_while(|line| line.trim_start_matches(' ').strip_prefix("- "))
        .map(unquote)
        .collect()
}

fn unquote(scalar: &str) -> String {
    let inside = |quote| scalar.strip_prefix(quote)?.strip_suffix(quote);
    match (inside('\''), inside('"')) {
        (Some(text), _) => text.replace("''", "'"),
        (_, Some(text)) => unescape(text).map_or_else(|| text.to_owned(), String::from),
        _ => scalar.to_owned(),
    }
}

fn unescape(text: &str) -> Option<char> {
    match text.strip_prefix('\\')?.split_at_checked(1)? {
        ("x" | "u" | "U", digits) => char::from_u32(u32::from_str_radix(digits, 16).ok()?),
        ("_" | "t" | "n" | "N" | "L" | "P", "") => Some(' '),
        (literal, _) => literal.chars().next(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_style_of_yaml_scalar() {
        let yaml = "Post:\n  character_dict:\n  - \u{3000}\n  - ''''\n  - '\"'\n  - \\\n  - \"\\U0001F550\"\n  - 单\nNext:\n  - x\n";
        assert_eq!(from_paddle_yaml(yaml), ["\u{3000}", "'", "\"", "\\", "🕐", "单"]);
    }

    #[test]
    fn a_list_must_fit_the_model() {
        assert_eq!(load(Some("订\n单\n"), &[], 4).unwrap(), ["", "订", "单", " "]);
        assert_eq!(load(Some("订\n单"), &[], 3).unwrap(), ["", "订", "单"]);
        assert!(load(Some("订\n单"), &[], 5).is_err());
    }
}
