//! `dump.json`, the names of tensor files, `stack.json` and `construct.json`.

use crate::support::{create_proptest_config, read_file};
use dump_core::model::{CallKind, CallTable, ModuleNesting, Phase, RecordBatch, Tensor};
use dump_core::{ReadErrorKind, Stat};
use dump_formats::msprobe::{Construct, HookKey, Stacks};
use dump_formats::{DumpFile, find_reader};
use itertools::Itertools;
use proptest::prelude::*;

const DUMP: &str = include_str!("../fixtures/msprobe/dump.json");
const STACK: &str = include_str!("../fixtures/msprobe/stack.json");
const CONSTRUCT: &str = include_str!("../fixtures/msprobe/construct.json");

/// Builds a `dump.json` from `entries`, replacing `@` with the standard members of a tensor.
fn build_dump(entries: &str) -> String {
    let tensor = r#""type": "torch.Tensor", "dtype": "torch.float32", "shape": [2, 3]"#;
    format!(r#"{{"task": "statistics", "data": {{{}}}}}"#, entries.replace('@', tensor))
}

fn read_table(json: &str) -> CallTable {
    let (table, _, errors) = CallTable::assemble(read_file("dump.json", json).batch, None);
    assert_eq!(errors, []);
    table
}

fn describe_slot(tensor: Tensor<'_>) -> String {
    let slot = format!("{}.{}", tensor.io.name(), tensor.slot);
    let item = tensor.item().map(|item| format!("[{item}]"));
    [Some(&*slot), tensor.arg(), item.as_deref()].into_iter().flatten().join(" ")
}

#[test]
fn a_real_dump_gives_its_calls_in_order() {
    let table = read_table(DUMP);
    assert_eq!(table.records().len(), DUMP.matches("torch.Tensor").count());
    let keys = DUMP.lines().filter_map(|line| line.strip_prefix("  \"")?.split('"').next());
    assert_eq!(table.calls().map(|call| call.op_name()).collect_vec(), keys.collect_vec());
    let first_nan = table.tensors().find(|tensor| tensor.infer_non_finite().nan).unwrap();
    assert_eq!(first_nan.call().op_name(), "Distributed.recv.1.forward");
    assert_eq!(describe_slot(first_nan), "output.0");
    assert_eq!(first_nan.call().arguments(), Some(r#"{"1":1}"#));
}

#[test]
fn values_are_assigned_to_slots() {
    let cases = [
        (
            r#""Cell.fc.Dense.forward.0": {"input_args": [null, {@}, [{}, [{@}]]],
                "input_kwargs": {"n": {"type": "int", "value": 1}, "mask": {@}},
                "output": [{"type": {@}}], "parameters": {"weight": {@}}}"#,
            "input.1, input.2 [1.0], input.4 mask, input.5 weight, output.0 [type]",
        ),
        (r#""Mint.add.0.backward": {"input": [{@}], "output": [null, {@}]}"#, "input.0, output.1"),
        (
            r#""Cell.fc.Dense.parameters_grad": {"bias": [{@}], "weight": [{@}]}"#,
            "output.0 bias, output.1 weight",
        ),
        (r#""x.0.debug": {@}, "y.0.debug": [1, {@}]"#, "output.0, output.1"),
        (r#""z.0.debug": {"a": [{@}]}"#, "output.0 a [0]"),
    ];
    for (entries, expected) in cases {
        assert_eq!(
            read_table(&build_dump(entries)).tensors().map(describe_slot).join(", "),
            expected
        );
    }
}

#[test]
fn arguments_become_standard_json() {
    let cases = [
        (r#"{"type": "float", "value": -Infinity}"#, Some(r#""-Infinity""#)),
        (r#"{"type": "str", "value": "NaN, \"x\""}"#, Some(r#""NaN, \"x\"""#)),
        (r#"{"type": "slice", "value": [null, null, null]}"#, Some("[null,null,null]")),
        (r#"{"type": "int", "value": 18446744073709551615}"#, Some("18446744073709551615")),
        (
            r#"{"type": "torch.ProcessGroup", "group_ranks": [2, 3], "group_id": "3f"}"#,
            Some(r#"{"group_ranks":[2,3]}"#),
        ),
        (r#"[{@}, {"type": "bool", "value": true}]"#, Some("[null,true]")),
        ("[{@}, {@}]", None),
        ("null", None),
    ];
    for (value, converted) in cases {
        let entry = format!(
            r#""Torch.f.0.forward": {{"input_args": [{{@}}, {value}], "input_kwargs": {{"k": {value}}}}}"#
        );
        let expected = converted.map(|converted| format!(r#"{{"1":{converted},"k":{converted}}}"#));
        assert_eq!(
            read_table(&build_dump(&entry)).get_call_by_index(0).arguments(),
            expected.as_deref()
        );
    }
}

#[test]
fn a_tensor_keeps_its_reported_fields() {
    let table = read_table(&build_dump(
        r#""Torch.f.0.forward": {"is_recompute": true, "output": [
            {@, "Max": true, "Min": false, "Mean": null, "md5": "b20e96b1"}, {@, "md5": "0000beef"}]}"#,
    ));
    let stats = [Stat::Count, Stat::Max, Stat::Min, Stat::Mean]
        .map(|stat| table.get_tensor_by_index(0).stats.get(stat));
    assert_eq!(stats, [Some(6.0), Some(1.0), Some(0.0), None]);
    let checksums = table.tensors().filter_map(Tensor::checksum).collect_vec();
    assert_eq!(checksums, ["crc32:b20e96b1", "xor:0000beef"]);
    assert_eq!(table.get_call_by_index(0).phase(), Some(Phase::Recomputed));
}

#[test]
fn invalid_input_does_not_affect_other_entries() {
    let build_second_entry = |value: &str| {
        build_dump(&format!(
            r#""T.a.0.forward": {{"output": [{{@}}]}}, "T.b.0.forward": {{"output": [{value}]}}"#
        ))
    };
    let huge = r#"{"type": "T", "shape": [4294967296, 4294967296]}"#;
    let cases = [
        ("{}".into(), 0, None),
        (build_dump(""), 0, None),
        (r#"{"common_dump_settings": {"dump_mode": 0}}"#.into(), 0, None),
        (format!("\u{feff}{}", build_second_entry("{@}")), 2, None),
        (build_second_entry(r#"{@, "data_name": "../../x.npy"}"#), 2, Some(ReadErrorKind::Corrupt)),
        (build_second_entry(huge), 2, Some(ReadErrorKind::TooLarge)),
        (build_second_entry(&"[".repeat(100_000)), 1, Some(ReadErrorKind::Corrupt)),
        (build_second_entry("oops"), 1, Some(ReadErrorKind::Corrupt)),
    ];
    for (json, record_count, error_kind) in cases {
        let output = read_file("dump.json", &json);
        assert_eq!(
            (output.batch.records.len(), output.get_errors().first().map(|error| error.kind)),
            (record_count, error_kind)
        );
        assert!(output.batch.records.iter().all(|record| record.file.is_none()));
    }
}

#[test]
fn entries_and_line_numbers_are_correct_across_blocks() {
    let format_entry = |n: usize, tensors| {
        format!(r#""T.é.{n}.forward": {{"output": [{}]}}"#, vec!["{@}"; tensors].join(","))
    };
    let entries = (0..5000).map(|n| format_entry(n, if n == 7 { 10_000 } else { 1 })).join(",\n");
    let output = read_file("dump.json", build_dump(&format!("{entries},\n?")));
    assert_eq!(output.batch.records.len(), 14_999);
    assert_eq!(output.get_errors()[0].line, Some(5001));
}

#[test]
fn keys_are_parsed() {
    use CallKind::*;
    let cases = [
        ("Functional.log.0.forward", Operator, "log", None, "Functional.log.0.backward"),
        ("Primitive.n.Norm.3.backward", Operator, "Norm", None, "Primitive.n.Norm.3.forward"),
        ("Cell.a.0.Dense.forward.1", Module, "Dense", Some("a.0"), "Cell.a.0.Dense.backward.1"),
        ("Module.Net.backward.0", Module, "Net", Some(""), "Module.Net.forward.0"),
        ("Cell.a.Dense.parameters_grad", Gradient, "Dense", Some("a"), "Cell.a.Dense.forward.0"),
    ];
    for (text, kind, op_type, path, counterpart) in cases {
        let key = HookKey::parse(text).unwrap();
        assert_eq!((key.kind(), key.op_type(), key.module_path()), (kind, op_type, path));
        assert_eq!([key.to_string(), key.get_counterpart().to_string()], [text, counterpart]);
    }
    assert_eq!(HookKey::parse("optimizer"), None);
}

/// Joins the records of `entries` with those that the file `names` imply.
fn assemble_with_files(entries: &str, names: &[&str]) -> CallTable {
    let mut batch: RecordBatch = read_file("dump.json", build_dump(entries)).batch;
    for name in names.iter().map(|name| format!("dump_tensor_data/{name}")) {
        let (file, source) =
            (DumpFile { name: &name, is_explicitly_selected: false }, batch.strings.intern(&name));
        batch.records.extend(find_reader(&file).unwrap().parse_file_name(
            &file,
            source,
            &mut batch.strings,
        ));
    }
    CallTable::assemble(batch, None).0
}

#[test]
fn tensor_dump_files_are_ordered_by_their_counter() {
    let names = ["Cell.b.B.forward.0.output.0_float32_9.npy", "Cell.a.A.forward.0_float16_10.npy"];
    let table = assemble_with_files("", &names);
    assert_eq!(table.calls().map(|call| format!("{}.npy", call.op_name())).collect_vec(), names);
}

#[test]
fn nan_check_marks_the_flagged_calls_and_shows_no_tensor_to_be_finite() {
    let table = read_table(&build_dump(
        r#""Torch.add.0.forward": {"output": [{@}], "is_nan": 0},
           "Torch.log.0.forward": {"output": [{@}], "is_nan": 1},
           "Torch.mul.0.forward": {"output": [{@}], "is_nan": null},
           "Torch.sync.0.forward": {"output": [], "is_nan": 1}"#,
    ));
    let flags = table.calls().map(|call| call.overflow().is_some()).collect_vec();
    assert_eq!(flags, [false, true, false]);
    assert!(table.tensors().all(|tensor| !tensor.stats.can_show_nan()));
}

#[test]
fn a_file_without_an_entry_is_identified_by_its_name() {
    let cases = [
        ("Jit.Momentum.0.forward.input.1.3.npy", "Jit.Momentum.0.forward", "input.1 [3]"),
        ("Cell.output.Dense.backward.0.output.2.pt", "Cell.output.Dense.backward.0", "output.2"),
        ("Torch.f.0.forward.kwargs.mask.pt", "Torch.f.0.forward", "input.0 mask [mask]"),
        ("Cell.a.B.parameters_grad.0.w.pt", "Cell.a.B.parameters_grad.0", "output.0 w [w]"),
        ("x.0.debug.npy", "x.0.debug", "output.0"),
        ("Module.a.0.Linear.2.input.1.pt", "Module.a.0.Linear.forward.2", "input.1"),
        ("Module.a.Linear.0.input_kwargs.x.pt", "Module.a.Linear.forward.0", "input.0 x [x]"),
        ("Aten.add.Tensor.3.output.pt", "Aten.add.Tensor.3.forward", "output.0"),
    ];
    for (name, key, expected) in cases {
        let table = assemble_with_files("", &[name]);
        assert_eq!(
            (table.get_call_by_index(0).op_name(), &*describe_slot(table.get_tensor_by_index(0))),
            (key, expected)
        );
    }
    assert!(
        find_reader(&DumpFile { name: "model_optim_rng.pt", is_explicitly_selected: false })
            .is_some_and(|reader| reader.may_be_checkpoint())
    );
}

#[test]
fn only_the_named_file_joins_an_entry() {
    let entry = r#""T.cat.0.forward": {"input_args": [[{@},
        {@, "data_name": "T.cat.0.forward.input.0.1.pt"}, {@, "data_name": "absent.pt"}]]}"#;
    let table = assemble_with_files(entry, &["T.cat.0.forward.input.0.1.pt"]);
    assert_eq!(table.tensors().map(Tensor::has_values).collect_vec(), [false, true, false]);
}

#[test]
fn stacks_are_read_in_both_forms() {
    let legacy =
        r#"{"Torch.sqrt.1.forward": ["File /a, b/train.py, line 30, in forward, \n y = f(x)"]}"#;
    for (json, key) in [STACK, legacy].into_iter().cartesian_product(["forward", "backward"]) {
        let stacks = Stacks::parse(json.as_bytes()).unwrap();
        let frame = &stacks.get_frames(&format!("Torch.sqrt.1.{key}"))[0];
        assert!(frame.file.ends_with("/train.py") && frame.code.contains('('), "{frame:?}");
        assert_eq!(frame.line, 30);
        assert_eq!(stacks.get_frames("Torch.absent.0.forward"), []);
    }
}

#[test]
fn the_module_tree_gives_parents_and_micro_steps() {
    let real = Construct::parse(CONSTRUCT.as_bytes()).unwrap();
    assert_eq!(real.get_parent("Functional.linear.1.forward"), Some("Module.fc.Linear.forward.1"));
    assert_eq!(real.get_parent("Module.fc.Linear.forward.1"), None);
    assert!(
        real.is_in_optimizer("Tensor.add_.0.forward")
            && !real.is_in_optimizer("Torch.add.0.forward")
    );
    let json = br#"{"a": "b", "b": ["", 3], "cycle": "cycle", "megatron_micro_step_number": 4}"#;
    let megatron = Construct::parse(json).unwrap();
    assert_eq!(
        ["a", "b", "cycle"].map(|key| megatron.find_micro_step(key)),
        [Some(3), Some(3), None]
    );
}

#[test]
fn the_nesting_describes_the_enclosing_modules() {
    let json = br#"{
        "Module.block.Block.backward.0": ["", 2],
        "Module.block.fc.Linear.forward.1": "Module.block.Block.backward.0",
        "Functional.linear.1.forward": "Module.block.fc.Linear.forward.1",
        "Torch.add.0.forward": ["Module.Net.forward.0", 5],
        "Torch.mul.0.forward": "Jit.step.0.forward",
        "Tensor.add_.0.forward": "optimizer",
        "Torch.norm.0.forward": "clip_grad",
        "cycle": "cycle"
    }"#;
    let construct = Construct::parse(json).unwrap();
    let cases = [
        ("Module.block.Block.backward.0", None, None, false, Some(2)),
        ("Module.block.fc.Linear.forward.1", Some("block"), Some(0), false, Some(2)),
        ("Functional.linear.1.forward", Some("block.fc"), Some(1), false, Some(2)),
        ("Torch.add.0.forward", Some(""), None, false, Some(5)),
        ("Torch.mul.0.forward", None, None, false, None),
        ("Tensor.add_.0.forward", Some("optimizer"), None, true, None),
        ("Torch.norm.0.forward", Some("clip_grad"), None, true, None),
        ("cycle", Some("cycle"), None, false, None),
        ("Torch.absent.0.forward", None, None, false, None),
    ];
    for (key, parent_path, backward_ancestor_depth, is_in_optimizer, micro_step) in cases {
        let expected =
            ModuleNesting { parent_path, backward_ancestor_depth, is_in_optimizer, micro_step };
        assert_eq!(construct.get_nesting(key), expected, "{key}");
    }
}

/// Formats `number` as Python's `json` module does.
fn format_python_float(number: f64) -> String {
    format!("{number:?}").replace("inf", "Infinity")
}

proptest! {
    #![proptest_config(create_proptest_config(200))]

    #[test]
    fn a_truncated_file_gives_its_complete_entries(length in 0..DUMP.trim_end().len()) {
        let output = read_file("dump.json", &DUMP[..length]);
        let complete = DUMP[..length].rfind("\n  }").map_or("", |end| &DUMP[..end]);
        prop_assert_eq!(output.batch.records.len(), complete.matches("torch.Tensor").count());
        prop_assert_eq!(
            output.get_errors().iter().map(|error| error.kind).collect_vec(),
            [ReadErrorKind::Truncated]
        );
    }

    #[test]
    fn a_changed_byte_does_not_affect_earlier_entries(index in 0..DUMP.len(), byte: u8) {
        let change_byte = |text: &str| {
            let mut bytes = text.as_bytes().to_vec();
            bytes[index % text.len()] = byte;
            bytes
        };
        _ = (Stacks::parse(&change_byte(STACK)), Construct::parse(&change_byte(CONSTRUCT)));
        let before = read_file("dump.json", &DUMP[..index]).batch.records;
        prop_assert!(read_file("dump.json", change_byte(DUMP)).batch.records.starts_with(&before));
    }

    #[test]
    fn a_generated_dump_is_read_back(
        calls in prop::collection::vec(
            (prop::num::f64::ANY, prop::collection::vec(0..9u64, 0..5)),
            0..20,
        ),
    ) {
        let mut entries = calls.iter().enumerate().map(|(n, (max, shape))| {
            let tensor = format!(
                r#"{{"type": "T", "shape": {shape:?}, "Max": {}}}"#,
                format_python_float(*max)
            );
            format!(r#""Mint.f.{n}.forward": {{"output": [{tensor}]}}"#)
        });
        let table = read_table(&build_dump(&entries.join(",")));
        let actual = table.tensors().map(|tensor| {
            (format_python_float(tensor.stats.get(Stat::Max).unwrap()), tensor.shape().unwrap())
        });
        let expected = calls.iter().map(|(max, shape)| (format_python_float(*max), shape.clone()));
        prop_assert_eq!(actual.collect_vec(), expected.collect_vec());
    }
}
