//! Classifies a text by its n-grams and its sentence vector together.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::super::SentenceModel;
use super::scorer::{Scorer, TrainingSet};
use super::sparse::SparseVector;

/// The n-grams' share in the similarity of two texts. Sentence vectors are the better evidence,
/// so they get the rest.
const NGRAM_SHARE: f32 = 1.0 / 3.0;

pub struct ModelScorer {
    model: Arc<SentenceModel>,
    combiner: Combiner,
    scorer: Scorer,
}

impl ModelScorer {
    /// `ngrams` holds the n-gram features of `texts`, in the same order.
    pub fn train(model: Arc<SentenceModel>, texts: &[&str], ngrams: &TrainingSet) -> Result<Self> {
        let vectors = model.embed_examples(texts).context("encoding the examples")?;
        let combiner = Combiner { mean: mean(&vectors), ngram_columns: ngrams.column_count };
        let mut features = Vec::new();
        for (text_ngrams, vector) in ngrams.features.iter().zip(&vectors) {
            features.push(combiner.combine(text_ngrams, vector));
        }
        let scorer = Scorer::train(&TrainingSet {
            features: &features,
            column_count: ngrams.column_count + combiner.mean.len(),
            ..*ngrams
        });
        Ok(Self { model, combiner, scorer })
    }

    /// The index of the best intent, and its score.
    pub fn best(&self, text: &str, ngrams: &SparseVector) -> Result<(usize, f32)> {
        let vectors = self.model.embed(&[text])?;
        Ok(self.scorer.best(&self.combiner.combine(ngrams, &vectors[0])))
    }
}

/// Appends a text's sentence vector to its n-gram features.
struct Combiner {
    /// The mean of the training vectors. BERT's vectors all point in much the same direction, so
    /// it is subtracted to leave what tells them apart.
    mean: Vec<f32>,
    ngram_columns: usize,
}

impl Combiner {
    fn combine(&self, ngrams: &SparseVector, vector: &[f32]) -> SparseVector {
        let centred = vector.iter().zip(&self.mean).map(|(value, mean)| value - mean);
        let sentence = SparseVector((self.ngram_columns..).zip(centred).collect());
        let length = sentence.dot(&sentence).sqrt().max(f32::EPSILON);
        // A dot product squares each factor, which is why these are square roots.
        let ngram_part = ngrams.scaled(NGRAM_SHARE.sqrt());
        let sentence_part = sentence.scaled((1.0 - NGRAM_SHARE).sqrt() / length);
        SparseVector(ngram_part.chain(sentence_part).collect())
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
