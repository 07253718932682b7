//! Writes the few ONNX messages needed to describe a network whose weights lie in a separate
//! buffer. Field numbers are those of `onnx.proto`.

use std::ops::Range;

/// The name by which the graph refers to the buffer of weights.
pub const WEIGHTS: &str = "weights.data";

/// The first operator set that has `Gelu`.
const OPSET: u64 = 20;
const IR_VERSION: u64 = 9;
const FLOAT_TENSOR: u64 = 1;
const INT64_TENSOR: u64 = 7;
const EXTERNAL_DATA: u64 = 1;

/// A setting of an operator.
pub enum Attribute {
    Float(&'static str, f32),
    Int(&'static str, u64),
    Ints(&'static str, &'static [u64]),
}

/// A graph under construction. Values are referred to by name.
#[derive(Default)]
pub struct Graph {
    message: Message,
    values: usize,
}

impl Graph {
    pub fn input(&mut self, name: &str) -> String {
        self.message.child(11, Message::default().text(1, name));
        name.to_owned()
    }

    /// A float tensor held in these bytes of the buffer of weights.
    pub fn weight(&mut self, shape: &[usize], bytes: Range<usize>) -> String {
        let (name, mut tensor) = self.tensor(FLOAT_TENSOR, shape);
        let (offset, length) = (bytes.start.to_string(), bytes.len().to_string());
        for (key, value) in [("location", WEIGHTS), ("offset", &offset), ("length", &length)] {
            tensor.child(13, Message::default().text(1, key).text(2, value));
        }
        self.message.child(5, tensor.int(14, EXTERNAL_DATA));
        name
    }

    pub fn integers(&mut self, values: &[i64]) -> String {
        let (name, mut tensor) = self.tensor(INT64_TENSOR, &[values.len()]);
        let raw: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.message.child(5, tensor.bytes(9, &raw));
        name
    }

    pub fn scalar(&mut self, value: f32) -> String {
        let (name, mut tensor) = self.tensor(FLOAT_TENSOR, &[]);
        self.message.child(5, tensor.bytes(9, &value.to_le_bytes()));
        name
    }

    /// Applies an operator and names its result.
    pub fn apply(&mut self, operator: &str, inputs: &[&str], attributes: &[Attribute]) -> String {
        let output = self.fresh_name();
        let mut node = Message::default();
        for input in inputs {
            node.text(1, input);
        }
        for attribute in attributes {
            node.child(5, &attribute.encode());
        }
        self.message.child(1, node.text(2, &output).text(4, operator));
        output
    }

    /// The bytes of a model that computes `output`.
    pub fn finish(mut self, output: &str) -> Vec<u8> {
        self.message.child(12, Message::default().text(1, output));
        let mut model = Message::default();
        model.int(1, IR_VERSION).child(7, &self.message).child(8, Message::default().int(2, OPSET));
        model.0
    }

    fn tensor(&mut self, element: u64, shape: &[usize]) -> (String, Message) {
        let name = self.fresh_name();
        let mut tensor = Message::default();
        for &size in shape {
            tensor.int(1, size as u64);
        }
        tensor.int(2, element).text(8, &name);
        (name, tensor)
    }

    fn fresh_name(&mut self) -> String {
        self.values += 1;
        format!("v{}", self.values)
    }
}

impl Attribute {
    fn encode(&self) -> Message {
        let mut message = Message::default();
        match *self {
            Self::Float(name, value) => message.text(1, name).float(2, value).int(20, 1),
            Self::Int(name, value) => message.text(1, name).int(3, value).int(20, 2),
            Self::Ints(name, values) => values
                .iter()
                .fold(message.text(1, name), |message, &value| message.int(8, value))
                .int(20, 7),
        };
        message
    }
}

/// A message in the Protocol Buffers wire format.
#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn int(&mut self, field: u64, value: u64) -> &mut Self {
        self.varint(field << 3).varint(value)
    }

    fn float(&mut self, field: u64, value: f32) -> &mut Self {
        self.varint(field << 3 | 5).0.extend(value.to_le_bytes());
        self
    }

    fn bytes(&mut self, field: u64, value: &[u8]) -> &mut Self {
        self.varint(field << 3 | 2).varint(value.len() as u64).0.extend(value);
        self
    }

    fn text(&mut self, field: u64, value: &str) -> &mut Self {
        self.bytes(field, value.as_bytes())
    }

    fn child(&mut self, field: u64, value: &Self) -> &mut Self {
        self.bytes(field, &value.0)
    }

    fn varint(&mut self, mut value: u64) -> &mut Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }
}
