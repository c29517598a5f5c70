//! Maps the path of a directory to the rank, graph and iteration of the files in it.
//!
//! Every function takes `components`, the names in the directory's path from the top. Each
//! `match_*` function tests the end of the path against one layout. Versions are MindSpore's.

use dump_core::names::is_number;

/// The subdirectory in which msprobe saves the tensors that `dump.json` lists.
pub const TENSOR_SUBDIRECTORY: &str = "dump_tensor_data";
/// Every name of that subdirectory. Some releases of msprobe's aclgraph dump use the second.
pub const TENSOR_SUBDIRECTORIES: [&str; 2] = [TENSOR_SUBDIRECTORY, "tensor_data"];

const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
/// The parent of a start-time directory is a `YYYYMMDD` date, not a step, from this number on.
const MIN_DATE_NUMBER: u32 = 10_000_000;
/// The net name of the directory in which MindSpore stages files before it knows their iteration.
const STAGING_NET: &str = "_";
/// The stages that verl dumps, in the order in which a training step runs them.
const VERL_STAGES: [&str; 7] = [
    "rollout_generate",
    "compute_rm_score",
    "actor_compute_log_prob",
    "ref_compute_log_prob",
    "compute_values",
    "critic_update",
    "actor_update",
];

/// The position of a directory in a run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DirectoryCoordinates {
    /// The number of path components below the run's root.
    pub depth: usize,
    pub rank: u32,
    pub net: Option<String>,
    pub graph: Option<u32>,
    /// `None` for constants, which apply to every iteration.
    pub iteration: Option<u32>,
    /// The process id or start time, in a layout that has separate directories for each execution.
    pub attempt: Option<String>,
    /// The number of levels up to the parent of `graphs` and `.dump_metadata`, if there is one.
    pub rank_depth: Option<usize>,
}

impl DirectoryCoordinates {
    fn new(depth: usize, rank: u32, iteration: u32) -> Self {
        Self { depth, rank, iteration: Some(iteration), ..Self::default() }
    }
}

/// Returns the coordinates of a directory whose path proves that it contains tensors. Run discovery
/// does not need to list such a directory.
pub fn match_layout(components: &[&str]) -> Option<DirectoryCoordinates> {
    let matchers = [
        match_kernel_dump,
        match_debug_files,
        match_legacy_sync,
        match_legacy_async,
        match_runtime_model,
        match_msprobe_kernel,
        match_monitor,
        match_sglang_process,
    ];
    matchers.into_iter().find_map(|matcher| matcher(components))
}

/// Infers the coordinates of a directory that contains dump files although its path is ambiguous.
pub fn infer_coordinates(components: &[&str]) -> DirectoryCoordinates {
    if let [ancestors @ .., name] = components
        && TENSOR_SUBDIRECTORIES.contains(name)
        && let Some(step) = match_msprobe_step(ancestors)
    {
        return DirectoryCoordinates { depth: step.depth + 1, ..step };
    }
    let matchers = [
        match_msprobe_step,
        match_runtime_without_model,
        match_pynative_debug_files,
        match_graph_directory,
        match_iteration_directory,
    ];
    let coordinates = matchers.into_iter().find_map(|matcher| matcher(components));
    coordinates.unwrap_or(DirectoryCoordinates::new(0, 0, 0))
}

/// Whether the directory contains a rank's graph files, so that run discovery can skip it.
pub fn is_graph_metadata_directory(components: &[&str]) -> bool {
    let [.., rank, "graphs" | "execution_order"] = components else { return false };
    parse_number(rank, "rank_").is_some() || parse_number(rank, "device_").is_some()
}

/// Whether `name` is that of a rank, a step or another directory inside a run of some layout.
pub fn is_layout_component(name: &str) -> bool {
    let prefixes = ["", "rank", "rank_", "device_", "step", "step_", "iteration_", "proc", "pid"];
    prefixes.iter().any(|prefix| name.strip_prefix(prefix).is_some_and(is_number))
        || matches!(name, "graph" | "pynative" | "constants" | "debug_files")
        || parse_torchair_rank(name).is_some()
        || match_monitor(&[name]).is_some()
        || match_sglang_process(&[name]).is_some()
}

/// Whether `name` is that of one of msprobe's step directories.
pub fn is_msprobe_step_name(name: &str) -> bool {
    parse_number(name, "step").is_some()
}

/// msprobe's monitor_v2: `rank_R`. Each record has its own iteration. Many programs write such a
/// directory, so only its files identify the layout.
pub fn match_rank_directory(components: &[&str]) -> Option<DirectoryCoordinates> {
    Some(DirectoryCoordinates::new(1, parse_number(components.last()?, "rank_")?, 0))
}

