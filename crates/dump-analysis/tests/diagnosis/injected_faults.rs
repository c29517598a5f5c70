//! Random graphs with masks and replaced values, into which one fault is injected.

use crate::indexed_run::diagnose_path;
use crate::report::summarize_verdict;
use dump_testkit::Dump;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

const INF: f32 = f32::INFINITY;

type Vector = [f32; 4];
/// What a node does, and which earlier nodes it reads.
type Node = (u8, Index, Index);

struct Writer<'a> {
    dump: &'a Dump,
    call_count: usize,
}

impl Writer<'_> {
    fn write_call(&mut self, op: &str, inputs: &[&Vector], output: Vector) -> Vector {
        let inputs: Vec<&[f32]> = inputs.iter().map(|input| &input[..]).collect();
        self.call_count += 1;
        self.dump.write_call(&format!("{op}.Default_{op}-op{}", self.call_count), &inputs, &output);
        output
    }

    fn write_binary(
        &mut self,
        op: &str,
        a: Vector,
        b: Vector,
        combine: fn(f32, f32) -> f32,
    ) -> Vector {
        self.write_call(op, &[&a, &b], std::array::from_fn(|index| combine(a[index], b[index])))
    }

    fn write_add(&mut self, a: Vector, b: Vector) -> Vector {
        self.write_binary("Add", a, b, |a, b| a + b)
    }

    fn write_node(&mut self, kind: u8, a: Vector, b: Vector) -> Vector {
        match kind {
            0 => self.write_add(a, b),
            1 => self.write_binary("Mul", a, [0.5, -0.7, 0.9, 0.3], |a, b| a * b),
            2 => self.write_call("Sin", &[&a], a.map(f32::sin)),
            3 => {
                let scores = self.write_add(a, [0.0, 0.0, -INF, 0.0]);
                let max_score = scores.into_iter().fold(-INF, f32::max);
                let weights = scores.map(|score| (score - max_score).exp());
                self.write_call(
                    "Softmax",
                    &[&scores],
                    weights.map(|w| w / weights.iter().sum::<f32>()),
                )
            }
            _ => {
                let mean =
                    self.write_binary("Div", [1.0, 0.0, 2.0, 3.0], [2.0, 0.0, 1.0, 4.0], |a, b| {
                        a / b
                    });
                let mean = self.write_call("NanToNum", &[&mean], mean.map(|value| value.max(0.0)));
                self.write_add(a, mean)
            }
        }
    }

    /// Shifts the first element, out of the range of `op` if `is_faulty` is set.
    fn write_fault(&mut self, op: &str, value: Vector, is_faulty: bool) -> Vector {
        let bounded = self.write_call("Cos", &[&value], value.map(f32::cos));
        let (shift, apply): (f32, fn(f32) -> f32) = match op {
            "Exp" => (200.0, f32::exp),
            "Log" => (-9.0, f32::ln),
            _ => (-9.0, f32::sqrt),
        };
        let input = self.write_add(bounded, [if is_faulty { shift } else { 2.0 }, 2.0, 2.0, 2.0]);
        self.write_call(op, &[&input], input.map(apply))
    }

    /// Writes one iteration, and returns its loss.
    fn write_iteration(
        &mut self,
        nodes: &[Node],
        fault_site: (usize, &str),
        seed: f32,
        is_faulty: bool,
    ) -> f32 {
        let mut values = vec![[0.3, -1.1, 0.7, 1.9].map(|value| value + seed)];
        for (index, (kind, a, b)) in nodes.iter().enumerate() {
            let value = self.write_node(*kind, *a.get(&values), *b.get(&values));
            values.push(if index == fault_site.0 {
                self.write_fault(fault_site.1, value, is_faulty)
            } else {
                value
            });
        }
        let total = values.into_iter().reduce(|a, b| self.write_add(a, b)).unwrap();
        let loss = total.iter().sum();
        self.dump.write_call("ReduceSum.Default_ReduceSum-op0", &[&total], &[loss]);
        loss
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 48,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        max_shrink_iters: 64,
        ..Config::default()
    })]

    #[test]
    fn only_the_injected_fault_is_found(
        nodes in prop::collection::vec((0..5u8, any::<Index>(), any::<Index>()), 1..16),
        fault_index in any::<Index>(),
        op in prop::sample::select(&["Exp", "Log", "Sqrt"][..]),
        // Iteration 3 is not written, so it selects a run without a fault.
        fault_iteration in 0..4u32,
    ) {
        let dump = Dump::default();
        for iteration in 0..3 {
            let mut writer = Writer { dump: dump.select_step(0, iteration), call_count: 0 };
            let (fault_site, is_faulty) = ((fault_index.index(nodes.len()), op), iteration == fault_iteration);
            let loss = writer.write_iteration(&nodes, fault_site, iteration as f32 / 8.0, is_faulty);
            prop_assert_eq!(loss.is_finite(), !is_faulty);
        }
        let kind = if op == "Exp" { "inf" } else { "nan" };
        let expected = if fault_iteration == 3 { "clean".into() } else { format!("r0-i{fault_iteration} {op} {kind} operator") };
        prop_assert_eq!(summarize_verdict(&diagnose_path(dump.path())), expected);
    }
}
