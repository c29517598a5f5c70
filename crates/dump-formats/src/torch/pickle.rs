//! Parses a pickle into an expression graph, without importing or calling anything.
//!
//! A pickle library does not fit: `torch.save` describes a tensor by persistent ids and by calls of
//! PyTorch functions, which a deserializer of plain data rejects or discards.

use dump_core::{ReadError, message};
use foldhash::HashMap;
use std::ops::Index;

const STOP_OPCODE: u8 = b'.';
/// A tensor takes about 20 nodes, and one byte of input can create a node of 32 bytes.
const MAX_NODE_COUNT: usize = 1 << 21;

/// An index into the nodes of a [`Pickle`].
pub(super) type NodeId = usize;

/// An item of a dictionary, or of a list or set, which has no key.
pub(super) type Item = (Option<NodeId>, NodeId);

/// One value. It refers to others by id, so sharing needs no copy and nesting no recursion.
#[derive(Debug)]
pub(super) enum Node<'a> {
    Bool(bool),
    Int(i64),
    String(&'a str),
    /// The name of a function or class, without its module.
    Global(&'a str),
    Tuple(Vec<NodeId>),
    /// The persistent id of an object that is stored outside the pickle.
    Persistent(NodeId),
    Call {
        function: NodeId,
        arguments: NodeId,
    },
    /// A dictionary, list or set. [`Pickle::get_items`] returns its content.
    Collection,
    /// A value that neither contains a tensor nor affects the layout of one.
    Other,
}

impl Node<'_> {
    pub fn is_scalar(&self) -> bool {
        !matches!(self, Self::Tuple(_) | Self::Persistent(_) | Self::Call { .. } | Self::Collection)
    }
}

#[derive(Debug)]
pub(super) struct Pickle<'a> {
    nodes: Vec<Node<'a>>,
    /// Unlike a node, items and states can refer to later nodes, and so form cycles.
    items: HashMap<NodeId, Vec<Item>>,
    states: HashMap<NodeId, NodeId>,
    pub root: NodeId,
}

impl<'a> Pickle<'a> {
    /// Parses the binary opcodes of protocols 2 to 5.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, ReadError> {
        let mut interpreter = Interpreter { input: bytes, ..Interpreter::default() };
        loop {
            let offset = bytes.len() - interpreter.input.len();
            let invalid_opcode = || {
                ReadError::corrupt(message!(
                    "format.pickle.invalid_opcode",
                    "the pickle has an invalid or unsupported opcode at byte %{offset}",
                    offset = offset
                ))
            };
            let opcode = interpreter.read_integer::<1>().ok_or_else(invalid_opcode)? as u8;
            if opcode == STOP_OPCODE {
                let root = interpreter.stack.pop().ok_or_else(invalid_opcode)?;
                let Interpreter { nodes, items, states, .. } = interpreter;
                return Ok(Self { nodes, items, states, root });
            }
            if interpreter.count_entries() > MAX_NODE_COUNT {
                return Err(ReadError::too_large(message!(
                    "format.pickle.too_many_values",
                    "the pickle exceeds the limit of %{limit} values",
                    limit = MAX_NODE_COUNT
                )));
            }
            interpreter.execute_opcode(opcode).ok_or_else(invalid_opcode)?;
        }
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// Returns the items that were added to a collection or to the result of a call.
    pub fn get_items(&self, id: NodeId) -> &[Item] {
        self.items.get(&id).map_or(&[], Vec::as_slice)
    }

    /// Returns the argument of an object's `__setstate__`, which is usually its attributes.
    pub fn get_state(&self, id: NodeId) -> Option<NodeId> {
        self.states.get(&id).copied()
    }

    pub fn get_tuple(&self, id: NodeId) -> Option<&[NodeId]> {
        if let Node::Tuple(items) = &self[id] { Some(items) } else { None }
    }

