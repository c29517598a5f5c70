//! The text of the advice on what to dump next.

use crate::diagnosis::findings::DumpAdvice;
use dump_core::{Message, message};

pub fn render_advice(advice: DumpAdvice) -> Message {
    match advice {
        DumpAdvice::EarlierIterations => message!(
            "diagnosis.advice_earlier_iterations",
            "Dump the iterations before, from the last one whose loss was finite."
        ),
        DumpAdvice::WeightUpdates => message!(
            "diagnosis.advice_weight_updates",
            "Dump every operator since the weight was last seen finite."
        ),
        DumpAdvice::SenderRanks => message!(
            "diagnosis.advice_sender_ranks",
            "Dump this iteration on the ranks that sent the value."
        ),
        DumpAdvice::Producers => {
            message!("diagnosis.advice_producers", "Dump the operators that feed this call.")
        }
        DumpAdvice::OriginTensors => message!(
            "diagnosis.advice_origin_tensors",
            "To see the elements, dump this call's inputs and outputs as tensors."
        ),
        DumpAdvice::InnerCalls => message!(
            "diagnosis.advice_inner_calls",
            "Dump the calls inside the modules of this iteration."
        ),
        DumpAdvice::UnhookedOperator => message!(
            "diagnosis.advice_unhooked_operator",
            "msprobe does not hook the operator that feeds this call. Register it with register_custom_api, or call start() before it runs, and dump again."
        ),
        DumpAdvice::UnhookedUpdate => message!(
            "diagnosis.advice_unhooked_update",
            "Dump the update: run the optimizer between start() and stop(), in PyTorch with foreach=False, and register a custom one with register_custom_api."
        ),
        DumpAdvice::AllOperators => message!(
            "diagnosis.advice_all_operators",
            "Dump the inputs and outputs of every operator in this iteration."
        ),
    }
}
