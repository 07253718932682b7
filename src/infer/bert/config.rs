//! The settings in a model's `config.json` that decide the encoder's shape.

use anyhow::{Result, ensure};
use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[serde(default)]
pub struct Config {
    model_type: String,
    hidden_act: String,
    position_embedding_type: String,
    pub layer_norm_eps: f32,
    pub num_hidden_layers: usize,
    pub intermediate_size: usize,
    pub type_vocab_size: usize,
    pub hidden_size: usize,
    pub num_attention_heads: usize,
    pub max_position_embeddings: usize,
    pub vocab_size: usize,
}

/// What Hugging Face assumes for a key that the file leaves out.
impl Default for Config {
    fn default() -> Self {
        Self {
            model_type: "bert".into(),
            hidden_act: "gelu".into(),
            position_embedding_type: "absolute".into(),
            layer_norm_eps: 1e-12,
            num_hidden_layers: 12,
            intermediate_size: 3072,
            type_vocab_size: 2,
            hidden_size: 768,
            num_attention_heads: 12,
            max_position_embeddings: 512,
            vocab_size: 30522,
        }
    }
}

impl Config {
    /// Refuses variants of BERT whose weights would load but give wrong vectors.
    pub fn check(&self) -> Result<()> {
        for (key, found, supported) in [
            ("model_type", &self.model_type, "bert"),
            ("hidden_act", &self.hidden_act, "gelu"),
            ("position_embedding_type", &self.position_embedding_type, "absolute"),
        ] {
            ensure!(
                found == supported,
                "config.json has {key} {found:?}; only {supported:?} is supported"
            );
        }
        ensure!(
            self.hidden_size > 0 && self.hidden_size.is_multiple_of(self.num_attention_heads),
            "config.json needs a hidden_size that is a multiple of num_attention_heads"
        );
        ensure!(
            self.max_position_embeddings >= 3,
            "config.json needs a max_position_embeddings of at least 3"
        );
        Ok(())
    }
}
