"""Finding a tensor, and reading it into NumPy."""

import struct

import numpy as np
import pandas as pd
import polars as pl
import pytest

import dumpscope
from workloads import iteration_dir
from workloads.tensors import field, varint

VALUES = np.random.default_rng(1).standard_normal((4, 18, 35), dtype=np.float32)
KEYS = [
    *[(), ..., 0, -1, (1, 2, 3), (1, 2, 3, ...), np.int64(2), (0, slice(2, 5))],
    *[(..., 17), slice(3, 3), slice(None, None, -2), (slice(1, 99), slice(None), slice(33, 2, -7))],
]


def save_tensor(directory, values):
    np.save(directory / "values.npy", values)
    return dumpscope.read_file(directory / "values.npy")


def write_fractal_nz(run, values):
    """Writes an Ascend container with NaN in the padding of its 16 x 16 tiles."""
    padded = np.pad(values, [(0, 0), (0, 14), (0, 13)], constant_values=np.nan)
    tiles = padded.reshape(4, 2, 16, 3, 16).transpose(0, 3, 1, 2, 4)
    shape, host_shape = (field(1, b"".join(map(varint, x.shape))) for x in (tiles, values))
    parts = [(1, 1), (2, 29), (3, shape), (6, tiles.nbytes), (7, host_shape)]
    header = field(1, b"2.0") + field(3, b"".join(field(*part) for part in parts))
    content = struct.pack("<Q", len(header)) + header + tiles.tobytes()
    (iteration_dir(run) / "MatMul.MatMul-op0.0.0.1700000000000000").write_bytes(content)


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_a_slice_of_fractal_nz_equals_numpys_in_host_layout(tmp_path, key):
    write_fractal_nz(tmp_path, VALUES)
    tensor = dumpscope.open(tmp_path).read_tensor("MatMul-op0")
    assert (tensor.row.format, tensor.shape) == ("FRACTAL_NZ", VALUES.shape)
    np.testing.assert_array_equal(tensor[key], VALUES[key], strict=True)
    assert type(tensor[key]) is type(VALUES[key])


def test_bfloat16_becomes_float32_without_loss(tmp_path):
    # Every bit pattern, in several chunks of which the last is partial.
    bits = np.arange(2_500_000).astype(np.uint16)
    path = iteration_dir(tmp_path) / "Cast.Cast-op0.0.0.1.output.0.DefaultFormat.BFloat16.npy"
    np.save(path, bits)
    path.write_bytes(path.read_bytes().replace(b"<u2", b"<E2", 1))
    tensor = dumpscope.open(tmp_path).read_tensor("Cast-op0")
    assert (tensor.stored_dtype, tensor.dtype) == ("bfloat16", np.float32)
    is_number = ~np.isnan(tensor)
    expected = bits.astype(np.uint32) << 16
    assert np.array_equal(is_number, ~np.isnan(expected.view(np.float32)))
    assert np.array_equal(tensor.to_numpy().view(np.uint32)[is_number], expected[is_number])


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", ">f8", "complex64"])
@pytest.mark.parametrize("shape", [(), (0, 3), (3, 5)])
def test_a_file_reads_as_numpy_loads_it(tmp_path, dtype, shape):
    values = np.arange(np.prod(shape, dtype=int)).astype(dtype).reshape(shape, order="F")
    array = save_tensor(tmp_path, values).to_numpy()
    np.testing.assert_array_equal(array, values.astype(values.dtype.newbyteorder("=")), strict=True)
    assert array.flags.writeable


def test_a_file_with_several_tensors_needs_a_name(tmp_path):
    np.savez_compressed(tmp_path / "all.npz", first=VALUES, second=-VALUES)
    assert np.array_equal(dumpscope.read_file(tmp_path / "all.npz", "second"), -VALUES)
    with pytest.raises(dumpscope.InvalidArgumentError, match="first, second"):
        dumpscope.read_file(tmp_path / "all.npz")


def test_a_slice_of_a_huge_tensor_is_read_alone(huge_file):
    assert dumpscope.read_file(huge_file)[5, 2:5].tolist() == [0, 7, 0]


def test_a_tensor_works_as_a_read_only_array(tmp_path):
    tensor = save_tensor(tmp_path, VALUES)
    assert (len(tensor), tensor.ndim, tensor.nbytes) == (4, 3, VALUES.nbytes)
    assert np.array_equal(2 * tensor - tensor, VALUES)
    assert np.array_equal(list(tensor), VALUES)
    assert (tensor.max(), np.mean(tensor)) == (VALUES.max(), VALUES.mean())
    with pytest.raises(TypeError, match="read-only"):
        tensor += 1
    with pytest.raises(ValueError, match="read-only"):
        tensor.sort()


@pytest.mark.parametrize("key", [4, (0, 0, 0, 0), slice(0, 1, 0), [0, 1], None, True, 1.0, "0"])
def test_an_invalid_index_is_an_index_error(tmp_path, key):
    with pytest.raises(dumpscope.InvalidSliceError):
        save_tensor(tmp_path, VALUES)[key]


def test_a_file_that_shrinks_is_unreadable(tmp_path):
    tensor = save_tensor(tmp_path, np.zeros(100_000))
    (tmp_path / "values.npy").write_bytes(b"")
    with pytest.raises(dumpscope.UnreadableFileError, match="values.npy"):
        tensor.to_numpy()


def test_a_row_or_a_location_selects_its_tensor(dumps):
    volume = dumpscope.open(dumps)
    stats = volume.query_stats(op_type="MatMul")
    rows = pl.DataFrame(stats).to_dicts()[::20]
    rows += pd.DataFrame.from_arrow(stats).to_dict("records")[::21]
    assert len({row["run"] for row in rows}) == 4
    for row in [*rows, vars(volume.diagnose().origin)]:
        tensor = volume.read_tensor(row)
        np.testing.assert_array_equal(tensor, np.load(dumps / row["file"]))
        assert volume.read_tensor(tensor.row).row.file == row["file"]


def test_a_location_selects_its_counterpart_in_another_run(dumps):
    divergence = dumpscope.open(dumps / "perturbed").compare(dumps / "healthy").first_divergence
    row = dumpscope.open(dumps / "healthy").read_tensor(divergence, iteration=3, io="input").row
    assert (row.run, row.op_name, row.iteration) == ("healthy", divergence.op_name, 3)
    assert row.io == "input"


def test_an_ambiguous_lookup_names_the_missing_argument(nan_run):
    with pytest.raises(dumpscope.InvalidArgumentError, match=r"set iteration \(0, 1, …\)$"):
        nan_run.read_tensor(nan_run.diagnose().origin.op_name)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"iteration": 9}, "ranks 0; iterations 0-3"),
        ({"slot": 5}, "has no output.5; its tensors are input.0, output.0"),
        ({"occurrence": 1}, "graph, op_type and occurrence"),
        ({"op_name": "mlp exp"}, "similar names: .*Exp-op0"),
        ({"op_name": "Absent"}, "no call has the op_name Absent$"),
    ],
)
def test_a_failed_lookup_says_what_the_dump_has(nan_run, arguments, message):
    with pytest.raises(dumpscope.TensorNotFoundError, match=message):
        nan_run.read_tensor(**{"op_name": nan_run.diagnose().origin.op_name, **arguments})
