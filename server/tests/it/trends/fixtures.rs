//! Writes synthetic trainings.

use dump_testkit::Dump;

const STEPS_PER_MONITOR_FILE: u32 = 100;

/// Writes the gradients of three layers in the format of msprobe's monitor. The norm of
/// `layers.1.weight` is 50 in step 70, and all other norms are from 1 to 1.25.
pub fn write_spike_run(dump: &Dump, run_name: &str, step_count: u32) {
    for first in (0..step_count).step_by(STEPS_PER_MONITOR_FILE as usize) {
        let last = first + STEPS_PER_MONITOR_FILE - 1;
        let mut text = "vpp_stage,name,step,norm,min,max,shape\n".to_owned();
        for (step, layer) in itertools::iproduct!(first..step_count.min(last + 1), 0..3) {
            let baseline = 1.0 + f64::from((step + layer) % 3) / 8.0;
            let norm = if (layer, step) == (1, 70) { 50.0 } else { baseline };
            let (min, max) = (-norm / 4.0, norm / 4.0);
            text += &format!("0,layers.{layer}.weight,{step},{norm},{min},{max},\"[8, 8]\"\n");
        }
        let directory = format!("{run_name}/Jan03_09-39-56-rank0-6c85b1ce");
        dump.write_file(&format!("{directory}/grad_reduced_{first}-{last}.csv"), text);
    }
}

/// Builds four iterations of one weight with Momentum, with the gradient scaled by `factor`.
pub fn build_training(factor: f32) -> Dump {
    let dump = Dump::default();
    for iteration in 0..4 {
        let weight = [0.3, 0.4 + iteration as f32 / 20.0];
        let gradient = [0.3 * factor, 0.4 * factor];
        let call = "ApplyMomentum.Default_optimizer-Momentum_ApplyMomentum-op0";
        dump.select_step(0, iteration).write_call(
            call,
            &[&weight, &gradient, &[0.1], &gradient, &[0.9]],
            &weight,
        );
        dump.write_call("Parameter.fc_weight", &[], &weight);
    }
    dump
}
