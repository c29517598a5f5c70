//! File names, and which files the readers match.

use crate::support::{create_proptest_config, describe_tensors, read_file};
use dump_core::model::{Io, StringInterner};
use dump_core::names::{CallName, FileNameMapping, LegacyTensorName, TensorName};
use dump_core::{DType, ReadErrorKind};
use dump_formats::{DumpFile, find_reader};
use dump_testkit::encode_f32;
use itertools::Itertools;
use proptest::prelude::*;

/// Formats the record that the file name `name` implies.
fn describe_file_name(name: &str) -> String {
    let (file, mut strings) =
        (DumpFile { name, is_explicitly_selected: false }, StringInterner::default());
    let record = find_reader(&file)
        .unwrap()
        .parse_file_name(&file, strings.intern(name), &mut strings)
        .unwrap();
    let ids = [record.task.map(u64::from), record.stream.map(u64::from), record.timestamp_us];
    let ids = ids.iter().map(|id| id.map_or("-".into(), |id| id.to_string())).join(" ");
    let (format, dtype) = (
        record.format.map_or("-", |format| &strings[format]),
        record.dtype.map_or("-", DType::name),
    );
    let (op_type, op_name, io) =
        (&strings[record.op_type], &strings[record.op_name], record.io.name());
    format!("{:?} {op_type} {op_name} {ids} {io}.{} {format} {dtype}", record.kind, record.slot)
}

#[test]
fn every_naming_scheme_gives_its_fields() {
    let table = "
        Conv2D.Conv2D-op12.0.0.1623124369613540.output.0.DefaultFormat.float16.npy
        Operator Conv2D Conv2D-op12 0 0 1623124369613540 output.0 DefaultFormat float16
        FusionOp_Conv2DBackpropInput_ReluGradV2.ReluGradV2-op2739.31.9.1630556346146690.input.0.NC1HWC0.npy
        Operator FusionOp_Conv2DBackpropInput_ReluGradV2 ReluGradV2-op2739 31 9 1630556346146690 input.0 NC1HWC0 -
        Conv2D.Default_network-WithLossCell__backbone-AlexNet_conv3-Conv2d_Conv2D-op12.2.7.161243956333802
        Operator Conv2D Default_network-WithLossCell__backbone-AlexNet_conv3-Conv2d_Conv2D-op12 2 7 161243956333802 output.0 - -
        Conv2D.Default_Conv2D-op12.2.7.161243956333802.input.1.384x256x3x3.npy
        Operator Conv2D Default_Conv2D-op12 2 7 161243956333802 input.1 - -
        Conv2D.Conv2D_lxslice1.2.9.1670205069987340.4.330.0.0
        Operator Conv2D Conv2D_lxslice1 2 9 1670205069987340 output.0 - -
        Conv2D.Conv2D_lxslice1.2.9.1670205069987340.4.330.0.0.input.2.npy
        Operator Conv2D Conv2D_lxslice1 2 9 1670205069987340 input.2 - -
        Conv2D.Conv2D-op1.2.1670205069987340
        Operator Conv2D Conv2D-op1 2 - 1670205069987340 output.0 - -
        aclnnAddmm_0_MatMulV2.MatMulV2.2.9.1670205069987340
        Operator MatMulV2 aclnnAddmm_0_MatMulV2 2 9 1670205069987340 output.0 - -
        Add.Add-op1.2.9.1670205069987340.input.1.2_3.float16.FRACTAL_NZ.bin
        Operator Add Add-op1 2 9 1670205069987340 input.1 FRACTAL_NZ float16
        RefDAata.accum_bias1.6.10.1735011096424907.output.0.ND.FLOAT.npy
        Operator RefDAata accum_bias1 6 10 1735011096424907 output.0 ND float32
        Sub.Default_network-TrainOneStepCell_Sub-op0.10.10.1735011096427368.input.0.ND.BF16
        Operator Sub Default_network-TrainOneStepCell_Sub-op0 10 10 1735011096427368 input.0 ND bfloat16
        BatchMatMul.Gradients_Default_BatchMatMul-op3.0.0.1798917826806666.input.3.DefaultFormat.Bool.npy
        Operator BatchMatMul Gradients_Default_BatchMatMul-op3 0 0 1798917826806666 input.3 DefaultFormat bool
        Parameter.attn_key_weight.0.0.1798917826832530.output.0.DefaultFormat.Float32.npy
        Parameter Parameter attn_key_weight 0 0 1798917826832530 output.0 DefaultFormat float32
        Parameter.layers.0.1.weight.0.0.1623124369613540.output.0.DefaultFormat.npy
        Parameter Parameter layers.0.1.weight 0 0 1623124369613540 output.0 DefaultFormat -
        Parameter.cst7.0.0.1623124369613540.output.0.DefaultFormat.npy
        Constant Parameter cst7 0 0 1623124369613540 output.0 DefaultFormat -
        Default--network-WithLossCell--ReLUV2-op300_output_1_shape_256_kNumberTypeUInt32_DefaultFormat.bin
        Operator ReLUV2 Default--network-WithLossCell--ReLUV2-op300 - - - output.1 DefaultFormat uint32
        moments.fc3.bias_output_0_shape_10_Float32_DefaultFormat.bin
        Parameter Parameter moments.fc3.bias - - - output.0 DefaultFormat float32
        my_loss_bfloat16_12.npy
        Standalone Tensor my_loss_bfloat16_12 - - - output.0 - bfloat16
        12345.npy
        Standalone Tensor 12345 - - - output.0 - -";
    for (name, expected) in table.trim().lines().map(str::trim).tuples() {
        assert_eq!(describe_file_name(name), expected);
    }
}

