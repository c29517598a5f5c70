//! Random graphs, rewritten in ways that keep their result, with and without one fault.

use crate::fixtures::{generate_values, scale_values, zip_values};
use crate::harness::{DEFAULT, RunPair};
use dump_testkit::Dump;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// Every tensor but a scalar is a square matrix of this size.
const WIDTH: usize = 8;

type Values = Vec<f32>;

#[derive(Clone, Copy, Debug)]
enum BlockKind {
    /// `0.3 * (x @ weight)`. Its rewrite moves the scale before the product.
    Projection,
    /// `x * weight + skip`. Its rewrite fuses the two operators.
    Affine,
    /// `tanh(x) * sigmoid(skip)`. Its rewrite reorders the branches and commutes the product.
    Gate,
    /// `skip - (-x)`. Its rewrite is one addition.
    Residual,
}

#[derive(Clone, Copy, Debug)]
struct Block {
    kind: BlockKind,
    /// Selects the earlier result that is the block's second operand.
    skip: prop::sample::Index,
    is_rewritten: bool,
    is_renamed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    /// The block's last kernel returns 1.05 times its result.
    WrongKernel,
    /// The block's result passes through an operator that the reference lacks.
    InsertedOperator,
    /// The block's last operator is replaced by a cosine.
    ReplacedOperator,
}

/// Writes the calls of one block.
struct BlockWriter<'a> {
    dump: &'a Dump,
    scope: String,
    fault: Option<Fault>,
}

impl BlockWriter<'_> {
    fn write_call(&self, operator: &str, inputs: &[&[f32]], output: Values) -> Values {
        let name = format!("{operator}.{}_{operator}-op0", self.scope);
        let write = |port: &str, values: &[f32]| {
            let shape: &[u64] = if values.len() == 1 { &[] } else { &[WIDTH as u64; 2] };
            self.dump.write_tensor(&name, port, shape, values);
        };
        for (slot, input) in inputs.iter().enumerate() {
            write(&format!("input.{slot}"), input);
        }
        write("output.0", &output);
        output
    }

    /// Like [`Self::write_call`], with the block's fault.
    fn write_last_call(&self, operator: &str, inputs: &[&[f32]], output: Values) -> Values {
        match self.fault {
            None => self.write_call(operator, inputs, output),
            Some(Fault::WrongKernel) => {
                self.write_call(operator, inputs, scale_values(&output, 1.05))
            }
            Some(Fault::InsertedOperator) => {
                let output = self.write_call(operator, inputs, output);
                self.write_call("Sin", &[&output], map_values(&output, |x| (2.0 * x).sin()))
            }
            Some(Fault::ReplacedOperator) => {
                self.write_call("Cos", &inputs[..1], map_values(inputs[0], f32::cos))
            }
        }
    }

    fn write_block(
        &self,
        kind: BlockKind,
        is_rewritten: bool,
        [x, skip, weight]: [&[f32]; 3],
    ) -> Values {
        const SCALE: f32 = 0.3;
        let multiply = |left: &[f32], right: &[f32]| zip_values(left, right, |a, b| a * b);
        let add = |left: &[f32], right: &[f32]| zip_values(left, right, |a, b| a + b);
        let write_tanh = || self.write_call("Tanh", &[x], map_values(x, f32::tanh));
        let write_sigmoid =
            || self.write_call("Sigmoid", &[skip], map_values(skip, |x| 1.0 / (1.0 + (-x).exp())));
        match (kind, is_rewritten) {
            (BlockKind::Projection, false) => {
                let product = self.write_call("MatMul", &[x, weight], multiply_matrices(x, weight));
                self.write_last_call("Mul", &[&product, &[SCALE]], scale_values(&product, SCALE))
            }
            (BlockKind::Projection, true) => {
                let scaled = self.write_call("Mul", &[x, &[SCALE]], scale_values(x, SCALE));
                self.write_last_call(
                    "MatMul",
                    &[&scaled, weight],
                    multiply_matrices(&scaled, weight),
                )
            }
            (BlockKind::Affine, false) => {
                let product = self.write_call("Mul", &[x, weight], multiply(x, weight));
                self.write_last_call("Add", &[&product, skip], add(&product, skip))
            }
            (BlockKind::Affine, true) => {
                let fused = (0..x.len()).map(|index| x[index].mul_add(weight[index], skip[index]));
                self.write_last_call("FusedAffine", &[x, weight, skip], fused.collect())
            }
            (BlockKind::Gate, false) => {
                let (value, gate) = (write_tanh(), write_sigmoid());
                self.write_last_call("Mul", &[&value, &gate], multiply(&value, &gate))
            }
            (BlockKind::Gate, true) => {
                let (gate, value) = (write_sigmoid(), write_tanh());
                self.write_last_call("Mul", &[&gate, &value], multiply(&gate, &value))
            }
            (BlockKind::Residual, false) => {
                let negated = self.write_call("Neg", &[x], scale_values(x, -1.0));
                self.write_last_call("Sub", &[skip, &negated], add(skip, x))
            }
            (BlockKind::Residual, true) => self.write_last_call("Add", &[x, skip], add(x, skip)),
        }
    }
}

