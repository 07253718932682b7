//! BERT's architecture as an ONNX graph over the checkpoint's own bytes. This lets the runtime
//! that OCR needs serve here too, with no export step and no second copy of the weights.

use anyhow::{Result, ensure};
use rten::{Model, ModelOptions, op_registry};
use serde::Deserialize;

use super::checkpoint::Checkpoint;
use super::onnx::Attribute::{Float, Int, Ints};
use super::onnx::{Graph, WEIGHTS};

/// The part of `config.json` that shapes the encoder.
#[derive(Debug, Deserialize)]
#[serde(default)]
pub struct Config {
    model_type: String,
    hidden_act: String,
    position_embedding_type: String,
    layer_norm_eps: f32,
    num_hidden_layers: usize,
    intermediate_size: usize,
    type_vocab_size: usize,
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
    /// Refuses the variants that would load but compute something else.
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
        Ok(())
    }
}

/// A model from token ids, their positions and `[texts, tokens a text, heads, head size]` to the
/// mean output of each text.
pub fn build(config: &Config, checkpoint: Checkpoint) -> Result<Model> {
    let mut graph = Graph::default();
    let [tokens, positions, by_head] =
        ["tokens", "positions", "by_head"].map(|name| graph.input(name));
    let mut builder = Builder { graph, config, checkpoint, by_head };
    let mut states = builder.embeddings(&tokens, &positions)?;
    for layer in 0..config.num_hidden_layers {
        states = builder.layer(&format!("encoder.layer.{layer}"), &states)?;
    }
    let means = builder.mean_of_each_text(&states);

    let operators = op_registry!(
        Add,
        Gather,
        Gelu,
        Gemm,
        LayerNormalization,
        MatMul,
        Mul,
        ReduceMean,
        Reshape,
        Softmax,
        Transpose
    );
    Ok(ModelOptions::with_ops(operators)
        .external_data(WEIGHTS, builder.checkpoint.into_data())
        .load(builder.graph.finish(&means))?)
}

/// States between layers are matrices with a row for each token of the batch.
struct Builder<'a> {
    graph: Graph,
    config: &'a Config,
    checkpoint: Checkpoint,
    by_head: String,
}

impl Builder<'_> {
    fn embeddings(&mut self, tokens: &str, positions: &str) -> Result<String> {
        let first_segment = self.graph.integers(&[0]);
        let words = self.look_up("word", self.config.vocab_size, tokens)?;
        let places = self.look_up("position", self.config.max_position_embeddings, positions)?;
        let segment = self.look_up("token_type", self.config.type_vocab_size, &first_segment)?;
        let sum = self.graph.apply("Add", &[&words, &segment], &[]);
        self.add_and_normalise("embeddings", &sum, &places)
    }

    fn look_up(&mut self, table: &str, rows: usize, ids: &str) -> Result<String> {
        let table = self.weight(
            &format!("embeddings.{table}_embeddings.weight"),
            &[rows, self.config.hidden_size],
        )?;
        Ok(self.graph.apply("Gather", &[&table, ids], &[]))
    }

    fn layer(&mut self, name: &str, states: &str) -> Result<String> {
        let (hidden, wide) = (self.config.hidden_size, self.config.intermediate_size);
        let attended = self.attention(&format!("{name}.attention.self"), states)?;
        let attended =
            self.linear(&format!("{name}.attention.output.dense"), &attended, [hidden, hidden])?;
        let states =
            self.add_and_normalise(&format!("{name}.attention.output"), &attended, states)?;

        let widened =
            self.linear(&format!("{name}.intermediate.dense"), &states, [wide, hidden])?;
        let activated = self.graph.apply("Gelu", &[&widened], &[]);
        let narrowed = self.linear(&format!("{name}.output.dense"), &activated, [hidden, wide])?;
        self.add_and_normalise(&format!("{name}.output"), &narrowed, &states)
    }

    fn attention(&mut self, name: &str, states: &str) -> Result<String> {
        const HEADS_FIRST: &[u64] = &[0, 2, 1, 3];
        const TOKENS_LAST: &[u64] = &[0, 2, 3, 1];
        let hidden = self.config.hidden_size;
        let mut project = |part: &str, order| -> Result<String> {
            let flat = self.linear(&format!("{name}.{part}"), states, [hidden, hidden])?;
            let split = self.graph.apply("Reshape", &[&flat, &self.by_head], &[]);
            Ok(self.graph.apply("Transpose", &[&split], &[Ints("perm", order)]))
        };
        let queries = project("query", HEADS_FIRST)?;
        let keys = project("key", TOKENS_LAST)?;
        let values = project("value", HEADS_FIRST)?;

        let graph = &mut self.graph;
        let head_size = hidden / self.config.num_attention_heads;
        let scale = graph.scalar((head_size as f32).sqrt().recip());
        let scores = graph.apply("MatMul", &[&queries, &keys], &[]);
        let scores = graph.apply("Mul", &[&scores, &scale], &[]);
        let shares = graph.apply("Softmax", &[&scores], &[Int("axis", 3)]);
        let mixed = graph.apply("MatMul", &[&shares, &values], &[]);
        let mixed = graph.apply("Transpose", &[&mixed], &[Ints("perm", HEADS_FIRST)]);
        let flat = graph.integers(&[-1, hidden as i64]);
        Ok(graph.apply("Reshape", &[&mixed, &flat], &[]))
    }

    fn mean_of_each_text(&mut self, states: &str) -> String {
        let split = self.graph.apply("Reshape", &[states, &self.by_head], &[]);
        let token_axis = self.graph.integers(&[1]);
        self.graph.apply("ReduceMean", &[&split, &token_axis], &[Int("keepdims", 0)])
    }

    fn linear(&mut self, name: &str, input: &str, shape: [usize; 2]) -> Result<String> {
        let weight = self.weight(&format!("{name}.weight"), &shape)?;
        let bias = self.weight(&format!("{name}.bias"), &shape[..1])?;
        // With the weights on the left the runtime need not rearrange them on every call, which
        // takes a third off the time for one sentence.
        let by_column = self.graph.apply("Gemm", &[&weight, input], &[Int("transB", 1)]);
        let by_row = self.graph.apply("Transpose", &[&by_column], &[Ints("perm", &[1, 0])]);
        Ok(self.graph.apply("Add", &[&by_row, &bias], &[]))
    }

    fn add_and_normalise(&mut self, name: &str, left: &str, right: &str) -> Result<String> {
        let shape = [self.config.hidden_size];
        let scale = self.weight(&format!("{name}.LayerNorm.weight"), &shape)?;
        let bias = self.weight(&format!("{name}.LayerNorm.bias"), &shape)?;
        let sum = self.graph.apply("Add", &[left, right], &[]);
        let epsilon = Float("epsilon", self.config.layer_norm_eps);
        Ok(self.graph.apply("LayerNormalization", &[&sum, &scale, &bias], &[epsilon]))
    }

    fn weight(&mut self, name: &str, shape: &[usize]) -> Result<String> {
        Ok(self.graph.weight(shape, self.checkpoint.locate(name, shape)?))
    }
}
