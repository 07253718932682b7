//! Describes BERT's layers as an ONNX graph. This lets rten, which OCR needs anyway, run a
//! checkpoint as its publisher saved it, with no export step.

use anyhow::Result;
use rten::{Model, ModelOptions, op_registry};

use super::checkpoint::Checkpoint;
use super::config::Config;
use super::graph::Attribute::{Float, Int, Ints};
use super::graph::{Graph, WEIGHTS};

/// Builds a model for a batch of texts that all have the same number of tokens. Its inputs are:
///
/// 1. the token ids of all the texts, one text after another;
/// 2. each token's position in its text;
/// 3. the shape `[texts, tokens per text, attention heads, head size]`.
///
/// Its output is, for each text, the mean of the last layer over the text's tokens.
pub fn build(config: &Config, checkpoint: Checkpoint) -> Result<Model> {
    let mut graph = Graph::default();
    let tokens = graph.input("tokens");
    let positions = graph.input("positions");
    let batch_shape = graph.input("batch_shape");
    let mut builder = Builder { graph, config, checkpoint, batch_shape };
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
        .load(builder.graph.finish(&means)?)?)
}

/// Each method adds operators to the graph and returns the name of their result. The hidden
/// `states` that pass between layers are a matrix with one row for each token of the batch.
struct Builder<'a> {
    graph: Graph,
    config: &'a Config,
    checkpoint: Checkpoint,
    batch_shape: String,
}

impl Builder<'_> {
    fn embeddings(&mut self, tokens: &str, positions: &str) -> Result<String> {
        let first_segment = self.graph.integers(&[0]);
        let words = self.look_up("word", self.config.vocab_size, tokens)?;
        let positions = self.look_up("position", self.config.max_position_embeddings, positions)?;
        let segment = self.look_up("token_type", self.config.type_vocab_size, &first_segment)?;
        let sum = self.graph.apply("Add", &[&words, &segment], &[]);
        self.add_and_normalise("embeddings", &sum, &positions)
    }

    fn look_up(&mut self, table: &str, rows: usize, ids: &str) -> Result<String> {
        let table = self.weight(
            &format!("embeddings.{table}_embeddings.weight"),
            &[rows, self.config.hidden_size],
        )?;
        Ok(self.graph.apply("Gather", &[&table, ids], &[]))
    }

    fn layer(&mut self, name: &str, states: &str) -> Result<String> {
        let hidden = self.config.hidden_size;
        let intermediate = self.config.intermediate_size;
        let attended = self.attention(&format!("{name}.attention.self"), states)?;
        let attended =
            self.linear(&format!("{name}.attention.output.dense"), &attended, [hidden, hidden])?;
        let states =
            self.add_and_normalise(&format!("{name}.attention.output"), &attended, states)?;

        let widened =
            self.linear(&format!("{name}.intermediate.dense"), &states, [intermediate, hidden])?;
        let activated = self.graph.apply("Gelu", &[&widened], &[]);
        let narrowed =
            self.linear(&format!("{name}.output.dense"), &activated, [hidden, intermediate])?;
        self.add_and_normalise(&format!("{name}.output"), &narrowed, &states)
    }

    fn attention(&mut self, name: &str, states: &str) -> Result<String> {
        // Orders for the axes of `batch_shape`.
        const HEADS_FIRST: &[i64] = &[0, 2, 1, 3];
        const TOKENS_LAST: &[i64] = &[0, 2, 3, 1];
        let hidden = self.config.hidden_size;
        let mut project = |part: &str, order| -> Result<String> {
            let flat = self.linear(&format!("{name}.{part}"), states, [hidden, hidden])?;
            let split = self.graph.apply("Reshape", &[&flat, &self.batch_shape], &[]);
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
        let probabilities = graph.apply("Softmax", &[&scores], &[Int("axis", 3)]);
        let context = graph.apply("MatMul", &[&probabilities, &values], &[]);
        let context = graph.apply("Transpose", &[&context], &[Ints("perm", HEADS_FIRST)]);
        let flat = graph.integers(&[-1, hidden as i64]);
        Ok(graph.apply("Reshape", &[&context, &flat], &[]))
    }

    fn mean_of_each_text(&mut self, states: &str) -> String {
        let split = self.graph.apply("Reshape", &[states, &self.batch_shape], &[]);
        let token_axis = self.graph.integers(&[1]);
        self.graph.apply("ReduceMean", &[&split, &token_axis], &[Int("keepdims", 0)])
    }

    /// `shape` is `[outputs, inputs]`, as PyTorch stores it.
    fn linear(&mut self, name: &str, input: &str, shape: [usize; 2]) -> Result<String> {
        let weight = self.weight(&format!("{name}.weight"), &shape)?;
        let bias = self.weight(&format!("{name}.bias"), &shape[..1])?;
        // This computes `(weight × inputᵀ)ᵀ` instead of `input × weightᵀ`. rten then does not
        // repack the weights on every call, which saves a third of the time for one sentence.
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
