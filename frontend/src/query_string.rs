//! Conversion between flat structs and URL query strings.

use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn encode_query(fields: &impl Serialize) -> String {
    let encoded = serde_urlencoded::to_string(fields).unwrap_or_default();
    // Commas and colons are legal in a query string, and keep slices readable.
    encoded.replace("%2C", ",").replace("%3A", ":")
}

/// Encodes only the fields that differ from their defaults.
pub fn encode_non_default_query<Q: Serialize + Default>(fields: &Q) -> String {
    let defaults = encode_query(&Q::default());
    let encoded = encode_query(fields);
    split_pairs(&encoded).filter(|pair| !split_pairs(&defaults).contains(pair)).join("&")
}

/// Decodes `query`. A field whose value does not parse takes its default.
pub fn decode_query<Q: DeserializeOwned + Default>(query: &str) -> Q {
    let parse = |text: &str| serde_urlencoded::from_str::<Q>(text).ok();
    let valid_pairs = split_pairs(query).filter(|pair| parse(pair).is_some()).join("&");
    parse(&valid_pairs).unwrap_or_default()
}

/// Removes from `query` every key that occurs in the query string `removed`, and appends `added`.
pub fn replace_query_pairs(query: &str, removed: &str, added: &str) -> String {
    let is_removed = |pair: &str| split_pairs(removed).any(|other| get_key(other) == get_key(pair));
    split_pairs(query).filter(|pair| !is_removed(pair)).chain(split_pairs(added)).join("&")
}

/// Returns `path?query`, or `path` if `query` is empty.
pub fn join_path_and_query(path: &str, query: &str) -> String {
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}

fn split_pairs(query: &str) -> impl Iterator<Item = &str> {
    query.split('&').filter(|pair| !pair.is_empty())
}

fn get_key(pair: &str) -> &str {
    pair.split_once('=').map_or(pair, |(key, _)| key)
}

#[cfg(test)]
mod tests {
    use super::*;
    use dump_api::TableQuery;

    #[test]
    fn decoding_ignores_only_invalid_values() {
        let query: TableQuery =
            decode_query("sort=colour&name=a%26b+c&graph=x&non_finite=true&other=1");
        assert_eq!(encode_non_default_query(&query), "name=a%26b+c&non_finite=true");
    }

    #[test]
    fn replacing_pairs_preserves_other_keys() {
        let query = replace_query_pairs("scope=a&name=x&io=input", "name=&io=input", "name=y");
        assert_eq!(query, "scope=a&name=y");
    }
}
