//! The outline of a `.caffemodel`: its layers, and where their weights lie. The weights themselves are not read.
//!
//! prost would hold a whole message in memory, so the three levels that lead to the weights are stepped through here.
//! It decodes all their other fields.

mod messages;

pub use messages::Node;

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use prost::Message;
use prost::encoding::{WireType, decode_key, decode_varint};

use crate::backend::host::check_room;
use crate::error::{Error, Result, bail, ensure};

/// The most bytes that a model may have beside its weights. Networks of a thousand layers have a tenth of it.
const MAX_OUTLINE_BYTES: u64 = 1 << 20;

/// About the most memory that a byte of the outline turns into.
const DECODED_BYTES: usize = 256;

/// A message with fields that are not left to prost.
#[derive(Clone, Copy)]
enum Level {
    Net,
    Layer,
    V1Layer,
    V0Layer,
    Blob,
}

enum Part {
    Inner(&'static str, Level),
    /// Packed numbers, which become a message of their `start` and `bytes`.
    Numbers(&'static str),
}

impl Level {
    fn part(self, tag: u32) -> Option<Part> {
        Some(match (self, tag) {
            (Level::Net, 2) => Part::Inner("layers", Level::V1Layer),
            (Level::Net, 100) => Part::Inner("layer", Level::Layer),
            (Level::V1Layer, 1) => Part::Inner("layer", Level::V0Layer),
            (Level::Layer, 7) | (Level::V1Layer, 6) | (Level::V0Layer, 50) => Part::Inner("blobs", Level::Blob),
            (Level::Blob, 5) => Part::Numbers("data"),
            (Level::Blob, 6) => Part::Numbers("diff"),
            (Level::Blob, 8) => Part::Numbers("double_data"),
            (Level::Blob, 9) => Part::Numbers("double_diff"),
            _ => return None,
        })
    }

    fn decode(self, bytes: &[u8]) -> Result<Node, prost::DecodeError> {
        match self {
            Level::Net => messages::Net::decode(bytes).map(Node::from),
            Level::Layer => messages::Layer::decode(bytes).map(Node::from),
            Level::V1Layer => messages::V1Layer::decode(bytes).map(Node::from),
            Level::V0Layer => messages::V0Layer::decode(bytes).map(Node::from),
            Level::Blob => messages::Blob::decode(bytes).map(Node::from),
        }
    }
}

pub fn outline(path: &Path) -> Result<Node> {
    // Opening a pipe would wait.
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let metadata = file.metadata()?;
    ensure!(metadata.is_file(), "not a regular file");
    Walk { file, spent: 0 }.message(Level::Net, 0..metadata.len())
}

fn damaged(cause: prost::DecodeError) -> Error {
    Error::invalid(format_args!("not a Caffe model, or a damaged one: {cause}"))
}

struct Walk {
    file: File,
    /// Of `MAX_OUTLINE_BYTES`.
    spent: u64,
}

impl Walk {
    fn message(&mut self, level: Level, mut left: Range<u64>) -> Result<Node> {
        let (mut others, mut parts) = (Vec::new(), Vec::<(&str, Vec<Node>)>::new());
        while !left.is_empty() {
            let (tag, wire, value) = self.field(&left)?;
            let (start, part) = (std::mem::replace(&mut left.start, value.end), level.part(tag));
            self.spend(if part.is_some() { value.start } else { value.end } - start)?;
            let Some(part) = part else {
                let known = others.len();
                others.resize(known + (value.end - start) as usize, 0);
                self.file.read_exact_at(&mut others[known..], start)?;
                continue;
            };
            ensure!(wire == WireType::LengthDelimited, "not a Caffe model, or a damaged one: no list at byte {start}");
            let (name, node) = match part {
                Part::Inner(name, inner) => (name, self.message(inner, value)?),
                Part::Numbers(name) => {
                    let field = |name, number: u64| (name, vec![Node::Number(number as f64)]);
                    (name, Node::Message(vec![field("start", value.start), field("bytes", value.end - value.start)]))
                }
            };
            match parts.iter_mut().find(|(other, _)| *other == name) {
                Some((_, nodes)) => nodes.push(node),
                None => parts.push((name, vec![node])),
            }
        }
        if let Node::Message(fields) = level.decode(&others).map_err(damaged)? {
            parts.extend(fields);
        }
        Ok(Node::Message(parts))
    }

    /// The number and kind of the field that the range starts with, and where its value lies.
    fn field(&self, within: &Range<u64>) -> Result<(u32, WireType, Range<u64>)> {
        let mut buffer = [0; 20];
        let head = &mut buffer[..(within.end - within.start).min(20) as usize];
        self.file.read_exact_at(head, within.start)?;
        let mut rest = &head[..];
        let (tag, wire) = decode_key(&mut rest).map_err(damaged)?;
        let len = match wire {
            WireType::Varint => decode_varint(&mut rest).map(|_| 0).map_err(damaged)?,
            WireType::LengthDelimited => decode_varint(&mut rest).map_err(damaged)?,
            WireType::ThirtyTwoBit => 4,
            WireType::SixtyFourBit => 8,
            _ => bail!("not a Caffe model, or a damaged one: no field at byte {}", within.start),
        };
        let start = within.start + (head.len() - rest.len()) as u64;
        let left = within.end - start;
        ensure!(len <= left, "cut short or damaged: the field at byte {} needs {len} bytes of {left}", within.start);
        Ok((tag, wire, start..start + len))
    }

    fn spend(&mut self, bytes: u64) -> Result<()> {
        const STEP: u64 = 4 << 10;
        let before = self.spent;
        self.spent += bytes;
        ensure!(self.spent <= MAX_OUTLINE_BYTES, "above the limit of {MAX_OUTLINE_BYTES} bytes beside the weights");
        if before / STEP == self.spent / STEP { Ok(()) } else { check_room(self.spent as usize * DECODED_BYTES) }
    }
}