fn map_values(values: &[f32], function: impl Fn(f32) -> f32) -> Values {
    values.iter().copied().map(function).collect()
}

fn multiply_matrices(left: &[f32], right: &[f32]) -> Values {
    let compute_element = |index: usize| {
        let (row, column) = (index / WIDTH, index % WIDTH);
        (0..WIDTH).map(|k| left[row * WIDTH + k] * right[k * WIDTH + column]).sum()
    };
    (0..WIDTH * WIDTH).map(compute_element).collect()
}

/// Only the target has the rewrites and `fault`, which is in the block of that index.
fn create_runs(blocks: &[Block], fault: Option<(usize, Fault)>) -> RunPair {
    RunPair::new(|dump, is_target| {
        let mut results =
            vec![generate_values(0, WIDTH * WIDTH), generate_values(1, WIDTH * WIDTH)];
        for (index, block) in blocks.iter().enumerate() {
            let class = if is_target && block.is_renamed { "Renamed" } else { "Block" };
            let writer = BlockWriter {
                dump,
                scope: format!("Default_{index}-{class}"),
                fault: fault.filter(|&(at, _)| is_target && at == index).map(|(_, fault)| fault),
            };
            let (x, earlier) = results.split_last().unwrap();
            let weight = generate_values(100 + index as u64, WIDTH * WIDTH);
            let operands = [&x[..], block.skip.get(earlier), &weight];
            results.push(writer.write_block(block.kind, is_target && block.is_rewritten, operands));
        }
    })
}

fn generate_blocks() -> impl Strategy<Value = Vec<Block>> {
    use BlockKind::{Affine, Gate, Projection, Residual};
    let kind = prop::sample::select(vec![Projection, Affine, Gate, Residual]);
    let block = (kind, any::<prop::sample::Index>(), any::<bool>(), any::<bool>()).prop_map(
        |(kind, skip, is_rewritten, is_renamed)| Block { kind, skip, is_rewritten, is_renamed },
    );
    prop::collection::vec(block, 2..10)
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(17), ..Config::with_cases(80) })]

    #[test]
    fn rewrites_that_keep_the_result_are_no_divergence(blocks in generate_blocks()) {
        let verdict = create_runs(&blocks, None).get_verdict(DEFAULT);
        prop_assert!(verdict == "identical" || verdict == "close", "{verdict}");
    }

    #[test]
    fn a_fault_among_rewrites_is_located(
        blocks in generate_blocks(),
        position in any::<prop::sample::Index>(),
        fault in prop::sample::select(vec![Fault::WrongKernel, Fault::InsertedOperator, Fault::ReplacedOperator]),
    ) {
        let index = position.index(blocks.len());
        let verdict = create_runs(&blocks, Some((index, fault))).get_verdict(DEFAULT);
        prop_assert!(verdict.starts_with(&format!("Default_{index}-")), "block {index}: {verdict}");
    }
}
