//! Turns features into an intent and a score. The two are separate regressions: a margin over
//! the runner-up means nothing when there is one intent, and small talk must not sway the ranking.

use super::ridge::{Intercept, Ridge, Row};
use super::sparse::Sparse;

/// Keeps an intent whose own examples fit badly from magnifying noise.
const MIN_TYPICAL_FIT: f32 = 0.2;
/// Each further intent is another chance for chatter to resemble one, so weak fits are marked
/// down by this much, as an exponent, for each e-fold of intents.
const CROWDING: f32 = 0.1;

pub struct Head {
    /// Sets each intent against the others.
    ranking: Ridge,
    /// Sets each against the others and small talk. Without an intercept it is a weighted sum of
    /// similarities to the training texts, and falls to zero far from all of them.
    fit: Ridge,
    /// The mean fit of each intent's own examples, which is lower when they are few.
    typical_fits: Vec<f32>,
    strictness: f32,
}

impl Head {
    /// `labels` gives the intents of the first texts. The remaining texts are small talk.
    pub fn train(texts: &[Sparse], labels: &[usize], columns: usize, intents: usize) -> Self {
        let mut sizes = vec![0.0_f32; intents];
        for &intent in labels {
            sizes[intent] += 1.0;
        }
        // An intent with many examples should not crowd out one with few.
        let mean_size = labels.len() as f32 / intents as f32;
        let rows: Vec<Row> = texts
            .iter()
            .enumerate()
            .map(|(index, features)| {
                let intent = labels.get(index).copied();
                let importance = intent.map_or(1.0, |intent| mean_size / sizes[intent]);
                Row { features, intent, importance }
            })
            .collect();
        let ranking = Ridge::fit(&rows[..labels.len()], columns, intents, Intercept::Fitted);
        let fit = Ridge::fit(&rows, columns, intents, Intercept::Zero);

        let mut typical_fits = vec![0.0; intents];
        for (features, &intent) in texts.iter().zip(labels) {
            typical_fits[intent] += fit.predict(features, intent) / sizes[intent];
        }
        Self { ranking, fit, typical_fits, strictness: 1.0 + CROWDING * (intents as f32).ln() }
    }

    /// The best intent, the first of them in a tie, and its score.
    pub fn best(&self, features: &Sparse) -> (usize, f32) {
        let values = self.ranking.predict_all(features).take(self.typical_fits.len());
        let intent =
            values.enumerate().min_by(|a, b| b.1.total_cmp(&a.1)).map_or(0, |(intent, _)| intent);
        let relative_fit =
            self.fit.predict(features, intent) / self.typical_fits[intent].max(MIN_TYPICAL_FIT);
        (intent, relative_fit.clamp(0.0, 1.0).powf(self.strictness))
    }
}
