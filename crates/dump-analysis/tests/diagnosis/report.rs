//! Extracts and asserts parts of the JSON of a diagnosis.

use crate::indexed_run::diagnose_script;
use serde_json::Value;

/// Returns the origin in one line, such as `r0-i2 Exp inf operator`, or else the verdict.
pub fn summarize_verdict(report: &Value) -> String {
    let origin = &report["origin"];
    if origin.is_null() {
        return report["verdict"].as_str().unwrap().to_owned();
    }
    ["step_id", "op_type", "kind", "blame"].map(|field| origin[field].as_str().unwrap()).join(" ")
}

pub fn get_cause(report: &Value) -> &str {
    report["origin"]["cause"].as_str().unwrap()
}

/// Returns the values of `fields` for each item of `list`.
pub fn select_fields(list: &Value, fields: &[&str]) -> Value {
    let select = |item: &Value| fields.iter().map(|&field| item[field].clone()).collect::<Value>();
    list.as_array().unwrap().iter().map(select).collect()
}

/// Each case is a script and its [`summarize_verdict`].
pub fn assert_summaries(cases: &[(&str, &str)]) {
    for (script, expected) in cases {
        assert_eq!(summarize_verdict(&diagnose_script(script)), *expected, "{script}");
    }
}

/// Each case is a script and a part of its cause.
pub fn assert_causes(cases: &[(&str, &str)]) {
    for (script, expected) in cases {
        let report = diagnose_script(script);
        let cause = report["origin"]["cause"].as_str().unwrap_or("no origin");
        assert!(cause.contains(expected), "{script}: {cause}");
    }
}
