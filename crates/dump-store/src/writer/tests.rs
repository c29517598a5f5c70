use super::dump_writer::Writer;
use super::label::TensorLabel;
use crate::discovery::Volume;
use crate::error::Error;
use crate::store::Store;
use crate::task::TaskContext;
use dump_core::DType;
use dump_core::model::Io;
use dump_core::names::CallName;
use dump_core::values::{AxisLayout, Cursor, TensorLayout, unravel_index};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn create_label(op_name: &str, order: usize) -> TensorLabel<'_> {
    let timestamp_us = 1_700_000_000_000_000 + order as u64;
    let call = CallName { op_type: "Op", op_name, task: 3, stream: Some(7), timestamp_us };
    TensorLabel { call, io: Io::Output, slot: 1, format: Some("ND"), dtype: None }
}

/// A name, which may be too long for a file, with values in C or Fortran order.
fn generate_tensor() -> impl Strategy<Value = (String, TensorLayout, Vec<u8>)> {
    use DType::*;
    let dtypes = vec![Int8, UInt16, Int32, UInt64, Float16, BFloat16, Float32, Float64, Complex64];
    let parts = (
        "[a-z_][a-z0-9_.-]{0,300}[a-z]",
        prop::sample::select(dtypes),
        prop::collection::vec(0u64..4, 0..4),
        any::<bool>(),
    );
    parts.prop_flat_map(|(name, dtype, shape, fortran)| {
        let mut layout = TensorLayout::row_major(0, dtype, shape).unwrap();
        if fortran {
            layout.axis_layout = AxisLayout::column_major(&layout.shape);
        }
        let bytes = prop::collection::vec(any::<u8>(), layout.byte_count() as usize);
        (Just(name), Just(layout), bytes)
    })
}

/// The bytes in C order, with bfloat16 as the upper half of a float32.
fn to_host_bytes(layout: &TensorLayout, bytes: &[u8]) -> Vec<u8> {
    let padding: &[u8] = if layout.dtype == DType::BFloat16 { &[0, 0] } else { &[] };
    let element = |position| {
        let offset =
            layout.axis_layout.compute_offset(&unravel_index(position, &layout.shape)) as usize;
        [padding, &bytes[offset * layout.dtype.byte_width()..][..layout.dtype.byte_width()]]
            .concat()
    };
    (0..layout.element_count()).flat_map(element).collect()
}

proptest! {
    #![proptest_config(Config {
        cases: 48,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn written_tensors_round_trip(tensors in prop::collection::vec(generate_tensor(), 1..6)) {
        let (output, index) = (tempfile::tempdir()?, tempfile::tempdir()?);
        let writer = Writer::new(output.path(), &TaskContext::default())?;
        let directory = writer.create_directory_writer(2, "Net", 1, Some(5))?;
        for (order, (name, layout, bytes)) in tensors.iter().enumerate() {
            let values = Cursor::new(bytes, layout);
            directory.write_tensor(&create_label(name, order), values, &layout.shape)?;
        }
        directory.finish()?;

        let (store, volume) = (Store::new(index.path(), 1 << 26)?, Volume::scan(output.path())?);
        let id = "r2-i5".parse().unwrap();
        let step = store.steps.load_step(&volume.runs()[0], id, &TaskContext::default())?;
        prop_assert_eq!(step.table.records().len(), tensors.len());
        for (tensor, (name, layout, bytes)) in step.table.tensors().zip(&tensors) {
            prop_assert_eq!(tensor.call().op_name(), &**name);
            prop_assert_eq!((tensor.task, tensor.stream, tensor.slot), (Some(3), Some(7), 1));
            prop_assert_eq!(tensor.shape(), Some(layout.shape.clone()));
            let values = store.tensors.open_tensor(&step, tensor)?;
            let actual = values.create_cursor().read_bytes(0..layout.element_count())?.to_vec();
            prop_assert_eq!(actual, to_host_bytes(layout, bytes));
        }
    }
}

#[test]
fn a_failed_write_creates_no_file_and_an_existing_file_is_not_overwritten() {
    let output = tempfile::tempdir().unwrap();
    let writer = Writer::new(output.path(), &TaskContext::default()).unwrap();
    let directory = writer.create_directory_writer(0, "../..", 0, None).unwrap();
    let layout = TensorLayout::row_major(0, DType::UInt8, vec![2]).unwrap();
    let write = |name: &str, bytes: Vec<u8>| {
        directory.write_tensor(&create_label(name, 0), Cursor::new(&bytes, &layout), &[2])
    };
    assert!(matches!(write(&"cut".repeat(99), vec![1]), Err(Error::Unreadable(_))));
    write("a", vec![1, 2]).unwrap();
    assert!(matches!(write("a", vec![3, 4]), Err(Error::Unwritable { .. })));
    directory.finish().unwrap();
    let entries = output.path().join("rank_0/_._../0/constants").read_dir().unwrap();
    let contents: Vec<_> =
        entries.map(|entry| std::fs::read(entry.unwrap().path()).unwrap()).collect();
    assert!(matches!(&contents[..], [only] if only.ends_with(&[1, 2])));
}
