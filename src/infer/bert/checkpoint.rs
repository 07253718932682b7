//! Locates BERT's tensors in a safetensors file: a length, a JSON index, then the data.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

/// The index of a BERT checkpoint takes tens of kilobytes.
const MAX_INDEX_BYTES: u64 = 16 * 1024 * 1024;

#[derive(Deserialize)]
struct Entry {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: (usize, usize),
}

pub struct Checkpoint {
    index: HashMap<String, Entry>,
    /// Kept apart from the index, whose length would otherwise misalign the floats.
    data: Vec<u8>,
}

impl Checkpoint {
    pub fn read(path: &Path) -> Result<Self> {
        let mut file = File::open(path)?;
        let mut length = [0; 8];
        file.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length);
        ensure!(length <= MAX_INDEX_BYTES, "not a safetensors file; is it a Git LFS pointer?");

        let mut json = vec![0; length as usize];
        file.read_exact(&mut json)?;
        let mut entries: HashMap<String, serde_json::Value> = serde_json::from_slice(&json)?;
        entries.remove("__metadata__");
        let index = entries
            .into_iter()
            .map(|(name, entry)| Ok((modern_name(&name), serde_json::from_value(entry)?)))
            .collect::<Result<_>>()?;

        let mut data = Vec::new();
        file.read_to_end(&mut data)?;
        Ok(Self { index, data })
    }

    /// Where in the data the tensor lies, provided that it is whole and has this shape.
    pub fn locate(&self, name: &str, shape: &[usize]) -> Result<Range<usize>> {
        let entry =
            self.index.get(name).with_context(|| format!("model.safetensors lacks {name}"))?;
        ensure!(entry.dtype == "F32", "{name} is {}; only F32 weights are supported", entry.dtype);
        ensure!(
            entry.shape == shape,
            "{name} has shape {:?}, but config.json implies {shape:?}",
            entry.shape
        );
        let (start, end) = entry.data_offsets;
        let bytes = shape.iter().try_fold(size_of::<f32>(), |bytes, &size| bytes.checked_mul(size));
        ensure!(
            self.data.get(start..end).is_some_and(|data| Some(data.len()) == bytes),
            "model.safetensors is cut short or damaged; fetch it again"
        );
        Ok(start..end)
    }

    pub fn into_data(self) -> Vec<u8> {
        self.data
    }
}

/// Checkpoints with a task head prefix the encoder, and older ones keep TensorFlow's names.
fn modern_name(name: &str) -> String {
    name.strip_prefix("bert.")
        .unwrap_or(name)
        .replace(".gamma", ".weight")
        .replace(".beta", ".bias")
}