/// Since 1.3: `rank_R/net/graph/iteration`.
fn match_kernel_dump(components: &[&str]) -> Option<DirectoryCoordinates> {
    let [.., rank, net, _, _] = components else { return None };
    let rank = parse_number(rank, "rank_")?;
    // The iteration of a staged file is unknown, so the staging directory is a separate run.
    let (depth, net) = if *net == STAGING_NET { (2, None) } else { (4, Some((*net).into())) };
    Some(DirectoryCoordinates { depth, rank, net, ..match_graph_directory(components)? })
}

/// Overflow records of 2.0 to 2.3: `rank_R/debug_files/iteration`.
fn match_debug_files(components: &[&str]) -> Option<DirectoryCoordinates> {
    let [.., rank, "debug_files", iteration] = components else { return None };
    let coordinates =
        DirectoryCoordinates::new(3, parse_number(rank, "rank_")?, parse_number(iteration, "")?);
    Some(DirectoryCoordinates { rank_depth: Some(2), ..coordinates })
}

/// Overflow records in PyNative mode, which does not count iterations: `rank_R/debug_files`.
fn match_pynative_debug_files(components: &[&str]) -> Option<DirectoryCoordinates> {
    let [.., rank, "debug_files"] = components else { return None };
    let coordinates = DirectoryCoordinates::new(2, parse_number(rank, "rank_")?, 0);
    Some(DirectoryCoordinates { rank_depth: Some(1), ..coordinates })
}

/// 1.0 to 1.2: `net/device_N/iteration_I`.
fn match_legacy_sync(components: &[&str]) -> Option<DirectoryCoordinates> {
    let [.., net, device, iteration] = components else { return None };
    let rank = parse_number(device, "device_")?;
    let coordinates = DirectoryCoordinates::new(3, rank, parse_number(iteration, "iteration_")?);
    Some(DirectoryCoordinates { net: Some((*net).into()), rank_depth: Some(1), ..coordinates })
}

/// 1.1 and 1.2: `device_N/{net}_graph_{graph}/graph/iteration`.
fn match_legacy_async(components: &[&str]) -> Option<DirectoryCoordinates> {
    let [.., device, net, _, _] = components else { return None };
    let rank = parse_number(device, "device_")?;
    let net = net.rsplit_once("_graph_").map_or(*net, |(net, _)| net);
    let coordinates = match_graph_directory(components)?;
    Some(DirectoryCoordinates { depth: 4, rank, net: Some(net.into()), ..coordinates })
}

/// The Ascend runtime in 2.3 to 2.5: `[step/]time/device/[model_name/]model_id/iteration`.
fn match_runtime_model(components: &[&str]) -> Option<DirectoryCoordinates> {
    let [ancestors @ .., model_id, iteration] = components else { return None };
    let graph = Some(parse_number(model_id, "")?);
    let iteration = parse_number(iteration, "")?;
    let (parent, parent_ancestors) = ancestors.split_last()?;
    let (net, device_path) =
        if is_number(parent) { (None, ancestors) } else { (Some(*parent), parent_ancestors) };
    let device = match_runtime_device(device_path, iteration)?;
    let depth = device.depth + components.len() - device_path.len();
    Some(DirectoryCoordinates { depth, net: net.map(Into::into), graph, ..device })
}

/// The Ascend runtime with no compiled model: `[step/]time/device`.
fn match_runtime_without_model(components: &[&str]) -> Option<DirectoryCoordinates> {
    match_runtime_device(components, 0)
}

/// `[step/]time/device`. `runtime_iteration` is the training step only if `step` is absent.
/// msprobe writes `step` as `stepN`. torchair writes the global rank in its place.
fn match_runtime_device(
    components: &[&str],
    runtime_iteration: u32,
) -> Option<DirectoryCoordinates> {
    let [ancestors @ .., time, device] = components else { return None };
    let attempt = parse_start_time(time)?;
    let rank = parse_number(device, "")?;
    let parent = ancestors.last().copied().unwrap_or_default();
    if let Some(step) = parse_number(parent, "").or(parse_number(parent, "step"))
        && step < MIN_DATE_NUMBER
    {
        return Some(DirectoryCoordinates::new(3, rank, step));
    }
    let coordinates = match parse_torchair_rank(parent) {
        Some(global_rank) => DirectoryCoordinates::new(3, global_rank, runtime_iteration),
        None => DirectoryCoordinates::new(2, rank, runtime_iteration),
    };
    Some(DirectoryCoordinates { attempt: Some(attempt), ..coordinates })
}

