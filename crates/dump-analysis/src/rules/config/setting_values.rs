//! The value types of a rules file that are validated as they are deserialized.
//!
//! An error is the requirement that was violated. The parser adds the key and the value.

use regex::{Regex, RegexBuilder};
use serde::Deserialize;

const MAX_COMPILED_REGEX_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Finite(pub f64);

impl TryFrom<f64> for Finite {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Self, Self::Error> {
        if value.is_finite() { Ok(Self(value)) } else { Err("must be a finite number") }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct NonNegative(pub f64);

impl TryFrom<f64> for NonNegative {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Self, Self::Error> {
        let is_valid = value.is_finite() && value >= 0.0;
        if is_valid { Ok(Self(value)) } else { Err("must be a finite number >= 0") }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Factor(pub f64);

impl TryFrom<f64> for Factor {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Self, Self::Error> {
        let is_valid = value.is_finite() && value >= 1.0;
        if is_valid { Ok(Self(value)) } else { Err("must be a finite number >= 1") }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Percentage(pub f64);

impl TryFrom<f64> for Percentage {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Self, Self::Error> {
        let is_valid = (0.0..=100.0).contains(&value);
        if is_valid { Ok(Self(value)) } else { Err("must be a number from 0 to 100") }
    }
}

/// A case-insensitive regular expression.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(pub Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let mut builder = RegexBuilder::new(&text);
        builder.case_insensitive(true).size_limit(MAX_COMPILED_REGEX_BYTES).build().map(Self)
    }
}
