//! Sentence vectors from a BERT model in a Hugging Face folder.

mod checkpoint;
mod config;
mod encoder;
mod files;
mod graph;
mod tokenizer;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use rten::Model;
use rten_tensor::NdTensor;
use rten_tensor::prelude::*;

use super::{MAX_TEXT_CHARS, runtime};
use checkpoint::Checkpoint;
use config::Config;
use files::read_json;
use tokenizer::Tokenizer;

/// Larger batches are more efficient, but a customer's message may have to wait for one batch of
/// training examples to finish.
const BATCH_TOKENS: usize = 256;

/// A BERT encoder with its tokenizer.
pub struct SentenceModel {
    tokenizer: Tokenizer,
    encoder: Model,
    config: Config,
    /// The vectors of the examples that were last trained on.
    example_cache: Mutex<HashMap<String, Vec<f32>>>,
}

impl SentenceModel {
    /// Reads `config.json`, `model.safetensors` and either `tokenizer.json` or `vocab.txt`.
    pub fn load(folder: &Path) -> Result<Self> {
        Self::from_files(folder)
            .with_context(|| format!("loading the sentence model in {}", folder.display()))
    }

    fn from_files(folder: &Path) -> Result<Self> {
        let config: Config = read_json(folder, "config.json")?;
        config.check()?;
        // Room for one token for each character, plus `[CLS]` and `[SEP]`.
        let max_tokens = config.max_position_embeddings.min(MAX_TEXT_CHARS + 2);
        let tokenizer = Tokenizer::load(folder, max_tokens)?;
        ensure!(
            (tokenizer.highest_id() as usize) < config.vocab_size,
            "the tokenizer has more tokens than the model; are the files from one repository?"
        );
        let checkpoint = Checkpoint::read(&folder.join("model.safetensors"))
            .context("reading model.safetensors")?;
        let encoder = encoder::build(&config, checkpoint)?;
        Ok(Self { tokenizer, encoder, config, example_cache: Mutex::default() })
    }

    /// One vector for each text: the mean over its tokens of the last layer's output.
    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        // Only texts with the same number of tokens share a batch, so no padding is needed.
        let mut by_length: BTreeMap<usize, Vec<(usize, Vec<i32>)>> = BTreeMap::new();
        for (index, text) in texts.iter().enumerate() {
            let tokens = self.tokenizer.encode(text)?;
            by_length.entry(tokens.len()).or_default().push((index, tokens));
        }

        let mut vectors = vec![Vec::new(); texts.len()];
        for (length, group) in by_length {
            for batch in group.chunks(BATCH_TOKENS.div_ceil(length)) {
                let tokens = batch.iter().flat_map(|(_, tokens)| tokens).copied().collect();
                let means = self.run_encoder(tokens, batch.len(), length)?;
                for ((index, _), mean) in batch.iter().zip(means.chunks(self.config.hidden_size)) {
                    vectors[*index] = mean.to_vec();
                }
            }
        }
        Ok(vectors)
    }

    /// Like [`embed`](Self::embed), but caches the vectors until the next call. Reloading a config
    /// then runs the model only on examples that are new.
    pub(super) fn embed_examples(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let mut cache = self.example_cache.lock().unwrap_or_else(PoisonError::into_inner);
        let new_texts: Vec<&str> =
            texts.iter().copied().filter(|text| !cache.contains_key(*text)).collect();
        for (&text, vector) in new_texts.iter().zip(self.embed(&new_texts)?) {
            cache.insert(text.to_owned(), vector);
        }
        let in_use: HashSet<&str> = texts.iter().copied().collect();
        cache.retain(|text, _| in_use.contains(text.as_str()));
        Ok(texts.iter().map(|&text| cache[text].clone()).collect())
    }

    /// Returns the vectors of `text_count` texts of `length` tokens each, one after another.
    fn run_encoder(&self, tokens: Vec<i32>, text_count: usize, length: usize) -> Result<Vec<f32>> {
        let positions: Vec<i32> = (0..text_count).flat_map(|_| 0..length as i32).collect();
        let heads = self.config.num_attention_heads;
        let head_size = self.config.hidden_size / heads;
        let batch_shape = [text_count, length, heads, head_size].map(|size| size as i32);
        let inputs = [tokens, positions, batch_shape.to_vec()]
            .map(|values| NdTensor::from_data([values.len()], values).into());
        let means = runtime::run::<3>(&self.encoder, inputs.into())?.to_vec();
        ensure!(
            means.iter().all(|value| value.is_finite()),
            "the sentence model's weights are damaged"
        );
        Ok(means)
    }
}

impl fmt::Debug for SentenceModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SentenceModel").field("config", &self.config).finish_non_exhaustive()
    }
}
