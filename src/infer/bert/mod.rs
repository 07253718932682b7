//! Sentence vectors from a Hugging Face BERT folder, read as it was published.

mod checkpoint;
mod encoder;
mod onnx;
mod wordpiece;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use rten::Model;
use rten_tensor::NdTensor;
use rten_tensor::prelude::*;
use serde::de::DeserializeOwned;

use super::{MAX_TEXT_CHARS, runtime};
use checkpoint::Checkpoint;
use encoder::Config;
use wordpiece::WordPiece;

/// Enough rows to keep matrix products efficient; few enough that a customer's message does not
/// wait long behind a batch of examples.
const BATCH_TOKENS: usize = 256;

/// A BERT encoder with its tokenizer.
pub struct SentenceModel {
    tokenizer: WordPiece,
    encoder: Model,
    config: Config,
    last_examples: Mutex<HashMap<String, Vec<f32>>>,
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
        let tokenizer = WordPiece::load(folder)?;
        ensure!(
            tokenizer.id_count() <= config.vocab_size,
            "the tokenizer has more tokens than the model; are the files from one repository?"
        );
        let checkpoint = Checkpoint::read(&folder.join("model.safetensors"))
            .context("reading model.safetensors")?;
        let encoder = encoder::build(&config, checkpoint)?;
        Ok(Self { tokenizer, encoder, config, last_examples: Mutex::default() })
    }

    /// One vector for each text: the mean over its tokens of the last layer's output.
    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let max_tokens = self.config.max_position_embeddings.min(MAX_TEXT_CHARS + 2);
        // Texts of one length are batched together, which leaves nothing to pad or to mask.
        let mut by_length: BTreeMap<usize, Vec<(usize, Vec<i32>)>> = BTreeMap::new();
        for (index, text) in texts.iter().enumerate() {
            let tokens = self.tokenizer.encode(text, max_tokens);
            by_length.entry(tokens.len()).or_default().push((index, tokens));
        }

        let mut vectors = vec![Vec::new(); texts.len()];
        for (length, group) in by_length {
            for batch in group.chunks(BATCH_TOKENS.div_ceil(length)) {
                let tokens = batch.iter().flat_map(|(_, tokens)| tokens).copied().collect();
                let means = self.encode(tokens, batch.len(), length)?;
                for ((index, _), mean) in batch.iter().zip(means.chunks(self.config.hidden_size)) {
                    vectors[*index] = mean.to_vec();
                }
            }
        }
        Ok(vectors)
    }

    /// Like [`embed`](Self::embed), but remembers the texts of the last call, so that reloading a
    /// config costs only its new examples.
    pub(super) fn embed_examples(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let mut known = self.last_examples.lock().unwrap_or_else(PoisonError::into_inner);
        let new: Vec<&str> =
            texts.iter().copied().filter(|text| !known.contains_key(*text)).collect();
        known.extend(new.iter().map(|&text| text.to_owned()).zip(self.embed(&new)?));
        let vectors: Vec<_> = texts.iter().map(|&text| known[text].clone()).collect();
        *known = texts.iter().map(|&text| text.to_owned()).zip(vectors.clone()).collect();
        Ok(vectors)
    }

    fn encode(&self, tokens: Vec<i32>, texts: usize, length: usize) -> Result<Vec<f32>> {
        let positions: Vec<i32> = (0..texts).flat_map(|_| 0..length as i32).collect();
        let heads = self.config.num_attention_heads;
        let by_head =
            [texts, length, heads, self.config.hidden_size / heads].map(|size| size as i32);
        let inputs = [tokens, positions, by_head.to_vec()]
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

fn read_json<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<T> {
    let bytes = std::fs::read(folder.join(name)).with_context(|| format!("reading {name}"))?;
    serde_json::from_slice(&bytes).with_context(|| format!("parsing {name}"))
}
