//! Hashes for cache keys, and hashes that other processes and releases must reproduce.

use dump_core::DType;
use dump_core::model::{StepId, TensorKey};
use std::hash::{Hash, Hasher};
use xxhash_rust::xxh3::Xxh3Default;

/// Hashes `value` for use within this process, such as in the key of an in-memory cache.
///
/// `std::hash::Hash` may encode a value differently on another platform or Rust release, so the
/// result must not reach a file or a client. Use [`compute_stable_hash`] for those.
pub fn compute_hash(value: impl Hash) -> u64 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Returns the XXH3-64 hash of the `StableEncoding` of `value`.
pub fn compute_stable_hash(value: impl StableEncoding) -> u64 {
    let mut hasher = Xxh3Default::new();
    value.encode(&mut hasher);
    hasher.digest()
}

/// A byte encoding that is the same on every platform. Run ids and the names of index files are
/// derived from it, so changing an implementation breaks stored links.
///
/// Integers are little-endian. A string is followed by `0xff`, a sequence is preceded by its
/// length as a `u64`, and an enum value starts with its variant index as a `u64`.
pub trait StableEncoding {
    fn encode(&self, hasher: &mut Xxh3Default);
}

macro_rules! encode_as_little_endian {
    ($($integer:ty),*) => {$(
        impl StableEncoding for $integer {
            fn encode(&self, hasher: &mut Xxh3Default) {
                hasher.update(&self.to_le_bytes());
            }
        }
    )*};
}
encode_as_little_endian!(u8, u32, u64);

macro_rules! encode_fields_in_order {
    ($(($($field:ident $index:tt),*)),*) => {$(
        impl<$($field: StableEncoding),*> StableEncoding for ($($field,)*) {
            fn encode(&self, hasher: &mut Xxh3Default) {
                $(self.$index.encode(hasher);)*
            }
        }
    )*};
}
encode_fields_in_order!((A 0, B 1), (A 0, B 1, C 2), (A 0, B 1, C 2, D 3));

impl<T: StableEncoding + ?Sized> StableEncoding for &T {
    fn encode(&self, hasher: &mut Xxh3Default) {
        T::encode(self, hasher);
    }
}

impl StableEncoding for bool {
    fn encode(&self, hasher: &mut Xxh3Default) {
        u8::from(*self).encode(hasher);
    }
}

impl StableEncoding for str {
    fn encode(&self, hasher: &mut Xxh3Default) {
        hasher.update(self.as_bytes());
        hasher.update(&[0xff]);
    }
}

impl<T: StableEncoding> StableEncoding for [T] {
    fn encode(&self, hasher: &mut Xxh3Default) {
        (self.len() as u64).encode(hasher);
        for item in self {
            item.encode(hasher);
        }
    }
}

impl<T: StableEncoding> StableEncoding for Option<T> {
    fn encode(&self, hasher: &mut Xxh3Default) {
        match self {
            None => 0u64.encode(hasher),
            Some(value) => (1u64, value).encode(hasher),
        }
    }
}

impl StableEncoding for DType {
    fn encode(&self, hasher: &mut Xxh3Default) {
        (*self as u64).encode(hasher);
    }
}

impl StableEncoding for TensorKey {
    fn encode(&self, hasher: &mut Xxh3Default) {
        (self.call.0, self.io as u64, self.port).encode(hasher);
    }
}

impl StableEncoding for StepId {
    fn encode(&self, hasher: &mut Xxh3Default) {
        (self.rank, self.execution, self.iteration).encode(hasher);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use dump_core::model::{CallKey, Io};

    #[test]
    fn stable_hashes_equal_those_of_release_0_1_0() {
        let step = StepId { rank: 1, execution: 0, iteration: Some(2) };
        let tensor = TensorKey { call: CallKey(7), io: Io::Output, port: 3 };
        let hashes = [
            compute_stable_hash("team/run 1"),
            compute_stable_hash((&b"/dumps/nan"[..], Some("a.npy"))),
            compute_stable_hash(("history", &b"/dumps"[..], None::<&str>)),
            compute_stable_hash(&[(step, 9u64)][..]),
            compute_stable_hash((tensor, Some(DType::Float32), Some(2u8), true)),
        ];
        let expected = [
            0x8c42_1390_15b6_4902,
            0x93a3_0bcb_e1fc_2a7d,
            0xd6f1_f1b2_0844_e222,
            0xa80f_cfad_d192_bc5d,
            0x6084_0c0c_235d_b176,
        ];
        assert_eq!(hashes, expected);
    }
}