/// `[graph|pynative/]stepN/rankR`, or verl's `step_N/stage/step0/rankR`. Outside distributed
/// training, `procPID` or `pidPID` replaces `rankR`. Checkpoints have such paths too, so a match
/// does not prove that the directory contains tensors.
pub fn match_msprobe_step(components: &[&str]) -> Option<DirectoryCoordinates> {
    let [ancestors @ .., step, process] = components else { return None };
    let mut coordinates = DirectoryCoordinates::new(2, 0, parse_number(step, "step")?);
    if let [.., mode @ ("graph" | "pynative")] = ancestors {
        coordinates.depth += 1;
        coordinates.net = Some((*mode).into());
    } else if let [.., global_step, stage] = ancestors
        && let Some(iteration) = parse_number(global_step, "step_")
        && let Some(stage_index) = VERL_STAGES.iter().position(|name| name == stage)
    {
        // The stages reuse call names. A graph id for each keeps their calls distinct and in order.
        coordinates = DirectoryCoordinates {
            net: Some((*stage).into()),
            graph: Some(stage_index as u32),
            ..DirectoryCoordinates::new(4, 0, iteration)
        };
    }
    if let Some(rank) = parse_number(process, "rank") {
        coordinates.rank = rank;
    } else if parse_number(process, "proc").or(parse_number(process, "pid")).is_some() {
        coordinates.attempt = Some((*process).into());
    } else if *process != "rank" {
        return None;
    }
    Some(coordinates)
}

/// msprobe's kernel dump of a compiled graph: `rank_R/time/step_N`.
fn match_msprobe_kernel(components: &[&str]) -> Option<DirectoryCoordinates> {
    let [.., rank, time, step] = components else { return None };
    let coordinates =
        DirectoryCoordinates::new(3, parse_number(rank, "rank_")?, parse_number(step, "step_")?);
    Some(DirectoryCoordinates { attempt: Some(parse_start_time(time)?), ..coordinates })
}

/// msprobe's monitor: `Jan03_09-39-51-rank0-726c0094`. Each record has its own iteration.
fn match_monitor(components: &[&str]) -> Option<DirectoryCoordinates> {
    let (start_time, suffix) = components.last()?.split_once("-rank")?;
    let (month_name, day_and_time) = start_time.split_at_checked(3)?;
    let (rank, id) = suffix.split_once('-')?;
    let month = MONTHS.iter().position(|&name| name == month_name)? + 1;
    if day_and_time.len() != "03_09-39-51".len() || !day_and_time.split(['_', '-']).all(is_number) {
        return None;
    }
    // Attempts are sorted as strings, so the month must be numeric.
    let attempt = Some(format!("{month:02}-{day_and_time}-{id}"));
    Some(DirectoryCoordinates {
        attempt,
        ..DirectoryCoordinates::new(1, parse_number(rank, "")?, 0)
    })
}

/// SGLang's forward hook: `TP0_PP1_Rank2_pid1000`. Each file has its own iteration.
fn match_sglang_process(components: &[&str]) -> Option<DirectoryCoordinates> {
    let mut fields = components.last()?.splitn(4, '_');
    let mut parse_field = |prefix| parse_number(fields.next()?, prefix);
    parse_field("TP")?;
    parse_field("PP")?;
    let coordinates = DirectoryCoordinates::new(1, parse_field("Rank")?, 0);
    Some(DirectoryCoordinates {
        attempt: Some(format!("pid{}", parse_field("pid")?)),
        ..coordinates
    })
}

/// `net/graph/iteration`, as under a renamed rank directory. In 1.0 the path was
/// `{path}_{device}/{net}_{graph}/graph/iteration`.
fn match_graph_directory(components: &[&str]) -> Option<DirectoryCoordinates> {
    let [ancestors @ .., net_directory, graph, iteration] = components else { return None };
    let iteration =
        if *iteration == "constants" { None } else { Some(parse_number(iteration, "")?) };
    let parse_device = || parse_number(ancestors.last()?.rsplit_once('_')?.1, "");
    let (net, rank) = match net_directory.rsplit_once('_') {
        Some((net, suffix)) if suffix == *graph => (net, parse_device().unwrap_or(0)),
        _ => (*net_directory, 0),
    };
    Some(DirectoryCoordinates {
        depth: if *net_directory == STAGING_NET { 2 } else { 3 },
        rank,
        net: Some(net.into()),
        graph: Some(parse_number(graph, "")?),
        iteration,
        attempt: None,
        rank_depth: Some(3),
    })
}

/// `net/iteration` before 1.0, and `net/iteration_I` on the CPU in 1.2.
fn match_iteration_directory(components: &[&str]) -> Option<DirectoryCoordinates> {
    let name = components.last()?;
    let iteration = parse_number(name, "").or(parse_number(name, "iteration_"))?;
    Some(DirectoryCoordinates::new(1, 0, iteration))
}

/// Parses `R` from `worldsizeW_global_rankR`.
fn parse_torchair_rank(name: &str) -> Option<u32> {
    let (world_size, rank) = name.split_once("_global_")?;
    parse_number(world_size, "worldsize").and(parse_number(rank, "rank"))
}

/// Returns `name` if it has the form `YYYYMMDDhhmmss`.
fn parse_start_time(name: &str) -> Option<String> {
    if name.len() == "YYYYMMDDhhmmss".len() && is_number(name) { Some(name.into()) } else { None }
}

/// Parses a `name` of the form `{prefix}{digits}`.
fn parse_number(name: &str, prefix: &str) -> Option<u32> {
    let digits = name.strip_prefix(prefix)?;
    if is_number(digits) { digits.parse().ok() } else { None }
}
