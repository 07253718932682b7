//! Builds an ONNX graph one operator at a time. The graph refers to its weights by their place
//! in a separate buffer, so they are never copied.

use std::ops::Range;

use anyhow::Result;
use rten_onnx::onnx::{
    AttributeProto, AttributeType, DataLocation, DataType, GraphProto, ModelProto, NodeProto,
    OperatorSetIdProto, StringStringEntryProto, TensorProto, ValueInfoProto,
};

/// The name by which the graph refers to the buffer of weights.
pub const WEIGHTS: &str = "weights.data";

/// The first operator set that has `Gelu`.
const OPSET: i64 = 20;
const IR_VERSION: i64 = 9;

/// A named setting of an operator.
pub enum Attribute {
    Float(&'static str, f32),
    Int(&'static str, i64),
    Ints(&'static str, &'static [i64]),
}

/// Each method adds a value to the graph and returns its name, which later operators take as input.
#[derive(Default)]
pub struct Graph {
    proto: GraphProto,
    value_count: usize,
}

impl Graph {
    pub fn input(&mut self, name: &str) -> String {
        self.proto.input.push(named_value(name));
        name.to_owned()
    }

    /// A float tensor that lies in these bytes of the buffer of weights.
    pub fn weight(&mut self, shape: &[usize], bytes: Range<usize>) -> String {
        let entry = |key: &str, value: String| StringStringEntryProto {
            key: Some(key.to_owned()),
            value: Some(value),
        };
        self.constant(TensorProto {
            data_type: Some(DataType::FLOAT),
            dims: shape.iter().map(|&size| size as i64).collect(),
            data_location: Some(DataLocation::EXTERNAL),
            external_data: vec![
                entry("location", WEIGHTS.to_owned()),
                entry("offset", bytes.start.to_string()),
                entry("length", bytes.len().to_string()),
            ],
            ..Default::default()
        })
    }

    pub fn integers(&mut self, values: &[i64]) -> String {
        self.constant(TensorProto {
            data_type: Some(DataType::INT64),
            dims: vec![values.len() as i64],
            int64_data: values.to_vec(),
            ..Default::default()
        })
    }

    pub fn scalar(&mut self, value: f32) -> String {
        self.constant(TensorProto {
            data_type: Some(DataType::FLOAT),
            float_data: vec![value],
            ..Default::default()
        })
    }

    pub fn apply(&mut self, operator: &str, inputs: &[&str], attributes: &[Attribute]) -> String {
        let output = self.new_name();
        self.proto.node.push(NodeProto {
            op_type: Some(operator.to_owned()),
            input: inputs.iter().map(|&input| input.to_owned()).collect(),
            output: vec![output.clone()],
            attribute: attributes.iter().map(Attribute::to_proto).collect(),
            ..Default::default()
        });
        output
    }

    /// The bytes of an ONNX model that computes `output`.
    pub fn finish(mut self, output: &str) -> Result<Vec<u8>> {
        self.proto.output.push(named_value(output));
        let model = ModelProto {
            ir_version: Some(IR_VERSION),
            opset_import: vec![OperatorSetIdProto { domain: None, version: Some(OPSET) }],
            graph: Some(self.proto),
            ..Default::default()
        };
        Ok(model.write_buf()?)
    }

    fn constant(&mut self, mut tensor: TensorProto) -> String {
        let name = self.new_name();
        tensor.name = Some(name.clone());
        self.proto.initializer.push(tensor);
        name
    }

    fn new_name(&mut self) -> String {
        self.value_count += 1;
        format!("v{}", self.value_count)
    }
}

fn named_value(name: &str) -> ValueInfoProto {
    ValueInfoProto { name: Some(name.to_owned()), r#type: None }
}

impl Attribute {
    fn to_proto(&self) -> AttributeProto {
        let empty = |name: &str, kind| AttributeProto {
            name: Some(name.to_owned()),
            r#type: Some(kind),
            ..Default::default()
        };
        match *self {
            Self::Float(name, value) => {
                AttributeProto { f: Some(value), ..empty(name, AttributeType::FLOAT) }
            }
            Self::Int(name, value) => {
                AttributeProto { i: Some(value), ..empty(name, AttributeType::INT) }
            }
            Self::Ints(name, values) => {
                AttributeProto { ints: values.to_vec(), ..empty(name, AttributeType::INTS) }
            }
        }
    }
}
