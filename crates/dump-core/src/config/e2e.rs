//! The `e2e_dump_settings` block.

use super::diagnostic::ConfigDiagnostic;
use super::json::Node;
use super::report::Report;
use super::target::{Device, Target};
use crate::message;

pub(super) const BLOCK: &str = "e2e_dump_settings";
pub(super) const KEYS: &[&str] = &[
    "enable",
    "trans_flag",
    "save_kernel_args",
    "stat_calc_mode",
    "device_stat_precision_mode",
    "sample_mode",
    "sample_num",
];

const DEFAULT_SAMPLE_ELEMENT_COUNT: u32 = 100;

/// The settings of this block that the validation of `common_dump_settings` depends on.
#[derive(Default)]
pub(super) struct E2eSettings<'n> {
    /// Whether Ascend's asynchronous dump applies, which is the case if the block is absent.
    pub is_async: bool,
    pub is_blocking: bool,
    /// The `stat_calc_mode` node, if its value is `"device"`.
    pub device_statistics_node: Option<&'n Node<'n>>,
    /// `sample_num`, if `sample_mode` is 1.
    pub sample_element_count: Option<u32>,
}

pub(super) fn read_settings<'n>(
    root: &'n Node<'n>,
    target: Target<'_>,
    report: &mut Report,
) -> E2eSettings<'n> {
    let Some(block) = root.get(BLOCK) else {
        let is_async = target.device() == Some(Device::Ascend);
        let message = if is_async {
            message!(
                "config.e2e_block_missing_on_ascend",
                "Without this block, MindSpore 2.7's default backend dumps nothing on Ascend. Add \"e2e_dump_settings\": {\"enable\": true}."
            )
        } else {
            message!(
                "config.e2e_block_missing",
                "Without this block, MindSpore warns that there will be no data, yet dumps all the same. Add \"e2e_dump_settings\": {\"enable\": true}."
            )
        };
        if target.device().is_some() {
            report.warnings.push(ConfigDiagnostic::new(BLOCK, root.line, message));
        }
        return E2eSettings { is_async, ..E2eSettings::default() };
    };
    let mut read_flag =
        |key: &str| block.get(key).and_then(|node| Some((node, report.read_bool(node)?)));
    let enable = read_flag("enable");
    read_flag("trans_flag");
    let save_kernel_args = read_flag("save_kernel_args");
    let is_blocking = matches!(enable, Some((_, true)));
    if let Some((node, false)) = enable
        && target.device().is_some()
    {
        let message = message!(
            "config.enable_false_still_dumps",
            "false does not turn dumping off: it only lets Ascend copy in the background. To dump nothing, unset MINDSPORE_DUMP_CONFIG."
        );
        report.add_warning(node, message);
    }
    if let Some((node, true)) = save_kernel_args
        && !is_blocking
    {
        report.add_warning(
            node,
            message!(
                "config.setting_ignored",
                "This has no effect unless %{needs}.",
                needs = "\"enable\": true"
            ),
        );
    }
    if let Some(node) = block.get("device_stat_precision_mode") {
        report.read_choice(node, &[("high", ()), ("low", ())]);
    }
    let mut device_statistics_node = None;
    if let Some(node) = block.get("stat_calc_mode")
        && report.read_choice(node, &[("host", false), ("device", true)]) == Some(true)
    {
        device_statistics_node = Some(node);
    }
    let sample_element_count = read_sampling(block, target, report);
    E2eSettings { is_async: false, is_blocking, device_statistics_node, sample_element_count }
}

/// Returns the number of elements in a sample, or `None` if whole tensors are requested.
fn read_sampling(block: &Node<'_>, target: Target<'_>, report: &mut Report) -> Option<u32> {
    let mut is_sampling = false;
    if let Some(node) = block.get("sample_mode") {
        let range_error = message!(
            "config.sample_mode_invalid",
            "Expected 0 (whole tensors) or 1 (samples), found %{found}.",
            found = node
        );
        is_sampling = report.read_mode(node, 1, range_error) == Some(1);
        if is_sampling && target.device() != Some(Device::Ascend) {
            report.add_warning(
                node,
                message!(
                    "config.sampling_requires_ascend",
                    "Only a job on Ascend takes samples: whole tensors are saved."
                ),
            );
        }
    }
    let Some(node) = block.get("sample_num") else {
        return if is_sampling { Some(DEFAULT_SAMPLE_ELEMENT_COUNT) } else { None };
    };
    if !is_sampling {
        report.add_warning(
            node,
            message!(
                "config.setting_ignored",
                "This has no effect unless %{needs}.",
                needs = "\"sample_mode\": 1"
            ),
        );
        return None;
    }
    let element_count = report.read_unsigned(node);
    if element_count == Some(0) {
        report.add_error(
            node,
            message!(
                "config.sample_num_zero",
                "A sample needs at least one element. Write 1 or more."
            ),
        );
    }
    element_count
}
