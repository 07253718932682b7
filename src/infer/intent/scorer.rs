//! Picks the best intent for a text's features, and scores how well the text fits it.
//!
//! Each step has its own regression. Small talk must lower the score, but must not change which
//! intent is picked. The lead over the second-best intent would not do as a score, because a
//! config may have only one intent.

use super::ridge::{Intercept, Ridge, Row};
use super::sparse::SparseVector;

/// A score is divided by the fit of the intent's own examples. This floor keeps a very poor fit
/// from inflating the scores of unrelated texts.
const MIN_EXAMPLE_FIT: f32 = 0.2;
/// With more intents, small talk is more likely to resemble one of them by chance. To make up for
/// that, scores are raised to the power `1 + EXPONENT_GROWTH * ln(number of intents)`.
const EXPONENT_GROWTH: f32 = 0.1;

#[derive(Clone, Copy)]
pub struct TrainingSet<'a> {
    /// The examples of the intents, followed by the small talk.
    pub features: &'a [SparseVector],
    /// The index of each example's intent. Small talk has no label.
    pub labels: &'a [usize],
    pub column_count: usize,
    pub intent_count: usize,
}

pub struct Scorer {
    /// Picks the intent. It is trained on the examples only.
    ranking: Ridge,
    /// Scores the intent. It is trained on small talk too, and has no intercept, so that a text
    /// unlike any example gets zero.
    fit: Ridge,
    /// For each intent, the mean fit of its own examples. It is lower when there are few of them.
    example_fits: Vec<f32>,
    exponent: f32,
}

impl Scorer {
    pub fn train(set: &TrainingSet) -> Self {
        let TrainingSet { features, labels, column_count, intent_count } = *set;
        let mut example_counts = vec![0.0_f32; intent_count];
        for &intent in labels {
            example_counts[intent] += 1.0;
        }
        // Each intent gets the same total weight, however many examples it has.
        let mean_count = labels.len() as f32 / intent_count as f32;
        let mut rows = Vec::new();
        for (index, features) in features.iter().enumerate() {
            let intent = labels.get(index).copied();
            let sample_weight = intent.map_or(1.0, |intent| mean_count / example_counts[intent]);
            rows.push(Row { features, intent, sample_weight });
        }
        let examples = &rows[..labels.len()];
        let ranking = Ridge::fit(examples, column_count, intent_count, Intercept::Fitted);
        let fit = Ridge::fit(&rows, column_count, intent_count, Intercept::Zero);

        let mut example_fits = vec![0.0; intent_count];
        for (features, &intent) in features.iter().zip(labels) {
            example_fits[intent] += fit.predict(features, intent) / example_counts[intent];
        }
        let exponent = 1.0 + EXPONENT_GROWTH * (intent_count as f32).ln();
        Self { ranking, fit, example_fits, exponent }
    }

    /// The index of the best intent, and its score from 0 to 1. The earlier intent wins a tie.
    pub fn best(&self, features: &SparseVector) -> (usize, f32) {
        let mut best = 0;
        let mut best_value = f32::NEG_INFINITY;
        for (intent, value) in self.ranking.predict_all(features).enumerate() {
            if value > best_value {
                best = intent;
                best_value = value;
            }
        }
        let relative_fit =
            self.fit.predict(features, best) / self.example_fits[best].max(MIN_EXAMPLE_FIT);
        (best, relative_fit.clamp(0.0, 1.0).powf(self.exponent))
    }
}
