//! Writes synthetic trainings.

use dump_testkit::Dump;
use itertools::Itertools;
use std::ops::Range;

const STEPS_PER_MONITOR_FILE: u32 = 100;

/// Returns a pseudorandom number from 0.8 to 1.2.
fn compute_jitter(seed: u32) -> f64 {
    let hash = seed.wrapping_mul(2_654_435_761).rotate_left(13).wrapping_mul(97);
    0.8 + 0.4 * f64::from(hash >> 22) / 1024.0
}

/// Writes the gradients of three layers in the format of msprobe's monitor. `get_factor` takes the
/// layer and the step, and scales that gradient.
pub fn write_monitor_run(
    dump: &Dump,
    run_name: &str,
    rank: u32,
    steps: Range<u32>,
    get_factor: impl Fn(u32, u32) -> f64,
) {
    for (file_index, steps) in &steps.chunk_by(|step| step / STEPS_PER_MONITOR_FILE) {
        let mut text = "vpp_stage,name,step,norm,min,max,shape\n".to_owned();
        for (step, layer) in steps.cartesian_product(0..3) {
            let norm =
                compute_jitter(step * 31 + layer * 7 + rank * 1009) * get_factor(layer, step);
            let (min, max) = (-norm / 4.0, norm / 4.0);
            text += &format!("0,layers.{layer}.weight,{step},{norm},{min},{max},\"[8, 8]\"\n");
        }
        let first = file_index * STEPS_PER_MONITOR_FILE;
        let last = first + STEPS_PER_MONITOR_FILE - 1;
        let directory = format!("{run_name}/Jan03_09-39-56-rank{rank}-6c85b1ce");
        let path = format!("{directory}/grad_reduced_{first}-{last}.csv");
        dump.write_file(&path, text.replace("NaN", "nan"));
    }
}

/// Writes the Momentum update of one weight. As in MindSpore, the inputs show the updated weight.
pub fn write_update(dump: &Dump, call_index: u32, name: &str, weight: &[f32], gradient: &[f32]) {
    let call = format!("ApplyMomentum.Default_optimizer-Momentum_ApplyMomentum-op{call_index}");
    dump.write_call(&call, &[weight, gradient, &[0.1], gradient, &[0.9]], weight);
    dump.write_call(&format!("Parameter.{name}"), &[], weight);
}

/// Builds four iterations of two layers, of which the first is healthy. `get_second_layer` takes
/// the iteration, and returns the weight and the gradient of the second.
pub fn build_training(get_second_layer: impl Fn(f32) -> ([f32; 2], [f32; 2])) -> Dump {
    let dump = Dump::default();
    for iteration in 0..4 {
        dump.select_step(0, iteration);
        let first_weight = [0.5 - iteration as f32 / 100.0, -0.25];
        write_update(&dump, 0, "fc1_weight", &first_weight, &[0.1, 0.02]);
        let (weight, gradient) = get_second_layer(iteration as f32);
        write_update(&dump, 1, "fc2_weight", &weight, &gradient);
    }
    dump
}
