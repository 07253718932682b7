//! Few-shot intents: ridge regression over character n-grams, joined by sentence vectors when
//! there is a model. The same examples always give the same classifier.

mod evaluate;
mod head;
mod ngrams;
mod ridge;
mod sparse;

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::SentenceModel;
use head::Head;
use ngrams::{Vocabulary, fold};
use sparse::Sparse;

pub use evaluate::{Confusion, Report, evaluate};

/// A guess that scores less than this is no intent. It suits both kinds of guess.
pub const DEFAULT_THRESHOLD: f32 = 0.25;

/// Training takes time and memory in line with the product of these two.
const MAX_INTENTS: usize = 500;
const MAX_EXAMPLE_CHARS: usize = 200_000;

/// What people say in any group, one topic a line. Model-written.
const SMALL_TALK: &str = include_str!("small_talk.txt");
/// An example this similar to a piece of small talk claims its topic, as a greeting intent does.
const CLAIMING_SIMILARITY: f32 = 0.75;
/// The n-grams' part in the similarity of two texts; sentence vectors are the better evidence.
const NGRAM_SHARE: f32 = 1.0 / 3.0;

/// The likeliest intent of a text.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Guess<'a> {
    /// The intent's name.
    pub intent: &'a str,
    /// From 0, for small talk or nothing like the examples, to 1, for as good as an example.
    /// Not a probability.
    pub score: f32,
}

/// Tells which of the intents that it was trained on a text expresses.
pub struct Classifier {
    intents: Vec<String>,
    vocabulary: Vocabulary,
    ngram_head: Head,
    joint: Option<(JointFeatures, Head)>,
}

impl Classifier {
    /// Trains on `(name, examples)` pairs: at least one, each with an example and its own name.
    pub fn train<N, E, T>(
        intents: impl IntoIterator<Item = (N, E)>,
        model: Option<Arc<SentenceModel>>,
    ) -> Result<Self>
    where
        N: AsRef<str>,
        E: IntoIterator<Item = T>,
        T: AsRef<str>,
    {
        let (mut names, mut texts, mut labels) = (Vec::new(), Vec::new(), Vec::new());
        let mut seen = HashSet::new();
        for (label, (name, examples)) in intents.into_iter().enumerate() {
            let name = name.as_ref();
            ensure!(seen.insert(name.to_owned()), "intent {name:?} is defined twice");
            let examples = examples.into_iter().map(|text| fold(text.as_ref()));
            texts.extend(examples.filter(|text| !text.is_empty()));
            ensure!(texts.len() > labels.len(), "intent {name:?} has no examples");
            labels.resize(texts.len(), label);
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
        // Counting small talk too teaches that 我 and 吗 say little, which a few examples cannot.
        let vocabulary = Vocabulary::of(texts.iter().copied().chain(SMALL_TALK.split(['|', '\n'])));
        let mut rows: Vec<Sparse> = texts.iter().map(|text| vocabulary.features(text)).collect();
        for text in unclaimed_small_talk(&vocabulary, &rows) {
            texts.push(text);
            rows.push(vocabulary.features(text));
        }
        let ngram_head = Head::train(&rows, labels, vocabulary.len(), intents.len());

        let joint = match model {
            None => None,
            Some(model) => {
                let vectors = model.embed_examples(&texts).context("encoding the examples")?;
                let features =
                    JointFeatures { model, centre: mean(&vectors), first_column: vocabulary.len() };
                let rows: Vec<_> = rows
                    .iter()
                    .zip(&vectors)
                    .map(|(row, vector)| features.join(row, vector))
                    .collect();
                let head = Head::train(
                    &rows,
                    labels,
                    vocabulary.len() + features.centre.len(),
                    intents.len(),
                );
                Some((features, head))
            }
        };
        Ok(Self { intents, vocabulary, ngram_head, joint })
    }

    /// The best guess by all the means at hand. If the model fails, n-grams answer.
    pub fn classify(&self, text: &str) -> Guess<'_> {
        let Some((features, head)) = &self.joint else {
            return self.classify_by_ngrams(text);
        };
        let folded = fold(text);
        match features.model.embed(&[&folded]) {
            Ok(vectors) => {
                self.guess(head, &features.join(&self.vocabulary.features(&folded), &vectors[0]))
            }
            Err(error) => {
                tracing::warn!("the sentence model failed, so n-grams decide: {error:#}");
                self.classify_by_ngrams(text)
            }
        }
    }

    /// The best guess without the model. Takes microseconds and no lock.
    pub fn classify_by_ngrams(&self, text: &str) -> Guess<'_> {
        self.guess(&self.ngram_head, &self.vocabulary.features(&fold(text)))
    }

    fn guess(&self, head: &Head, features: &Sparse) -> Guess<'_> {
        let (intent, score) = head.best(features);
        Guess { intent: &self.intents[intent], score }
    }
}

impl fmt::Debug for Classifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Classifier")
            .field("intents", &self.intents)
            .field("has_model", &self.joint.is_some())
            .finish_non_exhaustive()
    }
}

fn unclaimed_small_talk(vocabulary: &Vocabulary, examples: &[Sparse]) -> Vec<&'static str> {
    let is_claimed = |text: &str| {
        let features = vocabulary.features(text);
        examples.iter().any(|example| example.dot(&features) >= CLAIMING_SIMILARITY)
    };
    SMALL_TALK
        .lines()
        .filter(|topic| !topic.split('|').any(is_claimed))
        .flat_map(|topic| topic.split('|'))
        .collect()
}

/// Appends a text's sentence vector to its n-grams.
struct JointFeatures {
    model: Arc<SentenceModel>,
    /// Raw BERT vectors all point much the same way; what tells them apart is the rest.
    centre: Vec<f32>,
    first_column: usize,
}

impl JointFeatures {
    fn join(&self, ngrams: &Sparse, vector: &[f32]) -> Sparse {
        let centred = vector.iter().zip(&self.centre).map(|(value, centre)| value - centre);
        let meaning = Sparse((self.first_column..).zip(centred).collect());
        let scale = (1.0 - NGRAM_SHARE).sqrt() / meaning.dot(&meaning).sqrt().max(f32::EPSILON);
        Sparse(ngrams.scaled(NGRAM_SHARE.sqrt()).chain(meaning.scaled(scale)).collect())
    }
}

fn mean(vectors: &[Vec<f32>]) -> Vec<f32> {
    let width = vectors.first().map_or(0, Vec::len);
    (0..width)
        .map(|column| {
            vectors.iter().map(|vector| vector[column]).sum::<f32>() / vectors.len() as f32
        })
        .collect()
}