#[test]
fn unrelated_files_have_no_reader() {
    let names = "net-1_100.ckpt pytorch_model.bin train.log results.csv config.json mapping.csv \
                 LICENSE 12345 libm.so.6.0.1 Add.Add-op0.json events.out.tfevents.1700000000.host.1.0 \
                 A.b.1.2.1670205069987340.l1buffer.0.bin A.b.1.2.1670205069987340.space.0.bin \
                 A.b.1.2.1670205069987340.output.0.ND.npy.tmp ms_execution_order_graph_0.csv";
    for name in names.split(' ') {
        assert!(find_reader(&DumpFile { name, is_explicitly_selected: false }).is_none(), "{name}");
    }
}

#[test]
fn raw_files_take_their_shape_from_their_name() {
    let call = "A.b.1.2.1670205069987340.input.0";
    let data = encode_f32(&[1.0, 2.0]);
    let cases = [
        (
            "w_output_0_shape_2_1_Float32_NCHW.bin".into(),
            &data[..],
            "float32 NCHW [2, 1] [1.0, 2.0]",
        ),
        ("w_output_0_shape_0_Float32_NCHW.bin".into(), &data[..4], "float32 NCHW [] [1.0]"),
        (format!("{call}.1_2.float32.ND.bin"), &data[..], "float32 ND [1, 2] [1.0, 2.0]"),
        (format!("{call}.ND.BF16"), b"\x80\x3f\x00\x40", "bfloat16 ND [2] [1.0, 2.0]"),
    ];
    for (name, bytes, expected) in cases {
        assert_eq!(describe_tensors(&name, bytes), [expected]);
        assert_eq!(
            read_file(&name, &bytes[1..]).get_errors()[0].kind,
            ReadErrorKind::Truncated,
            "{name}"
        );
    }
    let oversized = read_file("w_output_0_shape_1_Float32_NCHW.bin", &data);
    assert_eq!(oversized.get_errors()[0].kind, ReadErrorKind::Corrupt);
}

