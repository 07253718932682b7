//! Scores a classifier on labelled sentences.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::Classifier;

/// How a classifier did. Shares run from 0 to 1, and are 0 where there is nothing to count.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    /// The number of sentences.
    pub total: usize,
    /// The share whose best guess is right, whatever the threshold.
    pub accuracy: f64,
    /// The share that scores under the threshold.
    pub rejected: f64,
    /// Of the sentences not rejected, the share guessed right.
    pub accepted_accuracy: f64,
    /// Wrong best guesses, the most frequent first.
    pub confusions: Vec<Confusion>,
}

/// Sentences of one intent that were classified as another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Confusion {
    /// The label.
    pub expected: String,
    /// The best guess.
    pub guessed: String,
    /// How many sentences.
    pub count: usize,
    /// The first of them.
    pub example: String,
}

/// Classifies each `(text, intent)` pair. A label that names no intent counts as a wrong guess.
pub fn evaluate<T: AsRef<str>, I: AsRef<str>>(
    classifier: &Classifier,
    labelled: impl IntoIterator<Item = (T, I)>,
    threshold: f32,
) -> Report {
    let mut total = 0;
    let mut right = 0;
    let mut accepted = 0;
    let mut accepted_right = 0;
    let mut confusions = BTreeMap::new();
    for (text, expected) in labelled {
        let (text, expected) = (text.as_ref(), expected.as_ref());
        let guess = classifier.classify(text);
        let is_right = guess.intent == expected;
        let is_accepted = guess.score >= threshold;
        total += 1;
        right += usize::from(is_right);
        accepted += usize::from(is_accepted);
        accepted_right += usize::from(is_right && is_accepted);
        if !is_right {
            let confusion =
                confusions.entry((expected.to_owned(), guess.intent)).or_insert_with(|| {
                    Confusion {
                        expected: expected.to_owned(),
                        guessed: guess.intent.to_owned(),
                        count: 0,
                        example: text.to_owned(),
                    }
                });
            confusion.count += 1;
        }
    }
    let mut confusions: Vec<Confusion> = confusions.into_values().collect();
    confusions.sort_by_key(|confusion| Reverse(confusion.count));
    Report {
        total,
        accuracy: share(right, total),
        rejected: share(total - accepted, total),
        accepted_accuracy: share(accepted_right, accepted),
        confusions,
    }
}

fn share(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}