    pub fn get_unsigned(&self, id: NodeId) -> Option<u64> {
        if let Node::Int(number) = self[id] { number.try_into().ok() } else { None }
    }
}

impl<'a> Index<NodeId> for Pickle<'a> {
    type Output = Node<'a>;

    fn index(&self, id: NodeId) -> &Node<'a> {
        &self.nodes[id]
    }
}

/// The pickle stack machine. Its methods return `None` for invalid input, and their comments give
/// the opcode names of `pickletools`.
#[derive(Default)]
struct Interpreter<'a> {
    input: &'a [u8],
    nodes: Vec<Node<'a>>,
    items: HashMap<NodeId, Vec<Item>>,
    item_count: usize,
    states: HashMap<NodeId, NodeId>,
    stack: Vec<NodeId>,
    marks: Vec<usize>,
    memo: HashMap<u64, NodeId>,
}

impl<'a> Interpreter<'a> {
    /// Returns the size of the largest collection that can grow by one entry for each opcode.
    fn count_entries(&self) -> usize {
        let counts = [self.item_count, self.stack.len(), self.marks.len(), self.memo.len()];
        counts.into_iter().fold(self.nodes.len(), usize::max)
    }

    fn execute_opcode(&mut self, opcode: u8) -> Option<()> {
        match opcode {
            // PROTO
            0x80 => _ = self.read_bytes(1)?,
            // FRAME
            0x95 => _ = self.read_bytes(8)?,
            // MARK
            b'(' => self.marks.push(self.stack.len()),
            // POP, POP_MARK
            b'0' => _ = self.stack.pop()?,
            b'1' => _ = self.pop_to_mark()?,
            // BUILD
            b'b' => {
                let state = self.stack.pop()?;
                self.states.insert(*self.stack.last()?, state);
            }
            // APPEND, APPENDS, ADDITEMS
            b'a' | b'e' | 0x90 => {
                let values = if opcode == b'a' { self.pop_nodes(1)? } else { self.pop_to_mark()? };
                self.add_items(values.into_iter().map(|value| (None, value)))?;
            }
            // SETITEM, SETITEMS
            b's' | b'u' => {
                let nodes = if opcode == b's' { self.pop_nodes(2)? } else { self.pop_to_mark()? };
                let (pairs, []) = nodes.as_chunks() else { return None };
                self.add_items(pairs.iter().map(|&[key, value]| (Some(key), value)))?;
            }
            // MEMOIZE
            0x94 => self.store_memo(self.memo.len() as u64)?,
            // BINPUT, LONG_BINPUT
            b'q' => self.read_integer::<1>().and_then(|key| self.store_memo(key))?,
            b'r' => self.read_integer::<4>().and_then(|key| self.store_memo(key))?,
            // BINGET, LONG_BINGET
            b'h' => self.read_integer::<1>().and_then(|key| self.load_memo(key))?,
            b'j' => self.read_integer::<4>().and_then(|key| self.load_memo(key))?,
            _ => {
                let node = self.build_node(opcode)?;
                self.stack.push(self.nodes.len());
                self.nodes.push(node);
            }
        }
        Some(())
    }

