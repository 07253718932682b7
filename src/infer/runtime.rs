//! Runs all models on one shared thread pool, which leaves half the cores for other work.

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

/// Runs `model` and returns its first output, which must have `RANK` dimensions. `inputs` are in
/// the order in which the model declares them.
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
