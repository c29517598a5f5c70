//! Matches a send, a receive or a collective with its counterpart on another rank.

use crate::call_traits::{CallRole, CallTraits, identify_operator};
use dump_core::graph::Attribute;
use dump_core::model::{Call, CallId, CallKey};
use dump_ops::{ArgumentKind, CallingConvention, Operator, OperatorKind};
use dump_store::{Step, compute_hash};
use foldhash::HashMap;
use serde_json::Value;

/// The ranks that a call communicates with.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Peers {
    /// The other end of a send or a receive, or a collective's whole group.
    Ranks(Vec<u32>),
    /// Every rank, or ranks that the dump does not record.
    Any,
}

impl Peers {
    pub fn contains(&self, rank: u32) -> bool {
        match self {
            Self::Ranks(ranks) => ranks.contains(&rank),
            Self::Any => true,
        }
    }

    /// Returns the ranks that the dump records, which are none for [`Peers::Any`].
    pub fn get_recorded_ranks(&self) -> &[u32] {
        match self {
            Self::Ranks(ranks) => ranks,
            Self::Any => &[],
        }
    }
}

/// One send, receive or collective.
#[derive(Clone)]
pub struct Transfer {
    pub call: CallId,
    pub kind: OperatorKind,
    pub peers: Peers,
    /// The key of a collective kernel. Kernels run in any order, but have the same names on every
    /// rank of a pipeline stage, so this takes precedence over `sequence_key`.
    pub kernel_key: Option<CallKey>,
    /// A hash of the channel and of the number of earlier transfers on it. It is equal for the
    /// k-th send from a to b and the k-th receive at b from a, and for the k-th collective of one
    /// operator on each member of a group.
    pub sequence_key: u64,
    /// Equal for the transfers that `sequence_key` counts together.
    pub channel: u64,
    /// The name of the process group, if the call gives one.
    pub group_name: Option<String>,
    /// For a batch of sends and receives: the kind and the peer of each, in order.
    pub batched: Vec<(OperatorKind, u32)>,
}

impl Transfer {
    /// MindSpore names the group of all ranks after its backend, as in `hccl_world_group`.
    pub fn names_world_group(&self) -> bool {
        self.group_name.as_ref().is_some_and(|name| name.ends_with("_world_group"))
    }
}

/// The transfers of one step.
#[derive(Clone, Default)]
pub struct Communication {
    /// In execution order.
    transfers: Vec<Transfer>,
    /// By sequence key, and whether the transfer is a send.
    index_by_sequence: HashMap<(u64, bool), usize>,
    index_by_kernel: HashMap<CallKey, usize>,
}

impl Communication {
    /// `list_attributes` is called only for transfers, so that other steps load no graph file.
    pub(crate) fn new(step: &Step, list_attributes: impl Fn(Call<'_>) -> Vec<Attribute>) -> Self {
        let mut communication = Self::default();
        let mut transfer_counts = HashMap::<u64, u32>::default();
        for call in step.table.calls() {
            let traits = CallTraits::from_call(call);
            let kind = match traits.role {
                CallRole::Operator(kind) if kind.is_communication() => kind,
                _ => continue,
            };
            let (operator, attributes) = (identify_operator(call), list_attributes(call));
            let endpoints = match call.arguments() {
                Some(json) => Endpoints::from_arguments(operator, json),
                None => Endpoints::from_attributes(operator, &attributes),
            };
            let peers = endpoints.get_peers(kind);
            let (own_rank, peer_rank) =
                (Some(step.id.rank), peers.get_recorded_ranks().first().copied());
            let tag = find_integers(operator, &attributes, ArgumentKind::TransferTag);
            let channel = match kind {
                OperatorKind::Send => compute_hash((own_rank, peer_rank, tag)),
                OperatorKind::Receive => compute_hash((peer_rank, own_rank, tag)),
                _ => compute_hash((&peers, operator.id())),
            };
            let transfer_count = transfer_counts.entry(channel).or_default();
            let sequence_key = compute_hash((channel, *transfer_count));
            *transfer_count += 1;
            let is_collective_kernel =
                kind == OperatorKind::Collective && traits.are_inputs_saved_after_call;
            let kernel_key = if is_collective_kernel { Some(call.key()) } else { None };
            let Endpoints { group_name, batched, .. } = endpoints;
            communication.push(Transfer {
                call: call.id(),
                kind,
                peers,
                kernel_key,
                sequence_key,
                channel,
                group_name,
                batched,
            });
        }
        communication
    }

    fn push(&mut self, transfer: Transfer) {
        let index = self.transfers.len();
        self.index_by_sequence
            .insert((transfer.sequence_key, transfer.kind == OperatorKind::Send), index);
        if let Some(key) = transfer.kernel_key {
            self.index_by_kernel.insert(key, index);
        }
        self.transfers.push(transfer);
    }

    /// Iterates in execution order.
    pub fn iter(&self) -> impl Iterator<Item = &Transfer> {
        self.transfers.iter()
    }

    pub fn find_transfer(&self, call: CallId) -> Option<&Transfer> {
        let index = self.transfers.binary_search_by_key(&call, |transfer| transfer.call).ok()?;
        Some(&self.transfers[index])
    }

    /// Returns the transfer of this step that matches `remote`, a transfer of another rank in the
    /// same iteration.
    pub fn find_counterpart(&self, remote: &Transfer) -> Option<&Transfer> {
        let by_name = remote.kernel_key.and_then(|key| self.index_by_kernel.get(&key));
        let sequence = (remote.sequence_key, remote.kind == OperatorKind::Receive);
        let index = by_name.or_else(|| self.index_by_sequence.get(&sequence))?;
        Some(&self.transfers[*index])
    }
}

/// The global ranks that a call's arguments or attributes give.
struct Endpoints {
    group: Option<Vec<u32>>,
    peer: Option<u32>,
    group_name: Option<String>,
    batched: Vec<(OperatorKind, u32)>,
}

impl Endpoints {
    /// An API takes its peer as a global rank, by keyword or as the first positional integer, and
    /// the name of its group by keyword or as the last positional string.
    fn from_arguments(operator: Operator, json: &str) -> Self {
        let arguments: Value = serde_json::from_str(json).unwrap_or_default();
        let group = iter_fields(&arguments).find_map(|(_, value)| {
            iter_fields_of_kind(operator, value, ArgumentKind::GroupRanks).find_map(Value::as_array)
        });
        let by_keyword = iter_fields_of_kind(operator, &arguments, ArgumentKind::GlobalPeerRank);
        let iter_positional =
            || iter_fields(&arguments).filter(|(name, _)| name.parse::<u32>().is_ok());
        let positional_texts = iter_positional().filter_map(|(_, value)| value.as_str());
        let mut named = iter_fields_of_kind(operator, &arguments, ArgumentKind::ProcessGroup);
        let group_name = named.find_map(Value::as_str).or(positional_texts.last());
        Self {
            group: group.map(|ranks| ranks.iter().filter_map(parse_rank).collect()),
            peer: by_keyword.chain(iter_positional().map(|(_, value)| value)).find_map(parse_rank),
            group_name: group_name.map(str::to_owned),
            batched: list_batched_transfers(operator, &arguments).unwrap_or_default(),
        }
    }

