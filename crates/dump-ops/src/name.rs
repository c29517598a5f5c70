//! The normalization of operator names, without allocation.

/// Prefixes that name a library or a launch mechanism, and not the computation.
const LIBRARY_PREFIXES: [&str; 5] = ["aclnn", "primfunc", "innercomm", "hcom", "foreach"];
const IN_PLACE_PREFIX: &str = "inplace";
/// Marks the MindSpore kernels that implement the distributed API.
const DISTRIBUTED_PREFIX: &str = "distcomm";
/// Case-sensitive, so that `Adagrad` and `zero_grad` are not gradient kernels.
const GRADIENT_SUFFIXES: [&str; 6] =
    ["Grad", "GradV2", "GradV3", "Backward", "BackwardV2", "_backward"];
/// Python's binary operators, which have the forms `__iadd__` and `__radd__`.
const BINARY_METHODS: [&str; 14] = [
    "add", "sub", "mul", "div", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "matmul",
    "lshift", "rshift",
];

const FNV_OFFSET_BASIS: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x0100_0000_01b3;

/// An operator name without its affixes. Case and underscores are not significant.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stem<'a>(pub &'a str);

impl<'a> Stem<'a> {
    fn normalized_bytes(self) -> impl Iterator<Item = u8> {
        self.0.bytes().filter(|&byte| byte != b'_').map(|byte| byte.to_ascii_lowercase())
    }

    /// FNV-1a of the normalized bytes, which is the same on every platform and in every release.
    pub fn compute_hash(self) -> u64 {
        self.normalized_bytes()
            .fold(FNV_OFFSET_BASIS, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(FNV_PRIME))
    }

    pub fn matches(self, other: Stem<'_>) -> bool {
        self.normalized_bytes().eq(other.normalized_bytes())
    }

    /// The forward operator's stem, if this one has a gradient suffix.
    pub fn strip_gradient_suffix(self) -> Option<Self> {
        strip_any_suffix(self.0, &GRADIENT_SUFFIXES).map(Self)
    }

    /// Removes the lower-case ASCII `prefix`, unless nothing would remain.
    fn strip_prefix(self, prefix: &str) -> Option<Self> {
        let mut rest = self.0.trim_start_matches('_');
        for expected in prefix.bytes() {
            if rest.as_bytes().first()?.to_ascii_lowercase() != expected {
                return None;
            }
            rest = rest[1..].trim_start_matches('_');
        }
        if rest.is_empty() { None } else { Some(Self(rest)) }
    }
}

/// An operator name, split into its stem and the meaning of its affixes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ParsedName<'a> {
    /// The name without a module path or the `PrimFunc_` of a graph file.
    pub spelling: &'a str,
    pub stem: Stem<'a>,
    pub is_in_place: bool,
    /// The first two operands are swapped, as in `__rsub__`.
    pub is_reflected: bool,
    pub is_distributed: bool,
}

impl<'a> ParsedName<'a> {
    pub fn parse(name: &'a str) -> Self {
        let unqualified = name.rsplit_once('.').map_or(name, |(_, last)| last);
        let spelling = unqualified.strip_prefix("PrimFunc_").unwrap_or(unqualified);
        let mut parsed = Self {
            spelling,
            stem: Stem(spelling.trim_end_matches('_')),
            is_in_place: spelling.ends_with('_') && !spelling.ends_with("__"),
            is_reflected: false,
            is_distributed: false,
        };
        if let Some(method) = strip_binary_method_prefix(spelling, "__i") {
            parsed.stem = Stem(method);
            parsed.is_in_place = true;
        } else if let Some(method) = strip_binary_method_prefix(spelling, "__r") {
            parsed.stem = Stem(method);
            parsed.is_reflected = true;
        } else {
            parsed.strip_suffixes();
            parsed.strip_prefixes();
        }
        parsed
    }

    /// Suffixes are case-sensitive, so that `GetNext` keeps its last three letters.
    fn strip_suffixes(&mut self) {
        if let Some(rest) = strip_any_suffix(self.stem.0, &["Ext", "_ext"]) {
            self.stem = Stem(rest);
        }
        if let Some(rest) = strip_any_suffix(self.stem.0, &["Inplace", "_inplace"]) {
            self.stem = Stem(rest);
            self.is_in_place = true;
        }
    }

    fn strip_prefixes(&mut self) {
        loop {
            let stem = self.stem;
            if let Some(rest) = stem.strip_prefix(IN_PLACE_PREFIX) {
                self.stem = rest;
                self.is_in_place = true;
            } else if let Some(rest) = stem.strip_prefix(DISTRIBUTED_PREFIX) {
                self.stem = rest;
                self.is_distributed = true;
            } else if let Some(rest) = LIBRARY_PREFIXES.iter().find_map(|p| stem.strip_prefix(p)) {
                self.stem = rest;
            } else {
                return;
            }
        }
    }
}

/// Returns `add` for `__iadd__` and the prefix `__i`, but nothing for `__invert__`.
fn strip_binary_method_prefix<'a>(name: &'a str, prefix: &str) -> Option<&'a str> {
    let method = name.strip_prefix(prefix)?.strip_suffix("__")?;
    if BINARY_METHODS.contains(&method) { Some(method) } else { None }
}

/// Removes the first of `suffixes` that `name` ends with, unless nothing would remain.
fn strip_any_suffix<'a>(name: &'a str, suffixes: &[&str]) -> Option<&'a str> {
    let rest = suffixes.iter().find_map(|suffix| name.strip_suffix(suffix))?;
    if rest.is_empty() { None } else { Some(rest) }
}

pub(crate) const FUSED_KERNEL_PREFIX: &str = "GraphKernel_";

/// Yields `Mul` and `Log` for `GraphKernel_Mul_Log_fusion`, and any other name unchanged.
pub(crate) fn split_fused_name(name: &str) -> impl Iterator<Item = &str> {
    let (list, is_fused) = match name.strip_prefix(FUSED_KERNEL_PREFIX) {
        Some(list) => (list.trim_end_matches("_fusion").trim_end_matches("_split"), true),
        None => (name, false),
    };
    list.split(move |character| is_fused && character == '_')
}

/// Returns `name` in lower case, without underscores and affixes: `add` for `Add`, `add_`,
/// `InplaceAddExt`, `aclnnAdd` and `__iadd__`.
///
/// Aliases are not resolved. The result is for matching a user's pattern; to compare two operators,
/// use [`Operator::id`](crate::Operator::id).
pub fn normalize_name(name: &str) -> String {
    let mut normalized = ParsedName::parse(name).stem.0.replace('_', "");
    normalized.make_ascii_lowercase();
    normalized
}
