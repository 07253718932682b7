//! Reads BERT's weights from `model.safetensors`, and finds each tensor among them.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use safetensors::tensor::TensorInfo;
use safetensors::{Dtype, SafeTensorError, SafeTensors};

pub struct Checkpoint {
    tensors: HashMap<String, TensorInfo>,
    /// The file without its header.
    data: Vec<u8>,
}

impl Checkpoint {
    pub fn read(path: &Path) -> Result<Self> {
        let mut bytes = std::fs::read(path)?;
        let metadata = match SafeTensors::read_metadata(&bytes) {
            Ok((_, metadata)) => metadata,
            Err(SafeTensorError::HeaderTooLarge) => {
                bail!("not a safetensors file; is it a Git LFS pointer?")
            }
            Err(error) => bail!("the file is cut short or damaged ({error}); fetch it again"),
        };
        // Tensor offsets count from the end of the header. Removing it also aligns the floats.
        let header_length = bytes.len() - metadata.data_len();
        bytes.drain(..header_length);

        let mut tensors = HashMap::new();
        for (name, tensor) in metadata.tensors() {
            tensors.insert(standard_name(&name), tensor.clone());
        }
        Ok(Self { tensors, data: bytes })
    }

    /// The tensor's byte range in the data. Fails unless it holds 32-bit floats in this shape.
    pub fn locate(&self, name: &str, shape: &[usize]) -> Result<Range<usize>> {
        let tensor =
            self.tensors.get(name).with_context(|| format!("model.safetensors lacks {name}"))?;
        ensure!(
            tensor.dtype == Dtype::F32,
            "{name} is {}; only F32 weights are supported",
            tensor.dtype
        );
        ensure!(
            tensor.shape == shape,
            "{name} has shape {:?}, but config.json implies {shape:?}",
            tensor.shape
        );
        let (start, end) = tensor.data_offsets;
        Ok(start..end)
    }

    pub fn into_data(self) -> Vec<u8> {
        self.data
    }
}

/// A checkpoint that includes a task head starts the encoder's names with `bert.`. Older
/// checkpoints use TensorFlow's `gamma` and `beta` for `weight` and `bias`.
fn standard_name(name: &str) -> String {
    name.strip_prefix("bert.")
        .unwrap_or(name)
        .replace(".gamma", ".weight")
        .replace(".beta", ".bias")
}
