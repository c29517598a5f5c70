//! Serialises an id as a string, for JSON and URLs.

/// Implements serde, and with the calling crate's `openapi` feature a schema, for a type that has
/// `Display` and `FromStr`.
#[doc(hidden)]
#[macro_export]
macro_rules! impl_serde_as_string {
    ($type:ty, $example:literal, $pattern:literal) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        #[cfg(feature = "openapi")]
        impl utoipa::PartialSchema for $type {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                let builder = utoipa::openapi::ObjectBuilder::new();
                let builder = builder.schema_type(utoipa::openapi::Type::String);
                builder.pattern(Some($pattern)).examples([$example]).into()
            }
        }

        #[cfg(feature = "openapi")]
        impl utoipa::ToSchema for $type {}
    };
}
