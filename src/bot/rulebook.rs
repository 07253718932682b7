//! The config's rules, compiled: one pass over a message finds the first rule that wants it,
//! whether there are five rules or a thousand.

use std::collections::HashMap;
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use parking_lot::RwLock;
use regex::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};

use super::perception::Perception;
use super::template;
use super::text::NewText;
use crate::channel::behavior;
use crate::config::ruleset::{Intent, Rule};
use crate::config::{Config, ConfigError};
use crate::infer::{Classifier, DEFAULT_THRESHOLD, Ocr, SentenceModel};
use crate::model::message::{Kind, Message};
use crate::model::time::Millis;

/// Room for a thousand patterns with Unicode classes.
const PATTERN_SET_BYTES: usize = 256 << 20;
const PATTERN_CACHE_BYTES: usize = 16 << 20;

const ASKS_FOR_PERSON: &str = "转人工";

/// Swapped whole by a reload.
pub type CurrentRulebook = Arc<RwLock<Arc<Rulebook>>>;

#[derive(Clone, Default)]
pub struct LoadedModels {
    pub sentence: Option<Arc<SentenceModel>>,
    pub ocr: Option<Arc<Ocr>>,
}

impl LoadedModels {
    pub fn load(config: &Config) -> Result<Self, ConfigError> {
        let explain = |name: &'static str| {
            move |error| {
                config.error(
                    format!("models.{name}"),
                    format!("{error:#}; `wecom-edge model fetch {name}` gets one"),
                )
            }
        };
        let sentence = config
            .models
            .sentence
            .as_deref()
            .map(SentenceModel::load)
            .transpose()
            .map_err(explain("sentence"))?;
        let ocr =
            config.models.ocr.as_deref().map(Ocr::load).transpose().map_err(explain("ocr"))?;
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

pub struct Rulebook {
    pub config: Arc<Config>,
    pub models: LoadedModels,
    pub classifier: Option<Classifier>,
    keywords: AhoCorasick,
    /// For each keyword: what it is for, and its spelling.
    keyword_owners: Vec<(KeywordOwner, String)>,
    patterns: RegexSet,
    pattern_rules: Vec<usize>,
    intent_rules: Vec<usize>,
    slot_patterns: HashMap<String, Regex>,
}

/// What the rulebook makes of one message.
#[derive(Debug, Clone, Default)]
pub struct Reading {
    pub text: NewText,
    pub hit: Option<Hit>,
    pub asks_for_person: bool,
    pub ocr_text: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Hit {
    pub rule: usize,
    pub by_intent: bool,
    pub why: String,
}

fn compile(pattern: &str) -> Result<Regex, String> {
    RegexBuilder::new(pattern).case_insensitive(true).build().map_err(|error| {
        format!(
            "{}; look-around and back-references are not supported",
            error.to_string().lines().last().unwrap_or_default()
        )
    })
}

impl Rulebook {
    pub fn compile(config: Arc<Config>, models: LoadedModels) -> Result<Self, ConfigError> {
        template::check_all(&config)?;
        crate::channel::bridge::check_templates(&config)?;
        let (mut folded, mut keyword_owners, mut pattern_rules) =
            (Vec::new(), Vec::new(), Vec::new());
        let mut lists: Vec<(KeywordOwner, Vec<String>)> = Vec::new();
        for (at, rule) in config.ruleset.rules.iter().enumerate() {
            lists.push((KeywordOwner::Rule(at), rule.keywords.clone()));
        }
        if let Some(handover) = &config.handover {
            lists.push((KeywordOwner::Handover, handover.keywords.clone()));
        }
        lists.push((KeywordOwner::ServiceDesk, vec![ASKS_FOR_PERSON.into()]));
        for (owner, keywords) in lists {
            for keyword in keywords {
                let text = NewText::verbatim(&keyword);
                if text.folded().is_empty() {
                    let key = match owner {
                        KeywordOwner::Rule(at) => format!("rule[{at}].keywords"),
                        _ => "handover.keywords".into(),
                    };
                    let problem = "an empty keyword would match every message; remove it";
                    return Err(config.error(key, problem));
                }
                folded.push(text.folded().to_owned());
                keyword_owners.push((owner, keyword));
            }
        }
        for (at, pattern) in config
            .ruleset
            .rules
            .iter()
            .enumerate()
            .filter_map(|(at, rule)| Some((at, rule.pattern.as_ref()?)))
        {
            compile(pattern)
                .map_err(|problem| config.error(format!("rule[{at}].pattern"), problem))?;
            pattern_rules.push(at);
        }
        let mut slot_patterns = HashMap::new();
        for (name, dialogue) in &config.ruleset.dialogues {
            for (at, pattern) in dialogue
                .ask
                .iter()
                .enumerate()
                .filter_map(|(at, ask)| Some((at, ask.pattern.as_ref()?)))
            {
                let compiled = compile(pattern).map_err(|problem| {
                    config.error(format!("dialogue.{name}.ask[{at}].pattern"), problem)
                })?;
                slot_patterns.insert(pattern.clone(), compiled);
            }
        }
        let patterns = RegexSetBuilder::new(
            config.ruleset.rules.iter().filter_map(|rule| rule.pattern.as_ref()),
        )
        .case_insensitive(true)
        .size_limit(PATTERN_SET_BYTES)
        .dfa_size_limit(PATTERN_CACHE_BYTES)
        .build();
        // Examples take the form in which messages are classified.
        let in_message_form = |intent: &Intent| -> Vec<String> {
            intent.examples.iter().map(|example| NewText::verbatim(example).spaced).collect()
        };
        let examples: Vec<Vec<String>> =
            config.ruleset.intents.iter().map(in_message_form).collect();
        let examples = config.ruleset.intents.iter().map(|intent| &intent.name).zip(&examples);
        let classifier = (!config.ruleset.intents.is_empty())
            .then(|| Classifier::train(examples, models.sentence.clone()));
        Ok(Self {
            keywords: AhoCorasick::new(folded)
                .map_err(|error| config.error("rule", format!("{error}; use fewer keywords")))?,
            patterns: patterns
                .map_err(|error| config.error("rule", format!("{error}; use fewer patterns")))?,
            classifier: classifier
                .transpose()
                .map_err(|error| config.error("intent", format!("{error:#}")))?,
            intent_rules: (0..config.ruleset.rules.len())
                .filter(|&at| config.ruleset.rules[at].intent.is_some())
                .collect(),
            keyword_owners,
            pattern_rules,
            slot_patterns,
            models,
            config,
        })
    }

