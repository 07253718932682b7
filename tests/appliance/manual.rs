//! The manual: its examples load, its two languages agree, and its links lead somewhere.

use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use regex::Regex;
use strum::IntoEnumIterator;
use wecom_edge::bot::{LoadedModels, Rulebook};
use wecom_edge::config::Config;
use wecom_edge::config::ruleset::RuleSet;
use wecom_edge::problems::Code;
use wecom_edge::sandbox::archive::private_key_pem;

use crate::site::Site;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const OPERATOR_PAGES: &str =
    "setup configuration rules channels customers permissions operations troubleshooting glossary";

fn read(page: &Path) -> String {
    std::fs::read_to_string(page).unwrap_or_else(|error| panic!("{}: {error}", page.display()))
}

fn pages_in(folder: &str) -> Vec<PathBuf> {
    let entries = Path::new(ROOT).join(folder).read_dir().unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == "md")).collect()
}

fn all_pages() -> Vec<PathBuf> {
    ["", "docs", "docs/zh-CN"].into_iter().flat_map(pages_in).collect()
}

/// The text inside each element that `is_wanted` picks.
fn texts_of(page: &Path, is_wanted: impl Fn(&Tag) -> bool) -> Vec<String> {
    let (mut texts, mut awaited_end) = (Vec::<String>::new(), None);
    for event in Parser::new(&read(page)) {
        match event {
            Event::Start(tag) if is_wanted(&tag) => {
                awaited_end = Some(tag.to_end());
                texts.push(String::new());
            }
            Event::End(end) if awaited_end == Some(end) => awaited_end = None,
            Event::Text(text) | Event::Code(text) if awaited_end.is_some() => {
                texts.last_mut().unwrap().push_str(&text);
            }
            _ => {}
        }
    }
    texts
}

fn examples(page: &Path) -> Vec<String> {
    texts_of(
        page,
        |tag| matches!(tag, Tag::CodeBlock(CodeBlockKind::Fenced(it)) if &**it == "toml"),
    )
}

/// Loads the example over the sandbox's config, with a file for each one that it names.
fn load(site: &mut Site, example: &str) -> Result<Config, String> {
    let tls = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let files = Regex::new(r#"\b(file|cert|key) = "([\w.-]+)""#).unwrap();
    for (_, [setting, name]) in files.captures_iter(example).map(|found| found.extract()) {
        let content = match setting {
            "cert" => tls.cert.pem(),
            "key" => tls.signing_key.serialize_pem(),
            _ if name.ends_with(".pem") => private_key_pem(1),
            _ => format!("a-long-enough-secret-in-{name}"),
        };
        std::fs::write(site.folder.path().join(name), content).unwrap();
    }
    site.configure(example);
    let config = Config::load(&site.config_file()).map_err(|error| error.to_string())?;
    let compiled = Rulebook::compile(config.clone().into(), LoadedModels::default());
    compiled.map(|_| config).map_err(|error| error.to_string())
}

#[test]
fn every_example_loads_and_its_rule_set_survives_a_round_trip() {
    let (mut site, mut rules_seen) = (Site::empty(""), 0);
    for page in all_pages() {
        for example in examples(&page) {
            let config = load(&mut site, &example)
                .unwrap_or_else(|error| panic!("{}: {error}\n{example}", page.display()));
            rules_seen += config.ruleset.rules.len();
            let json = serde_json::to_value(&config.ruleset).unwrap();
            let read_back: RuleSet = serde_json::from_value(json.clone()).unwrap();
            let again = config.with_ruleset(read_back).unwrap();
            assert_eq!(serde_json::to_value(&again.ruleset).unwrap(), json, "{example}");
        }
    }
    assert!(rules_seen >= 10, "only {rules_seen} rules were found");
}

#[test]
fn each_chinese_page_has_the_examples_of_its_english_page() {
    let root = Path::new(ROOT);
    let chinese_pages = pages_in("docs/zh-CN");
    for name in OPERATOR_PAGES.split(' ') {
        assert!(chinese_pages.contains(&root.join(format!("docs/zh-CN/{name}.md"))), "{name}");
    }
    let with_english = |page: PathBuf| (root.join("docs").join(page.file_name().unwrap()), page);
    let readmes = (root.join("README.md"), root.join("README.zh-CN.md"));
    for (english, chinese) in chinese_pages.into_iter().map(with_english).chain([readmes]) {
        let parsed = |page| -> Vec<toml::Table> {
            examples(page).iter().map(|example| example.parse().unwrap()).collect()
        };
        assert_eq!(parsed(&english), parsed(&chinese), "{}", chinese.display());
    }
}

#[test]
fn every_problem_code_is_described_in_both_languages() {
    for page in ["docs/problems.md", "docs/zh-CN/problems.md"] {
        let text = read(&Path::new(ROOT).join(page));
        for code in Code::iter().map(<&str>::from) {
            assert!(text.contains(&format!("`{code}`")), "{page} lacks {code}");
        }
    }
}

/// As GitHub makes an anchor from a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

#[test]
fn every_link_within_the_project_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in all_pages() {
        for event in Parser::new_ext(&read(&page), Options::ENABLE_TABLES) {
            let Event::Start(Tag::Link { dest_url, .. }) = event else { continue };
            if dest_url.contains("://") {
                continue;
            }
            let (file, wanted) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                let headings = texts_of(&target, |tag| matches!(tag, Tag::Heading { .. }));
                headings.iter().any(|heading| anchor(heading) == wanted)
            };
            if !target.exists() || !(wanted.is_empty() || has_heading()) {
                broken.push(format!("{}: {dest_url}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
