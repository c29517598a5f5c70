//! A float type whose non-finite values survive JSON serialisation.

use serde::de::{self, Deserializer, Visitor};
use serde::{Deserialize, Serialize, Serializer};
use std::fmt;

/// A float that serialises NaN and the infinities as `"NaN"`, `"Infinity"` and `"-Infinity"`. Plain
/// `f64` would serialise all three as `null`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Float(pub f64);

const NON_FINITE_NAMES: [(&str, f64); 3] =
    [("NaN", f64::NAN), ("Infinity", f64::INFINITY), ("-Infinity", f64::NEG_INFINITY)];

impl Float {
    fn get_non_finite_name(self) -> Option<&'static str> {
        NON_FINITE_NAMES.iter().find(|entry| Self(entry.1) == self).map(|entry| entry.0)
    }

    /// Formats the shortest digits that round-trip, as a float32 if the value is exactly one.
    pub fn format_shortest(self) -> String {
        let narrowed = self.0 as f32;
        let is_exact_f32 = narrowed.is_finite() && f64::from(narrowed) == self.0;
        if is_exact_f32 { format!("{narrowed:?}") } else { self.to_string() }
    }

    /// Formats about four significant digits, for tables and messages. A non-zero value is never
    /// formatted as `0`.
    pub fn format_brief(self) -> String {
        let Self(value) = self;
        if !value.is_finite() {
            return value.to_string().replace("inf", "Inf");
        }
        let scientific = format!("{value:.3e}");
        let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
        let trim = |digits: &str| digits.trim_end_matches('0').trim_end_matches('.').to_owned();
        match exponent.parse::<i32>().unwrap_or_default() {
            _ if value == 0.0 => "0".to_owned(),
            3..=4 => format!("{value:.0}"),
            power @ -3..=2 => trim(&format!("{value:.*}", (3 - power) as usize)),
            _ => format!("{}e{exponent}", trim(mantissa)),
        }
    }
}

/// NaN equals NaN here, so that identical responses compare equal.
impl PartialEq for Float {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || (self.0.is_nan() && other.0.is_nan())
    }
}

/// Full precision, with the JSON names for non-finite values.
impl fmt::Display for Float {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.get_non_finite_name() {
            Some(name) => f.write_str(name),
            None => write!(f, "{:?}", self.0),
        }
    }
}

impl Serialize for Float {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.get_non_finite_name() {
            Some(name) => serializer.serialize_str(name),
            None => serializer.serialize_f64(self.0),
        }
    }
}

impl<'de> Deserialize<'de> for Float {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FloatVisitor).map(Self)
    }
}

struct FloatVisitor;

impl Visitor<'_> for FloatVisitor {
    type Value = f64;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"a number, "NaN", "Infinity" or "-Infinity""#)
    }

    fn visit_f64<E>(self, value: f64) -> Result<f64, E> {
        Ok(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<f64, E> {
        Ok(value as f64)
    }

    fn visit_u64<E>(self, value: u64) -> Result<f64, E> {
        Ok(value as f64)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<f64, E> {
        let entry = NON_FINITE_NAMES.iter().find(|entry| entry.0 == text);
        entry.map(|entry| entry.1).ok_or(E::invalid_value(de::Unexpected::Str(text), &self))
    }
}

#[cfg(feature = "openapi")]
impl utoipa::PartialSchema for Float {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        use utoipa::openapi::{ObjectBuilder, OneOfBuilder, Schema, Type};
        let names = ObjectBuilder::new().schema_type(Type::String);
        let choices = OneOfBuilder::new()
            .item(ObjectBuilder::new().schema_type(Type::Number))
            .item(names.enum_values(Some(NON_FINITE_NAMES.map(|entry| entry.0))));
        Schema::OneOf(choices.build()).into()
    }
}

#[cfg(feature = "openapi")]
impl utoipa::ToSchema for Float {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn non_finite_values_round_trip_through_json() {
        let values = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1.0].map(Float);
        let json = serde_json::to_string(&values).unwrap();
        assert_eq!(json, r#"["NaN","Infinity","-Infinity",1.0]"#);
        assert_eq!(serde_json::from_str::<[Float; 4]>(&json).unwrap(), values);
    }

    #[test]
    fn format_brief_keeps_four_digits_and_never_rounds_to_zero() {
        let cases = [
            (0.0, "0"),
            (100.0, "100"),
            (346.410_16, "346.4"),
            (65504.0, "65504"),
            (999.99, "1000"),
            (-0.001_234_56, "-0.001235"),
            (1e-5, "1e-5"),
            (5e-324, "4.941e-324"),
            (3.402_823e38, "3.403e38"),
            (f64::NEG_INFINITY, "-Inf"),
            (f64::NAN, "NaN"),
        ];
        for (value, text) in cases {
            assert_eq!(Float(value).format_brief(), text);
        }
    }
}
