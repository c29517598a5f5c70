//! Parses the value of `--shard`.

use dump_engine::Shard;

/// Supplies the number of shards, which Kubernetes does not pass to a pod.
const SHARD_COUNT_VARIABLE: &str = "DUMPSCOPE_SHARDS";

pub fn parse_shard(text: &str) -> Result<Shard, String> {
    let shard = if text.eq_ignore_ascii_case("auto") {
        read_scheduler_shard()?
    } else {
        parse_fraction(text).ok_or("expected I/N, such as 0/4, or auto")?
    };
    let Shard { index, count } = shard;
    if index >= count {
        return Err(format!("I counts from 0 and must be below N, got {index}/{count}"));
    }
    Ok(shard)
}

fn parse_fraction(text: &str) -> Option<Shard> {
    let (index, count) = text.split_once('/')?;
    Some(Shard { index: index.trim().parse().ok()?, count: count.trim().parse().ok()? })
}

fn read_scheduler_shard() -> Result<Shard, String> {
    let pod_index = read_number("JOB_COMPLETION_INDEX")?;
    let task_id = read_number("SLURM_ARRAY_TASK_ID")?;
    match (pod_index, task_id, read_number(SHARD_COUNT_VARIABLE)?) {
        (Some(index), _, Some(count)) | (None, Some(index), Some(count)) => {
            Ok(Shard { index, count })
        }
        (Some(_), _, None) => {
            Err(format!("{SHARD_COUNT_VARIABLE} is not set; set it to the Job's completions"))
        }
        (None, Some(task_id), None) => find_shard_in_slurm_array(task_id),
        (None, None, _) => Err("auto requires a task of a Slurm array (SLURM_ARRAY_TASK_ID) or a \
                                pod of a Kubernetes indexed Job (JOB_COMPLETION_INDEX); pass I/N"
            .to_owned()),
    }
}

/// Converts a task id to an index: the ids of `--array=10-20:5` are 10, 15 and 20.
fn find_shard_in_slurm_array(task_id: u32) -> Result<Shard, String> {
    let min_id = read_number("SLURM_ARRAY_TASK_MIN")?.unwrap_or(task_id);
    let max_id = read_number("SLURM_ARRAY_TASK_MAX")?.unwrap_or(task_id);
    let stride = read_number("SLURM_ARRAY_TASK_STEP")?.unwrap_or(1).max(1);
    let mut task_ids = (min_id..=max_id).step_by(stride as usize);
    if let Some(count) = read_number("SLURM_ARRAY_TASK_COUNT")?
        && count as usize == task_ids.clone().count()
        && let Some(index) = task_ids.position(|id| id == task_id)
    {
        return Ok(Shard { index: index as u32, count });
    }
    Err(format!(
        "the task ids {min_id}-{max_id}:{stride} have gaps; to rerun some tasks of an array, set \
         {SHARD_COUNT_VARIABLE} to its original size"
    ))
}

/// Returns `None` if the environment variable is unset or empty.
fn read_number(variable: &str) -> Result<Option<u32>, String> {
    let text = std::env::var(variable).unwrap_or_default();
    if text.is_empty() {
        return Ok(None);
    }
    text.parse().map(Some).map_err(|_| format!("{variable} must be an integer >= 0, got {text:?}"))
}
