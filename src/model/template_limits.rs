//! Keeps any template, a rule's or a bridge's, from overflowing the stack.
//!
//! MiniJinja limits nested blocks and brackets, but it also recurses once for each `elif`, each link
//! of a chain such as `a.b|c ~ d`, and each level of a value. This is checked before it parses.

use minijinja::{Error, ErrorKind};

const MAX_ELIFS: usize = 256;
/// Words, literals and signs along the deepest path through one expression. The items of a list
/// or a map stand side by side, so there may be any number of those.
const MAX_CHAIN: usize = 256;
/// These can recurse, or wrap a value again and again for as long as the template's fuel lasts.
const NEEDS_LARGE_STACK: [&str; 6] = ["set", "with", "macro", "call", "recursive", "block"];
/// Enough for that depth. It is address space: only the part in use takes memory.
const LARGE_STACK_BYTES: usize = 256 << 20;

/// Refuses a template that is past a limit, and otherwise runs `work`, which compiles or renders it.
pub fn within_limits<T: Send>(
    source: &str,
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> Result<T, Error> {
    let tags = tags(source);
    check(&tags).map_err(|fault| Error::new(ErrorKind::SyntaxError, fault))?;
    if !tags.iter().flatten().any(|token| NEEDS_LARGE_STACK.contains(token)) {
        return work();
    }
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(LARGE_STACK_BYTES);
        let thread = thread.spawn_scoped(scope, work).map_err(|error| {
            Error::new(ErrorKind::InvalidOperation, format!("cannot start a thread: {error}"))
        })?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn check(tags: &[Vec<&str>]) -> Result<(), String> {
    if tags.iter().flatten().filter(|token| **token == "elif").count() > MAX_ELIFS {
        return Err(format!(
            "it is past the limit of {MAX_ELIFS} `elif`s; look the value up in a map instead"
        ));
    }
    if tags.iter().any(|tag| longest_chain(tag) > MAX_CHAIN) {
        return Err(format!(
            "an expression is past the limit of {MAX_CHAIN} chained words and signs; divide it"
        ));
    }
    if tags.iter().any(|tag| sets_an_attribute(tag)) && passes_a_namespace_around(tags) {
        return Err("a namespace can only be made by `set NAME = namespace(…)`, and used as \
                    `NAME.attribute`"
            .into());
    }
    Ok(())
}

/// One pair of brackets, or a whole tag.
#[derive(Default)]
struct Level {
    /// In the current item, outside any brackets.
    tokens: usize,
    /// The longest chain inside the current item's brackets.
    inner: usize,
    /// The longest chain of the items before it.
    earlier: usize,
}

impl Level {
    fn longest(&self) -> usize {
        self.earlier.max(self.tokens + self.inner)
    }
}

fn longest_chain(tag: &[&str]) -> usize {
    let (mut level, mut outer) = (Level::default(), Vec::new());
    for token in tag {
        match *token {
            "," => level = Level { earlier: level.longest(), ..Level::default() },
            "(" | "[" | "{" => {
                level.tokens += 1;
                outer.push(std::mem::take(&mut level));
            }
            ")" | "]" | "}" => {
                let inner = level.longest();
                level = outer.pop().unwrap_or_default();
                level.inner = level.inner.max(inner);
            }
            _ => level.tokens += 1,
        }
    }
    // Brackets that are never closed are entered all the same.
    level.longest() + outer.iter().map(Level::longest).sum::<usize>()
}

fn sets_an_attribute(tag: &[&str]) -> bool {
    let target = tag.split(|token| *token == "=").next().unwrap_or_default();
    target.contains(&"set") && target.contains(&".")
}

/// A namespace that is used as a value could be put inside itself, which no stack can print.
fn passes_a_namespace_around(tags: &[Vec<&str>]) -> bool {
    let mut names = foldhash::HashSet::from_iter(["namespace"]);
    let mut uses = Vec::new();
    for tag in tags {
        let tag = tag.strip_prefix(&["-"]).or(tag.strip_prefix(&["+"])).unwrap_or(tag);
        match tag {
            ["set", name, "=", "namespace", arguments @ ..] if is_one_bracket(arguments) => {
                names.insert(*name);
                uses.push(arguments);
            }
            _ => uses.push(tag),
        }
    }
    uses.iter().any(|tokens| {
        (0..tokens.len()).any(|at| {
            let is_attribute = at > 0 && tokens[at - 1] == ".";
            names.contains(tokens[at]) && !is_attribute && tokens.get(at + 1) != Some(&".")
        })
    })
}

/// Whether the tokens are `(…)` and nothing more, but for whitespace control.
fn is_one_bracket(tokens: &[&str]) -> bool {
    let mut depth = 0;
    let closed_at = tokens.iter().position(|token| {
        depth += bracket_change(token);
        depth == 0
    });
    tokens.first() == Some(&"(")
        && closed_at.is_some_and(|at| matches!(tokens[at + 1..], [] | ["-" | "+"]))
}

fn bracket_change(token: &str) -> isize {
    match token {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        _ => 0,
    }
}

/// The tokens of each `{{ }}` and `{% %}`. Text, comments and raw blocks are skipped.
fn tags(source: &str) -> Vec<Vec<&str>> {
    let (mut tags, mut rest) = (Vec::new(), source);
    while let Some((_, after)) = rest.split_once('{') {
        rest = match after.split_at_checked(1) {
            Some(("#", comment)) => comment.split_once("#}").map_or("", |(_, after)| after),
            Some(("{", inside)) => read_tag(inside, "}}", &mut tags),
            Some(("%", inside)) => match after_bare_tag(inside, "raw") {
                Some(raw) => after_raw_block(raw),
                None => read_tag(inside, "%}", &mut tags),
            },
            _ => after,
        };
    }
    tags
}

/// What follows the tag, if it holds only `word`.
fn after_bare_tag<'a>(inside: &'a str, word: &str) -> Option<&'a str> {
    let without_control = |text: &'a str| text.strip_prefix(['-', '+']).unwrap_or(text);
    let rest = without_control(inside).trim_ascii_start().strip_prefix(word)?;
    without_control(rest.trim_ascii_start()).strip_prefix("%}")
}

fn after_raw_block(raw: &str) -> &str {
    let mut tags = raw.match_indices("{%").map(|(at, _)| &raw[at + 2..]);
    tags.find_map(|inside| after_bare_tag(inside, "endraw")).unwrap_or_default()
}

/// Adds the tag to `tags`, and returns what follows it.
fn read_tag<'a>(mut rest: &'a str, end: &str, tags: &mut Vec<Vec<&'a str>>) -> &'a str {
    let (mut tokens, mut depth) = (Vec::new(), 0);
    loop {
        rest = rest.trim_ascii_start();
        if rest.is_empty() || (depth == 0 && rest.starts_with(end)) {
            tags.push(tokens);
            return rest.strip_prefix(end).unwrap_or_default();
        }
        let (token, after) = rest.split_at(token_length(rest));
        depth += bracket_change(token);
        tokens.push(token);
        rest = after;
    }
}

/// The length of the string, word or sign with which `text` begins.
fn token_length(text: &str) -> usize {
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || !c.is_ascii();
    let Some(quote) = text.chars().next().filter(|c| matches!(c, '"' | '\'')) else {
        return text.find(|c| !is_in_word(c)).unwrap_or(text.len()).max(1);
    };
    let mut chars = text.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        if c == quote {
            return at + 1;
        }
        if c == '\\' {
            chars.next();
        }
    }
    text.len()
}
