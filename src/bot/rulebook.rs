//! Compiles the rule set, and matches messages against it. One pass over a message finds the first
//! rule that matches, however many rules there are.

use std::collections::HashMap;
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use parking_lot::RwLock;
use regex::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};

use super::template;
use super::text::NewText;
use crate::channel::behavior;
use crate::config::ruleset::Rule;
use crate::config::{Config, ConfigError};
use crate::infer::{Classifier, DEFAULT_THRESHOLD, Ocr, SentenceModel};
use crate::model::message::{Kind, Message};
use crate::model::time::Millis;

/// Room for a thousand patterns with Unicode classes.
const PATTERN_SET_BYTES: usize = 256 << 20;
const PATTERN_CACHE_BYTES: usize = 16 << 20;

const ASKS_FOR_PERSON: &str = "转人工";

/// A reload replaces the rulebook inside.
pub type CurrentRulebook = Arc<RwLock<Arc<Rulebook>>>;

#[derive(Clone, Default)]
pub struct LoadedModels {
    pub sentence: Option<Arc<SentenceModel>>,
    pub ocr: Option<Arc<Ocr>>,
}

impl LoadedModels {
    pub fn load(config: &Config) -> Result<Self, ConfigError> {
        let explain = |name: &str, error: anyhow::Error| {
            let problem = format!("{error:#}; `wecom-edge model fetch {name}` gets one");
            config.error(format!("models.{name}"), problem)
        };
        let sentence = config.models.sentence.as_deref().map(SentenceModel::load).transpose();
        let sentence = sentence.map_err(|error| explain("sentence", error))?;
        let ocr = config.models.ocr.as_deref().map(Ocr::load).transpose();
        let ocr = ocr.map_err(|error| explain("ocr", error))?;
        Ok(Self { sentence: sentence.map(Arc::new), ocr: ocr.map(Arc::new) })
    }
}

#[derive(Clone, Copy)]
enum KeywordOwner {
    Rule(usize),
    Handover,
    /// It asks for a person on a service desk, whatever `[handover]` says.
    ServiceDesk,
}

struct Keyword {
    owner: KeywordOwner,
    /// As the config spells it.
    spelling: String,
}

pub struct Rulebook {
    pub config: Arc<Config>,
    pub models: LoadedModels,
    pub classifier: Option<Classifier>,
    keywords: AhoCorasick,
    /// In the order of `keywords`.
    keyword_uses: Vec<Keyword>,
    patterns: RegexSet,
    /// For each of `patterns`, the position of its rule.
    pattern_rules: Vec<usize>,
    /// The positions of the rules that have an intent.
    intent_rules: Vec<usize>,
    /// The patterns of the dialogues' slots, by their source.
    slot_patterns: HashMap<String, Regex>,
}

/// What the models found in a message.
#[derive(Debug, Clone, Default)]
pub struct Perception {
    pub ocr_text: Option<String>,
    /// The likeliest intent, and its score.
    pub intent: Option<(String, f32)>,
}

/// The result of matching one message.
#[derive(Debug, Clone, Default)]
pub struct Reading {
    pub text: NewText,
    pub hit: Option<Hit>,
    pub asks_for_person: bool,
    pub ocr_text: Option<String>,
}

/// The rule that matched.
#[derive(Debug, Clone)]
pub struct Hit {
    /// Its position in the rule set.
    pub rule: usize,
    pub by_intent: bool,
    /// For the trail, such as `keyword 金卡口令`.
    pub why: String,
}

fn compile_pattern(pattern: &str) -> Result<Regex, String> {
    RegexBuilder::new(pattern).case_insensitive(true).build().map_err(|error| {
        format!(
            "{}; look-around and back-references are not supported",
            error.to_string().lines().last().unwrap_or_default()
        )
    })
}

fn compile_keywords(config: &Config) -> Result<(AhoCorasick, Vec<Keyword>), ConfigError> {
    let (mut folded, mut keywords) = (Vec::new(), Vec::new());
    let mut add = |owner: KeywordOwner, spellings: &[String], key: &str| {
        for spelling in spellings {
            let text = NewText::verbatim(spelling);
            if text.folded().is_empty() {
                let problem = "an empty keyword would match every message; remove it";
                return Err(config.error(key, problem));
            }
            folded.push(text.folded().to_owned());
            keywords.push(Keyword { owner, spelling: spelling.clone() });
        }
        Ok(())
    };
    for (at, rule) in config.ruleset.rules.iter().enumerate() {
        add(KeywordOwner::Rule(at), &rule.keywords, &format!("rule[{at}].keywords"))?;
    }
    if let Some(handover) = &config.handover {
        add(KeywordOwner::Handover, &handover.keywords, "handover.keywords")?;
    }
    add(KeywordOwner::ServiceDesk, &[ASKS_FOR_PERSON.into()], "kf")?;
    let matcher = AhoCorasick::new(folded)
        .map_err(|error| config.error("rule", format!("{error}; use fewer keywords")))?;
    Ok((matcher, keywords))
}