#[test]
fn a_mapping_gives_the_long_name_of_a_file_and_of_its_conversions() {
    let call = "A.d.1.2.1700000000000000";
    let mapping = FileNameMapping::parse(
        format!("\u{feff}1.npy,A.b,c.npy\r\n\r\n\"22\";\"{call}\"\n").as_bytes(),
    );
    assert_eq!(mapping.find_original_name("1.npy").as_deref(), Some("A.b,c.npy"));
    assert_eq!(mapping.find_original_name("22.input.0.npy"), Some(format!("{call}.input.0.npy")));
    assert_eq!(mapping.find_original_name("3.npy"), None);
}

#[test]
fn a_mapping_tolerates_spreadsheet_formatting_and_ignores_empty_names() {
    let variants = [
        "x\r12.npy,Op.b.npy\ry",
        "12.npy,Op.b.npy,",
        "12.npy,Op.b.npy,seen",
        "Op.b.npy,12.npy",
        "0;12.npy;Op.b.npy",
    ];
    for text in variants {
        assert_eq!(
            FileNameMapping::parse(text.as_bytes()).find_original_name("12.npy").as_deref(),
            Some("Op.b.npy"),
            "{text}"
        );
    }
    assert_eq!(FileNameMapping::parse(b"12.npy,\n").find_original_name("12.npy"), None);
}

proptest! {
    #![proptest_config(create_proptest_config(300))]

    #[test]
    fn names_round_trip(
        op_type in prop::sample::select(vec!["Add", "Parameter", "FusionOp_A_B"]),
        components in prop::collection::vec(
            prop::sample::select(vec!["fc", "0", "12", "input", "output", "_shape_", "é", "Add-op3"]),
            1..5,
        ),
        (task, stream, slot) in (any::<u32>(), any::<u32>(), 0..100u32),
        timestamp_us in 10u64.pow(14)..10u64.pow(17),
        io in prop::sample::select(vec![Io::Input, Io::Output]),
        format in prop::sample::select(vec!["ND", "FRACTAL_Z_3D", "NC1HWC0_C04"]),
        dtype in prop::sample::select(DType::all().collect::<Vec<_>>()),
        shape in prop::collection::vec(1..500u64, 1..5),
    ) {
        let op_name = &components.join(".");
        let call = CallName { op_type, op_name, task, stream: Some(stream), timestamp_us };
        let prefix = format!("{op_type}.{op_name}.{task}.{stream}.{timestamp_us}");
        let suffixed = format!("{prefix}.4.330.0.0");
        prop_assert_eq!([CallName::parse(&prefix), CallName::parse(&suffixed)], [Some(call); 2]);

        let dims = shape.iter().join("_");
        let bare = TensorName { call, io, slot, format: None, dtype: None, shape: None };
        let formatted = TensorName { format: Some(format), ..bare.clone() };
        let typed = TensorName { dtype: Some(dtype), ..formatted.clone() };
        let cases = [
            (
                format!(".{}", shape.iter().join("x")),
                TensorName { shape: Some(shape.clone()), ..bare.clone() },
            ),
            (
                format!(".{dims}.{dtype}.{format}"),
                TensorName { shape: Some(shape.clone()), ..typed.clone() },
            ),
            (format!(".{format}.{dtype}"), typed),
            (format!(".{format}"), formatted),
            (String::new(), bare),
        ];
        for (suffix, expected) in cases {
            let stem = format!("{prefix}.{}.{slot}{suffix}", io.name());
            prop_assert_eq!(TensorName::parse(&stem), Some(expected));
        }

        let op_name = &format!("{op_name}--{op_type}-op{task}");
        let stem = format!("{op_name}_{}_{slot}_shape_{dims}_Float16_{format}", io.name());
        let dtype = Some(DType::Float16);
        let expected = LegacyTensorName { op_type, op_name, io, slot, shape, dtype, format };
        prop_assert_eq!(LegacyTensorName::parse(&stem), Some(expected));
    }
}
