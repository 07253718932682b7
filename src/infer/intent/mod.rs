//! Classifies a text's intent from a few examples of each. It uses ridge regression over character
//! n-grams, and over sentence vectors too if there is a model. Training is deterministic.

mod evaluate;
mod ngrams;
mod ridge;
mod scorer;
mod small_talk;
mod sparse;
mod with_model;

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::SentenceModel;
use ngrams::{Vocabulary, normalise};
use scorer::{Scorer, TrainingSet};
use sparse::SparseVector;
use with_model::ModelScorer;

pub use evaluate::{Confusion, Report, evaluate};

/// A text whose best guess scores less than this has no intent, with or without a model.
pub const DEFAULT_THRESHOLD: f32 = 0.25;

// Training's time and memory grow with the product of these two.
const MAX_INTENTS: usize = 500;
const MAX_EXAMPLE_CHARS: usize = 200_000;

/// The likeliest intent of a text.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Guess<'a> {
    /// The intent's name.
    pub intent: &'a str,
    /// 0 for small talk or a text unlike any example, and 1 for a text that fits as well as the
    /// examples do. It is not a probability.
    pub score: f32,
}

/// Finds which of the trained intents a text expresses.
pub struct Classifier {
    intents: Vec<String>,
    vocabulary: Vocabulary,
    /// Always trained, so that there is an answer when the model is busy or fails.
    ngram_scorer: Scorer,
    model_scorer: Option<ModelScorer>,
}

impl Classifier {
    /// Trains on `(name, examples)` pairs. Each intent needs a unique name and an example.
    pub fn train<N, E, T>(
        intents: impl IntoIterator<Item = (N, E)>,
        model: Option<Arc<SentenceModel>>,
    ) -> Result<Self>
    where
        N: AsRef<str>,
        E: IntoIterator<Item = T>,
        T: AsRef<str>,
    {
        let mut names = Vec::new();
        let mut texts = Vec::new();
        let mut labels = Vec::new();
        let mut seen = HashSet::new();
        for (label, (name, examples)) in intents.into_iter().enumerate() {
            let name = name.as_ref();
            ensure!(seen.insert(name.to_owned()), "intent {name:?} is defined twice");
            for example in examples {
                let text = normalise(example.as_ref());
                if !text.is_empty() {
                    texts.push(text);
                    labels.push(label);
                }
            }
            ensure!(labels.last() == Some(&label), "intent {name:?} has no examples");
            names.push(name.to_owned());
        }
        ensure!(!names.is_empty(), "there are no intents to train on");
        ensure!(names.len() <= MAX_INTENTS, "give at most {MAX_INTENTS} intents");
        ensure!(
            texts.iter().map(|text| text.chars().count()).sum::<usize>() <= MAX_EXAMPLE_CHARS,
            "give at most {MAX_EXAMPLE_CHARS} characters of examples in all"
        );
        Self::fit(names, texts, &labels, model)
    }

    fn fit(
        intents: Vec<String>,
        examples: Vec<String>,
        labels: &[usize],
        model: Option<Arc<SentenceModel>>,
    ) -> Result<Self> {
        let mut texts: Vec<&str> = examples.iter().map(String::as_str).collect();
        // A few examples cannot show that words such as 我 and 吗 are common, but small talk can.
        let vocabulary = Vocabulary::of(texts.iter().copied().chain(small_talk::all_phrases()));
        let mut features: Vec<SparseVector> =
            texts.iter().map(|text| vocabulary.features(text)).collect();
        for phrase in small_talk::phrases_unlike(&features, &vocabulary) {
            texts.push(phrase);
            features.push(vocabulary.features(phrase));
        }
        let training_set = TrainingSet {
            features: &features,
            labels,
            column_count: vocabulary.len(),
            intent_count: intents.len(),
        };
        let ngram_scorer = Scorer::train(&training_set);
        let model_scorer = match model {
            Some(model) => Some(ModelScorer::train(model, &texts, &training_set)?),
            None => None,
        };
        Ok(Self { intents, vocabulary, ngram_scorer, model_scorer })
    }

    /// The best guess, using the model if there is one. If the model fails, n-grams alone decide.
    pub fn classify(&self, text: &str) -> Guess<'_> {
        let Some(model_scorer) = &self.model_scorer else {
            return self.classify_by_ngrams(text);
        };
        let normalised = normalise(text);
        match model_scorer.best(&normalised, &self.vocabulary.features(&normalised)) {
            Ok((intent, score)) => Guess { intent: &self.intents[intent], score },
            Err(error) => {
                tracing::warn!("the sentence model failed, so n-grams decide: {error:#}");
                self.classify_by_ngrams(text)
            }
        }
    }

    /// The best guess without the model. It takes microseconds and never blocks.
    pub fn classify_by_ngrams(&self, text: &str) -> Guess<'_> {
        let features = self.vocabulary.features(&normalise(text));
        let (intent, score) = self.ngram_scorer.best(&features);
        Guess { intent: &self.intents[intent], score }
    }
}

impl fmt::Debug for Classifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Classifier")
            .field("intents", &self.intents)
            .field("has_model", &self.model_scorer.is_some())
            .finish_non_exhaustive()
    }
}
