//! Tells a faulty kernel from arithmetic that had to give a NaN or an Inf.

use super::origin_site::OriginSite;
use crate::diagnosis::findings::NonFiniteCause;
use crate::diagnosis::steps::ExecutionCache;
use crate::verify::{CallVerdict, verify_call};
use dump_core::values::unravel_index;
use dump_store::{Error, Result};

/// Replays the origin, and returns a cause if it has a non-finite element where every correct
/// kernel has a finite one.
pub fn find_kernel_fault(
    execution: &ExecutionCache<'_>,
    site: &OriginSite<'_>,
) -> Result<Option<NonFiniteCause>> {
    let call = site.graph.get_call(site.location.call);
    if call
        .inputs()
        .any(|input| input.id() != site.value_tensor && input.infer_non_finite().has_any())
    {
        return Ok(None);
    }
    let results = match verify_call(site.graph, call.id(), false, execution.task) {
        Ok(CallVerdict::Mismatched(results)) => results,
        Ok(_) | Err(Error::Unreadable(_)) => return Ok(None),
        Err(error) => return Err(error),
    };
    let Some(wrong) = results.iter().find(|wrong| wrong.result.tensor == site.value_tensor) else {
        return Ok(None);
    };
    let mut elements = wrong.result.check.deviation.wrong_elements.iter();
    Ok(elements.find(|element| !element.dumped.is_finite()).map(|element| {
        NonFiniteCause::KernelFault {
            index: unravel_index(element.index as u64, &wrong.result.shape),
            expected: element.expected,
        }
    }))
}