/// Also returns the position of each pattern's rule.
fn compile_rule_patterns(config: &Config) -> Result<(RegexSet, Vec<usize>), ConfigError> {
    let (mut patterns, mut positions) = (Vec::new(), Vec::new());
    for (at, rule) in config.ruleset.rules.iter().enumerate() {
        let Some(pattern) = &rule.pattern else { continue };
        // An error from the whole set would not say which rule it is about.
        compile_pattern(pattern)
            .map_err(|problem| config.error(format!("rule[{at}].pattern"), problem))?;
        patterns.push(pattern);
        positions.push(at);
    }
    let set = RegexSetBuilder::new(patterns)
        .case_insensitive(true)
        .size_limit(PATTERN_SET_BYTES)
        .dfa_size_limit(PATTERN_CACHE_BYTES)
        .build()
        .map_err(|error| config.error("rule", format!("{error}; use fewer patterns")))?;
    Ok((set, positions))
}

fn compile_slot_patterns(config: &Config) -> Result<HashMap<String, Regex>, ConfigError> {
    let mut by_source = HashMap::new();
    for (name, dialogue) in &config.ruleset.dialogues {
        for (at, question) in dialogue.ask.iter().enumerate() {
            let Some(pattern) = &question.pattern else { continue };
            let key = format!("dialogue.{name}.ask[{at}].pattern");
            let compiled =
                compile_pattern(pattern).map_err(|problem| config.error(key, problem))?;
            by_source.insert(pattern.clone(), compiled);
        }
    }
    Ok(by_source)
}

/// `None` if there are no intents.
fn train(config: &Config, models: &LoadedModels) -> Result<Option<Classifier>, ConfigError> {
    let intents = &config.ruleset.intents;
    if intents.is_empty() {
        return Ok(None);
    }
    // Examples are normalised in the same way as the messages that will be classified.
    let normalize = |example: &String| NewText::verbatim(example).spaced;
    let examples: Vec<Vec<String>> =
        intents.iter().map(|intent| intent.examples.iter().map(normalize).collect()).collect();
    let names = intents.iter().map(|intent| &intent.name);
    match Classifier::train(names.zip(&examples), models.sentence.clone()) {
        Ok(classifier) => Ok(Some(classifier)),
        Err(error) => Err(config.error("intent", format!("{error:#}"))),
    }
}

impl Rulebook {
    pub fn compile(config: Arc<Config>, models: LoadedModels) -> Result<Self, ConfigError> {
        template::check_all(&config)?;
        crate::channel::bridge::check_templates(&config)?;
        let (keywords, keyword_uses) = compile_keywords(&config)?;
        let (patterns, pattern_rules) = compile_rule_patterns(&config)?;
        let rules = &config.ruleset.rules;
        Ok(Self {
            keywords,
            keyword_uses,
            patterns,
            pattern_rules,
            slot_patterns: compile_slot_patterns(&config)?,
            intent_rules: (0..rules.len()).filter(|&at| rules[at].intent.is_some()).collect(),
            classifier: train(&config, &models)?,
            models,
            config,
        })
    }

    /// The lowest score at which an intent counts.
    pub fn threshold(&self) -> f32 {
        self.config.models.intent_threshold.unwrap_or(DEFAULT_THRESHOLD)
    }

    /// Whether the rule listens on this channel, in this chat, at this time.
    fn applies(&self, rule: &Rule, message: &Message, wall: Millis) -> bool {
        rule.hears_channel(&message.channel)
            && rule.hears_chat(message.chat.as_ref())
            && rule.is_open(wall, &self.config.timezone)
    }

    fn text_of(&self, message: &Message, ocr_text: Option<&str>) -> NewText {
        let bot_name = self.config.smartbot.as_ref().and_then(|bot| bot.name.as_deref());
        let bot_name = bot_name.map(str::trim).filter(|name| !name.is_empty());
        let mut text = NewText::of(&message.text, bot_name);
        let quote = message.extras().quote.clone().or(text.quote.take());
        if let Some(seen) = ocr_text {
            text = NewText::verbatim(&format!("{}\n{seen}", text.raw));
        }
        text.quote = quote;
        text
    }

