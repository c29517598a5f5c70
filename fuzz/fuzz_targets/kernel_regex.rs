#![no_main]

use dump_core::config::{NodeName, Target, validate_dump_config};

const NAME: &str = "Default/network-Net/fc1-Dense/MatMul-op12";

libfuzzer_sys::fuzz_target!(|pattern: &str| {
    let config = serde_json::json!({"common_dump_settings": {
        "dump_mode": 1, "net_name": "Net", "iteration": "all", "input_output": 0,
        "support_device": [0], "kernels": [format!("name-regex({pattern})")],
    }});
    if let Some(config) =
        validate_dump_config(config.to_string().as_bytes(), Target::Extract).config
    {
        config.kernels.selects(&NodeName::from_full_name(NAME));
        config.kernels.selects(&NodeName::from_call("MatMul", &NAME.replace('/', "_"), None));
    }
});
