//! Keys of calls and tensors that are stable across iterations, ranks and restarts.

use crate::call_attributes::Io;
use std::{fmt, str::FromStr};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A hash of a call's graph, type, name and occurrence: its run-wide id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallKey(pub u64);

impl CallKey {
    pub(super) fn new(graph: Option<u32>, op_type: &str, op_name: &str, occurrence: u32) -> Self {
        let seed = u64::from(graph.unwrap_or(u32::MAX)) << 32 | u64::from(occurrence);
        Self(xxh3_64_with_seed(op_name.as_bytes(), xxh3_64_with_seed(op_type.as_bytes(), seed)))
    }
}

/// A call's key and one of its slots. Its string form is `9f3a5c0e1b7d2468-o0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TensorKey {
    pub call: CallKey,
    pub io: Io,
    /// The slot, or a hash of the slot and the item for a tensor inside a list.
    pub port: u32,
}

impl TensorKey {
    pub(super) fn new(call: CallKey, io: Io, slot: u32, item: Option<&str>) -> Self {
        let hash_item = |item: &str| xxh3_64_with_seed(item.as_bytes(), slot.into()) as u32;
        Self { call, io, port: item.map_or(slot, hash_item) }
    }
}

impl fmt::Display for TensorKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}-{}{}", self.call.0, &self.io.name()[..1], self.port)
    }
}

impl FromStr for TensorKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (call, port) = text.split_once('-')?;
            let (io, port) = match port.split_at_checked(1)? {
                ("i", port) => (Io::Input, port),
                ("o", port) => (Io::Output, port),
                _ => return None,
            };
            let call = CallKey(u64::from_str_radix(call, 16).ok()?);
            Some(Self { call, io, port: port.parse().ok()? })
        };
        parse().ok_or("expected a tensor id such as 9f3a5c0e1b7d2468-o0")
    }
}

crate::impl_serde_as_string!(TensorKey, "9f3a5c0e1b7d2468-o0", "^[0-9a-f]{16}-[io][0-9]+$");