    pub fn threshold(&self) -> f32 {
        self.config.models.intent_threshold.unwrap_or(DEFAULT_THRESHOLD)
    }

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

    /// Keywords, patterns and events. They win over intents, and cost next to nothing.
    pub fn read(&self, message: &Message, ocr_text: Option<&str>, wall: Millis) -> Reading {
        let rules = &self.config.ruleset.rules;
        // In a group, a card is something shared with the others rather than said to us.
        let has_words = matches!(message.kind, Kind::Text | Kind::Image)
            || (message.kind == Kind::Card && message.chat.is_none());
        if !has_words {
            let fires = |rule: &Rule| {
                rule.on.map(Kind::from) == Some(message.kind) && self.applies(rule, message, wall)
            };
            let why = format!("event {}", <&str>::from(message.kind));
            return Reading {
                hit: rules.iter().position(fires).map(|rule| Hit { rule, by_intent: false, why }),
                ..Reading::default()
            };
        }
        let text = self.text_of(message, ocr_text);
        let (mut best, mut asks_for_person): (Option<(usize, &str, &str)>, _) = (None, false);
        let mut consider = |at: usize, how, what| {
            if best.is_none_or(|(first, ..)| at < first) && self.applies(&rules[at], message, wall)
            {
                best = Some((at, how, what));
            }
        };
        for found in self.keywords.find_overlapping_iter(text.folded()) {
            match &self.keyword_owners[found.pattern()] {
                (KeywordOwner::Rule(at), keyword) => consider(*at, "keyword", keyword),
                // A screenshot or a forwarded chat may hold the words without asking for anything.
                _ if message.kind != Kind::Text => {}
                (KeywordOwner::Handover, _) => asks_for_person = true,
                (KeywordOwner::ServiceDesk, _) => {
                    let desk = behavior(&self.config, &message.channel).service_desk();
                    asks_for_person |= desk.is_some();
                }
            }
        }
        for form in text.forms().filter(|form| {
            !self.patterns.is_empty() && !form.is_empty() && self.patterns.is_match(form)
        }) {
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

    /// The whole reading. Where the models have not guessed an intent, n-grams do.
    pub fn understand(&self, message: &Message, perceived: &Perception, wall: Millis) -> Reading {
        let mut reading = self.read(message, perceived.ocr_text.as_deref(), wall);
        if let Some(classifier) =
            self.classifier.as_ref().filter(|_| self.needs_intent(message, &reading, wall))
        {
            let (intent, score) = match &perceived.intent {
                Some((intent, score)) => (intent.as_str(), *score),
                None => {
                    let guess = classifier.classify_by_ngrams(&reading.text.spaced);
                    (guess.intent, guess.score)
                }
            };
            let wants = |at: &&usize| {
                let rule = &self.config.ruleset.rules[**at];
                score >= self.threshold()
                    && rule.intent.as_deref() == Some(intent)
                    && self.applies(rule, message, wall)
            };
            let hit =
                |&rule| Hit { rule, by_intent: true, why: format!("intent {intent} {score:.2}") };
            reading.hit = self.intent_rules.iter().find(wants).map(hit);
        }
        reading
    }

    /// The normalised match, with its case kept.
    pub fn find_slot(&self, pattern: &str, text: &NewText) -> Option<String> {
        let pattern = self.slot_patterns.get(pattern)?;
        let found =
            text.forms().find_map(|form| pattern.find(form).filter(|found| !found.is_empty()))?;
        Some(NewText::slot_value(found.as_str()))
    }
}