    /// A kernel takes its peer as an index into its group.
    fn from_attributes(operator: Operator, attributes: &[Attribute]) -> Self {
        let group = find_integers(operator, attributes, ArgumentKind::GroupRanks);
        let peers = find_integers(operator, attributes, ArgumentKind::GroupPeerRank);
        let peer = match (peers.as_deref(), &group) {
            (Some(&[index, ..]), Some(ranks)) => ranks.get(index as usize).copied(),
            (Some(&[rank, ..]), None) => Some(rank),
            _ => None,
        };
        let name = attributes.iter().find(|attribute| {
            operator.classify_argument(&attribute.name) == ArgumentKind::ProcessGroup
        });
        let group_name = name.map(|attribute| attribute.value.trim_matches('"').to_owned());
        Self { group, peer, group_name, batched: Vec::new() }
    }

    fn get_peers(&self, kind: OperatorKind) -> Peers {
        let ranks = match kind {
            OperatorKind::Collective => self.group.clone().unwrap_or_default(),
            _ => Vec::from_iter(self.peer),
        };
        if ranks.is_empty() { Peers::Any } else { Peers::Ranks(ranks) }
    }
}

fn parse_rank(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

/// Parses a first argument that lists transfers, each with the name of an API and a peer.
fn list_batched_transfers(
    operator: Operator,
    arguments: &Value,
) -> Option<Vec<(OperatorKind, u32)>> {
    let parse_transfer = |item: &Value| {
        let names = iter_fields(item).filter_map(|(_, value)| value.as_str());
        let mut kinds =
            names.map(|name| Operator::new(name, CallingConvention::DistributedApi).kind());
        let mut peers = iter_fields_of_kind(operator, item, ArgumentKind::GlobalPeerRank);
        kinds.find(|kind| kind.is_communication()).zip(peers.find_map(parse_rank))
    };
    iter_fields(arguments).next()?.1.as_array()?.iter().map(parse_transfer).collect()
}

fn iter_fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn iter_fields_of_kind(
    operator: Operator,
    object: &Value,
    kind: ArgumentKind,
) -> impl Iterator<Item = &Value> {
    iter_fields(object)
        .filter(move |(name, _)| operator.classify_argument(name) == kind)
        .map(|(_, value)| value)
}

/// Returns the integers in the first attribute of `kind`.
fn find_integers(
    operator: Operator,
    attributes: &[Attribute],
    kind: ArgumentKind,
) -> Option<Vec<u32>> {
    let attribute =
        attributes.iter().find(|attribute| operator.classify_argument(&attribute.name) == kind)?;
    let words = attribute.value.split(|character: char| !character.is_ascii_alphanumeric());
    Some(words.filter_map(|word| word.parse().ok()).collect())
}
