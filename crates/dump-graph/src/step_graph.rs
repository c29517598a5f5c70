//! The view of one step that every analysis uses.

use crate::call_traits::{CallTraits, identify_operator};
use crate::communication::Communication;
use crate::dataflow::Dataflow;
use crate::fusion::{FusedCall, compute_traits};
use crate::structure::StepStructure;
use dump_core::model::{Call, CallId, Tensor, TensorId};
use dump_ops::Operator;
use dump_store::{Step, Store};
use std::sync::{Arc, OnceLock};

/// A step with its structure, dataflow and communication.
///
/// Each of the three is built on first use, so an analysis that needs only the table reads no
/// graph file. The first two are shared through the store's cache.
pub struct StepGraph<'a> {
    store: &'a Store,
    step: Arc<Step>,
    structure: OnceLock<Arc<StepStructure>>,
    dataflow: OnceLock<Arc<Dataflow>>,
    communication: OnceLock<Communication>,
}

impl<'a> StepGraph<'a> {
    pub fn new(store: &'a Store, step: impl Into<Arc<Step>>) -> Self {
        Self {
            store,
            step: step.into(),
            structure: OnceLock::new(),
            dataflow: OnceLock::new(),
            communication: OnceLock::new(),
        }
    }

    pub fn store(&self) -> &'a Store {
        self.store
    }

    pub fn step(&self) -> &Arc<Step> {
        &self.step
    }

    pub fn structure(&self) -> &Arc<StepStructure> {
        self.structure.get_or_init(|| StepStructure::load(self.store, &self.step))
    }

    pub fn dataflow(&self) -> &Dataflow {
        self.dataflow.get_or_init(|| Dataflow::load(self.store, &self.step.table, self.structure()))
    }

    pub fn communication(&self) -> &Communication {
        self.communication.get_or_init(|| {
            Communication::new(&self.step, |call| self.structure().list_attributes(call))
        })
    }

    pub fn get_call(&self, call: CallId) -> Call<'_> {
        self.step.table.get_call(call)
    }

    pub fn get_tensor(&self, tensor: TensorId) -> Tensor<'_> {
        self.step.table.get_tensor(tensor)
    }

    /// Returns the call that `tensor` is an input or an output of.
    pub fn get_owner(&self, tensor: TensorId) -> CallId {
        self.get_tensor(tensor).call().id()
    }

    pub fn get_operator(&self, call: CallId) -> Operator {
        identify_operator(self.get_call(call))
    }

    /// Returns the traits that the dataflow holds, or computes them if it is not built yet.
    pub fn get_traits(&self, call: CallId) -> CallTraits {
        match self.dataflow.get() {
            Some(dataflow) => dataflow.get_traits(call),
            None if Operator::is_fused_kernel_name(self.get_call(call).op_type()) => {
                compute_traits(self.structure(), self.get_call(call))
            }
            None => CallTraits::from_call(self.get_call(call)),
        }
    }

    /// Returns the operators inside `call`, if it is a fused kernel that the graph files describe.
    pub fn get_fused_call(&self, call: CallId) -> Option<FusedCall<'_>> {
        FusedCall::find(self.structure(), self.get_call(call))
    }
}
