//! The user's options for a comparison.

use super::name_map::NameMap;
use crate::name_filter::CallFilter;
use dump_api::message;
use dump_core::model::Call;
use dump_core::values::Tolerance;
use dump_store::{Error, Result, compute_hash};

/// The options of a comparison. By default, it includes every call and tolerates rounding.
#[derive(Default)]
pub struct CompareOptions {
    filter: CallFilter,
    pub(super) name_map: NameMap,
    /// Replaces the error bounds that are derived from rounding.
    pub(super) tolerance: Option<Tolerance>,
    /// A hash of all options, for cache keys.
    pub(super) cache_key: u64,
}

impl CompareOptions {
    /// `only` and `ignore` are regular expressions in which a bare `*` matches any text, and `map`
    /// is TOML. Each may be empty. If only one of `rtol` and `atol` is given, the other is 0.
    pub fn new(
        only: &str,
        ignore: &str,
        map: &str,
        rtol: Option<f64>,
        atol: Option<f64>,
    ) -> Result<Self> {
        let relative = validate_tolerance("rtol", rtol)?;
        let absolute = validate_tolerance("atol", atol)?;
        let tolerance_bits = [rtol, atol].map(|value| value.map(f64::to_bits));
        Ok(Self {
            filter: CallFilter::new(only, ignore)?,
            name_map: NameMap::parse(map)?,
            tolerance: rtol.or(atol).map(|_| Tolerance { absolute, relative }),
            cache_key: compute_hash((only, ignore, map, tolerance_bits)),
        })
    }

    pub(super) fn includes_call(&self, call: Call<'_>) -> bool {
        self.filter.includes(call)
    }
}

fn validate_tolerance(name: &str, value: Option<f64>) -> Result<f64> {
    let value = value.unwrap_or_default();
    if (0.0..f64::INFINITY).contains(&value) {
        return Ok(value);
    }
    Err(Error::InvalidRequest(message!(
        "compare.error.invalid_tolerance",
        "%{name} must be a finite number >= 0, got %{value}",
        name = name,
        value = value,
    )))
}