    /// Matches keywords, patterns and events. They come before intents, and need no model.
    pub fn read(&self, message: &Message, ocr_text: Option<&str>, wall: Millis) -> Reading {
        // In a group, a card is something shared with the others rather than said to us.
        let has_words = matches!(message.kind, Kind::Text | Kind::Image)
            || (message.kind == Kind::Card && message.chat.is_none());
        if !has_words {
            return Reading { hit: self.match_event(message, wall), ..Reading::default() };
        }
        let text = self.text_of(message, ocr_text);
        let mut asks_for_person = false;
        // The earliest matching rule so far: its position, the kind of match, and what matched.
        let mut best: Option<(usize, &str, &str)> = None;
        let mut consider = |at: usize, how, what| {
            let is_earlier = best.is_none_or(|(first, ..)| at < first);
            if is_earlier && self.applies(&self.config.ruleset.rules[at], message, wall) {
                best = Some((at, how, what));
            }
        };
        for found in self.keywords.find_overlapping_iter(text.folded()) {
            let keyword = &self.keyword_uses[found.pattern()];
            match keyword.owner {
                KeywordOwner::Rule(at) => consider(at, "keyword", &keyword.spelling),
                // A screenshot or a forwarded chat may hold the words without asking for anything.
                _ if message.kind != Kind::Text => {}
                KeywordOwner::Handover => asks_for_person = true,
                KeywordOwner::ServiceDesk => {
                    let desk = behavior(&self.config, &message.channel).service_desk();
                    asks_for_person |= desk.is_some();
                }
            }
        }
        for form in text.forms() {
            // Most messages match nothing, which `is_match` finds out faster than `matches`.
            if self.patterns.is_empty() || form.is_empty() || !self.patterns.is_match(form) {
                continue;
            }
            for at in self.patterns.matches(form) {
                consider(self.pattern_rules[at], "pattern", &self.patterns.patterns()[at]);
            }
        }
        let hit = best.map(|(rule, how, what)| Hit {
            rule,
            by_intent: false,
            why: format!("{how} {what}"),
        });
        Reading { text, hit, asks_for_person, ocr_text: ocr_text.map(str::to_owned) }
    }

    fn match_event(&self, message: &Message, wall: Millis) -> Option<Hit> {
        let rule = self.config.ruleset.rules.iter().position(|rule| {
            rule.on.map(Kind::from) == Some(message.kind) && self.applies(rule, message, wall)
        })?;
        Some(Hit { rule, by_intent: false, why: format!("event {}", <&str>::from(message.kind)) })
    }

    /// Whether an intent could still give the message a rule.
    pub fn needs_intent(&self, message: &Message, reading: &Reading, wall: Millis) -> bool {
        reading.hit.is_none()
            && !reading.asks_for_person
            && !reading.text.spaced.is_empty()
            && self
                .intent_rules
                .iter()
                .any(|&at| self.applies(&self.config.ruleset.rules[at], message, wall))
    }

    /// As [`Self::read`], followed by intents if nothing else matched.
    pub fn understand(&self, message: &Message, perceived: &Perception, wall: Millis) -> Reading {
        let mut reading = self.read(message, perceived.ocr_text.as_deref(), wall);
        let Some(classifier) = &self.classifier else { return reading };
        if !self.needs_intent(message, &reading, wall) {
            return reading;
        }
        reading.hit = match &perceived.intent {
            Some((intent, score)) => self.match_intent(message, intent, *score, wall),
            // There is no sentence model, or it was too busy.
            None => {
                let guess = classifier.classify_by_ngrams(&reading.text.spaced);
                self.match_intent(message, guess.intent, guess.score, wall)
            }
        };
        reading
    }

    fn match_intent(
        &self,
        message: &Message,
        intent: &str,
        score: f32,
        wall: Millis,
    ) -> Option<Hit> {
        let rule = self.intent_rules.iter().copied().find(|&at| {
            let rule = &self.config.ruleset.rules[at];
            rule.intent.as_deref() == Some(intent) && self.applies(rule, message, wall)
        })?;
        let why = format!("intent {intent} {score:.2}");
        (score >= self.threshold()).then_some(Hit { rule, by_intent: true, why })
    }

    /// The part of the text that matches a slot's pattern, as that slot's value.
    pub fn find_slot(&self, pattern: &str, text: &NewText) -> Option<String> {
        let pattern = self.slot_patterns.get(pattern)?;
        let found =
            text.forms().find_map(|form| pattern.find(form).filter(|found| !found.is_empty()))?;
        Some(NewText::slot_value(found.as_str()))
    }
}
