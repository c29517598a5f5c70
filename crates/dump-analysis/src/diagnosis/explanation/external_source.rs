//! The cause at an origin that only read the non-finite value.

use super::origin_site::OriginSite;
use crate::diagnosis::findings::ExternalSource;
use crate::diagnosis::steps::graph_queries::get_full_name;
use crate::diagnosis::tracing::OriginKind;
use dump_core::model::CallKind;

/// Returns `None` if the origin, or a cast of its input, computed the value.
pub fn identify_external_source(site: &OriginSite<'_>) -> Option<ExternalSource> {
    let graph = site.graph;
    let call = graph.get_call(site.location.call);
    let source = match site.candidate.kind.clone() {
        OriginKind::Computed | OriginKind::UndumpedCast { .. } => return None,
        OriginKind::Batch => ExternalSource::Batch,
        OriginKind::Constant => ExternalSource::Constant,
        OriginKind::EarlierIteration { weight_name } => match site.location.step.iteration {
            None | Some(0) => ExternalSource::InitialWeight { weight_name },
            Some(first_iteration) => {
                ExternalSource::EarlierIteration { weight_name, first_iteration }
            }
        },
        OriginKind::UndumpedUpdate { weight_name, since } => {
            let iteration = since.iteration.unwrap_or_default();
            ExternalSource::UndumpedUpdate { weight_name, iteration }
        }
        OriginKind::OtherRank { missing_ranks } if missing_ranks.is_empty() => {
            ExternalSource::UnknownSender
        }
        OriginKind::OtherRank { missing_ranks } => {
            ExternalSource::UndumpedRanks { ranks: missing_ranks }
        }
        OriginKind::Corruption { output } => ExternalSource::MemoryCorruption {
            producer: get_full_name(graph, graph.get_owner(output)),
        },
        OriginKind::UndumpedNode { node_index } => match graph.structure().get_node(call) {
            Some(matched) => ExternalSource::UndumpedProducer {
                producer: matched.graph.nodes[node_index as usize].full_name.to_string(),
            },
            None => ExternalSource::UnknownProducer,
        },
        OriginKind::UnknownProducer if call.kind() == CallKind::Standalone => {
            ExternalSource::LooseTensor
        }
        OriginKind::UnknownProducer => ExternalSource::UnknownProducer,
    };
    Some(source)
}