    /// Executes an opcode that creates a value.
    fn build_node(&mut self, opcode: u8) -> Option<Node<'a>> {
        Some(match opcode {
            // BININT1, BININT2, BININT, LONG1
            b'K' => Node::Int(self.read_integer::<1>()? as i64),
            b'M' => Node::Int(self.read_integer::<2>()? as i64),
            b'J' => Node::Int((self.read_integer::<4>()? as i32).into()),
            0x8a => decode_long(self.read_length_prefixed::<1>()?),
            // BINUNICODE, SHORT_BINUNICODE
            b'X' => Node::String(str::from_utf8(self.read_length_prefixed::<4>()?).ok()?),
            0x8c => Node::String(str::from_utf8(self.read_length_prefixed::<1>()?).ok()?),
            // GLOBAL
            b'c' => {
                let _module = self.read_line()?;
                Node::Global(self.read_line()?)
            }
            // STACK_GLOBAL
            0x93 => {
                let name_id = self.pop_nodes(2)?[1];
                let Node::String(name) = self.nodes[name_id] else { return None };
                Node::Global(name)
            }
            // EMPTY_TUPLE, TUPLE, FROZENSET, TUPLE1 to TUPLE3
            b')' => Node::Tuple(Vec::new()),
            b't' | 0x91 => Node::Tuple(self.pop_to_mark()?),
            0x85..=0x87 => Node::Tuple(self.pop_nodes(usize::from(opcode - 0x84))?),
            // BINPERSID
            b'Q' => Node::Persistent(self.stack.pop()?),
            // REDUCE, NEWOBJ
            b'R' | 0x81 => Node::Call { arguments: self.stack.pop()?, function: self.stack.pop()? },
            // NEWOBJ_EX
            0x92 => {
                let [function, arguments, _keywords] = self.pop_nodes(3)?[..] else { return None };
                Node::Call { function, arguments }
            }
            // NONE, NEWTRUE, NEWFALSE
            b'N' => Node::Other,
            0x88 | 0x89 => Node::Bool(opcode == 0x88),
            // EMPTY_DICT, EMPTY_LIST, EMPTY_SET
            b'}' | b']' | 0x8f => Node::Collection,
            // BINFLOAT, SHORT_BINBYTES, BINBYTES
            b'G' => self.read_bytes(8).map(|_| Node::Other)?,
            b'C' => self.read_length_prefixed::<1>().map(|_| Node::Other)?,
            b'B' => self.read_length_prefixed::<4>().map(|_| Node::Other)?,
            // BYTEARRAY8
            0x96 => self.read_length_prefixed::<8>().map(|_| Node::Other)?,
            _ => return None,
        })
    }

    /// Adds `items` to the value on top of the stack.
    fn add_items(&mut self, items: impl ExactSizeIterator<Item = Item>) -> Option<()> {
        self.item_count += items.len();
        self.items.entry(*self.stack.last()?).or_default().extend(items);
        Some(())
    }

    fn read_bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.input.split_off(..count)
    }

    fn read_integer<const BYTES: usize>(&mut self) -> Option<u64> {
        Some(self.read_bytes(BYTES)?.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn read_length_prefixed<const PREFIX_BYTES: usize>(&mut self) -> Option<&'a [u8]> {
        let length = self.read_integer::<PREFIX_BYTES>()?;
        self.read_bytes(length.try_into().ok()?)
    }

    fn read_line(&mut self) -> Option<&'a str> {
        let line = self.read_bytes(memchr::memchr(b'\n', self.input)? + 1)?;
        Some(str::from_utf8(line).ok()?.trim_end())
    }

    fn pop_nodes(&mut self, count: usize) -> Option<Vec<NodeId>> {
        Some(self.stack.split_off(self.stack.len().checked_sub(count)?))
    }

    fn pop_to_mark(&mut self) -> Option<Vec<NodeId>> {
        let mark = self.marks.pop()?;
        self.pop_nodes(self.stack.len().checked_sub(mark)?)
    }

    fn store_memo(&mut self, key: u64) -> Option<()> {
        self.memo.insert(key, *self.stack.last()?);
        Some(())
    }

    fn load_memo(&mut self, key: u64) -> Option<()> {
        self.stack.push(*self.memo.get(&key)?);
        Some(())
    }
}

/// Decodes a little-endian two's complement integer, if it fits in an `i64`.
fn decode_long<'a>(bytes: &[u8]) -> Node<'a> {
    if bytes.len() > size_of::<i64>() {
        return Node::Other;
    }
    let sign_extension = bytes.last().map_or(0, |&high_byte| i64::from(high_byte as i8) >> 7);
    Node::Int(bytes.iter().rfold(sign_extension, |number, &byte| number << 8 | i64::from(byte)))
}
