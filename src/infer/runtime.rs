//! Runs networks on one small pool that all models share, so that half the cores stay free.

use std::sync::{Arc, LazyLock};
use std::thread::available_parallelism;

use anyhow::{Context, Result};
use rten::{Model, RunOptions, ThreadPool, ValueOrView};
use rten_tensor::NdTensor;

/// One sentence or one line of text is too little work to share among more threads.
const MAX_THREADS: usize = 4;

static POOL: LazyLock<Arc<ThreadPool>> = LazyLock::new(|| {
    let cores = available_parallelism().map_or(1, usize::from);
    Arc::new(ThreadPool::with_num_threads((cores / 2).clamp(1, MAX_THREADS)))
});

/// Gives `inputs` to `model` in the order that it declares them, and returns its first output.
pub fn run<const RANK: usize>(
    model: &Model,
    inputs: Vec<ValueOrView>,
) -> Result<NdTensor<f32, RANK>> {
    let inputs = model.input_ids().iter().copied().zip(inputs).collect();
    let output = *model.output_ids().first().context("the model has no output")?;
    let mut options = RunOptions::default();
    options.thread_pool = Some(Arc::clone(&POOL));
    let [value] = model.run_n(inputs, [output], Some(options))?;
    value.try_into().context("the model's output has an unexpected shape")
}
