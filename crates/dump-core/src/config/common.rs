//! The `common_dump_settings` block.

use super::diagnostic::ConfigDiagnostic;
use super::e2e::E2eSettings;
use super::iterations::Iterations;
use super::json::{Node, Value};
use super::kernels::KernelFilter;
use super::report::Report;
use super::settings::{DumpConfig, RankFilter, SavedData, StatisticCategory};
use super::target::{Device, Target};
use crate::call_attributes::Io;
use crate::message;
use std::collections::BTreeSet;

pub(super) const BLOCK: &str = "common_dump_settings";
pub(super) const KEYS: &[&str] = &[
    "dump_mode",
    "path",
    "net_name",
    "iteration",
    "input_output",
    "kernels",
    "support_device",
    "saved_data",
    "op_debug_mode",
    "file_format",
    "statistic_category",
    "overflow_number",
    "initial_iteration",
];

/// When an operator is dumped: the meaning of `op_debug_mode`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum DumpTrigger {
    Always,
    Overflow,
    Exception,
}

pub(super) fn read_settings(
    block: &Node<'_>,
    e2e: &E2eSettings<'_>,
    target: Target<'_>,
    report: &mut Report,
) -> DumpConfig {
    let mut reader =
        BlockReader { block, e2e, device: target.device(), trigger: DumpTrigger::Always, report };
    reader.trigger = reader.read_trigger().unwrap_or(DumpTrigger::Always);
    reader.check_overflow_number();
    if let Target::Job { diagnostic_path, .. } = target {
        reader.check_path(diagnostic_path.unwrap_or_default());
    }
    let initial_iteration =
        block.get("initial_iteration").and_then(|node| reader.report.read_unsigned(node));
    let saved_data = reader.read_saved_data().unwrap_or_default();
    DumpConfig {
        net_name: reader.read_net_name().unwrap_or_default(),
        iterations: reader.read_iterations(initial_iteration.unwrap_or(0)).unwrap_or_default(),
        initial_iteration,
        kernels: reader.read_kernels().unwrap_or_default(),
        saved_data,
        categories: reader.read_categories(saved_data),
        io: reader.read_io(),
        ranks: reader.read_ranks().unwrap_or_default(),
        // An exception dump overrides `sample_mode`.
        sample_element_count: match reader.trigger {
            DumpTrigger::Exception => None,
            _ => e2e.sample_element_count,
        },
        is_conditional: reader.trigger != DumpTrigger::Always,
        skips_operators: reader.trigger == DumpTrigger::Exception && reader.device.is_some(),
    }
}

/// Each `read_*` method returns `None` if the default applies, or if it has reported an error.
struct BlockReader<'a> {
    block: &'a Node<'a>,
    e2e: &'a E2eSettings<'a>,
    device: Option<Device>,
    trigger: DumpTrigger,
    report: &'a mut Report,
}

impl<'a> BlockReader<'a> {
    fn require_member(&mut self, key: &str, example: &str) -> Option<&'a Node<'a>> {
        self.report.require_member(self.block, key, example)
    }

    /// Warns that `op_debug_mode` overrides `node` with `forced`, and returns `None`.
    fn warn_overridden<T>(&mut self, node: &Node<'_>, forced: &str) -> Option<T> {
        let message = message!(
            "config.setting_overridden",
            "op_debug_mode overrides this with %{forced}. To keep it, set op_debug_mode to 0.",
            forced = forced
        );
        self.report.add_warning(node, message);
        None
    }

    fn warn_ignored(&mut self, node: &Node<'_>, requirement: &str) {
        self.report.add_warning(
            node,
            message!(
                "config.setting_ignored",
                "This has no effect unless %{needs}.",
                needs = requirement
            ),
        );
    }

    fn read_trigger(&mut self) -> Option<DumpTrigger> {
        let key = "op_debug_mode";
        let node =
            if self.e2e.is_async { self.require_member(key, "0") } else { self.block.get(key) }?;
        let range_error = message!(
            "config.op_debug_mode_invalid",
            "Expected 0 (normal), 1 to 3 (on overflow) or 4 (on an exception), found %{found}.",
            found = node
        );
        let trigger = match self.report.read_mode(node, 4, range_error)? {
            0 => return None,
            4 => DumpTrigger::Exception,
            _ => DumpTrigger::Overflow,
        };
        let message = match (trigger, self.device) {
            (_, None) | (DumpTrigger::Overflow, Some(Device::Cpu)) => {
                message!(
                    "config.op_debug_mode_ignored",
                    "Nothing watches for faults here: every operator is saved. Set this to 0."
                )
            }
            (DumpTrigger::Exception, Some(Device::Cpu | Device::Gpu)) => {
                message!(
                    "config.exception_dump_requires_ascend",
                    "Only Ascend dumps on an exception: no operator is saved. Set this to 0."
                )
            }
            _ => message!(
                "config.op_debug_mode_limits_dump",
                "Only an operator that overflows or faults is saved. For a normal dump, set this to 0."
            ),
        };
        self.report.add_warning(node, message);
        Some(trigger)
    }

    fn check_overflow_number(&mut self) {
        let Some(node) = self.block.get("overflow_number") else { return };
        if self.trigger == DumpTrigger::Overflow {
            self.report.read_unsigned(node);
        } else {
            let message = message!(
                "config.overflow_number_not_allowed",
                "This is allowed only in an overflow dump. Remove it, or set op_debug_mode to 3."
            );
            self.report.add_error(node, message);
        }
    }

    fn check_path(&mut self, diagnostic_path: &str) {
        let node = self.block.get("path");
        let Some(configured_path) = node.map_or(Some(""), |node| self.report.read_string(node))
        else {
            return;
        };
        let path = if configured_path.is_empty() { diagnostic_path } else { configured_path };
        let message = if path.is_empty() {
            message!(
                "config.path_missing",
                "No folder is given. Write an absolute path, or set MS_DIAGNOSTIC_DATA_PATH for the job."
            )
        } else if !path.starts_with('/') {
            message!(
                "config.path_relative",
                "The path must be absolute, found %{found}. Start it with a slash.",
                found = format!("{path:?}")
            )
        } else if !path.split('/').all(has_only_name_characters) {
            message!(
                "config.path_invalid_characters",
                "A path may hold only ASCII letters, digits, -, _ and /, with no dots or spaces. Found %{found}.",
                found = format!("{path:?}")
            )
        } else {
            return;
        };
        self.report.errors.push(ConfigDiagnostic::new(
            "path",
            node.unwrap_or(self.block).line,
            message,
        ));
    }

    fn read_net_name(&mut self) -> Option<String> {
        let node = self.require_member("net_name", "\"Net\"")?;
        let name = self.report.read_string(node)?;
        if name.is_empty() || !has_only_name_characters(name) {
            let message = message!(
                "config.net_name_invalid",
                "Expected a name of ASCII letters, digits, - and _, found %{found}.",
                found = node
            );
            self.report.add_error(node, message);
        }
        Some(name.to_owned())
    }

    fn read_iterations(&mut self, first_iteration: u32) -> Option<Iterations> {
        let node = self.require_member("iteration", "\"all\"")?;
        let iterations = Iterations::from_node(node, first_iteration, self.report)?;
        if self.trigger == DumpTrigger::Exception
            && !self.e2e.is_async
            && iterations != Iterations::default()
        {
            return self.warn_overridden(node, "\"all\"");
        }
        Some(iterations)
    }

    fn read_io(&mut self) -> Option<Io> {
        let node = self.require_member("input_output", "0")?;
        let range_error = message!(
            "config.input_output_invalid",
            "Expected 0 (both), 1 (inputs) or 2 (outputs), found %{found}.",
            found = node
        );
        match self.report.read_mode(node, 2, range_error)? {
            0 => None,
            _ if self.trigger == DumpTrigger::Overflow => self.warn_overridden(node, "0"),
            1 => Some(Io::Input),
            _ => Some(Io::Output),
        }
    }

    fn read_dump_mode(&mut self) -> Option<(&'a Node<'a>, u32)> {
        let node = self.require_member("dump_mode", "0")?;
        let range_error = message!(
            "config.dump_mode_invalid",
            "Expected 0 (everything), 1 (the kernels listed) or 2 (cells marked with set_dump), found %{found}.",
            found = node
        );
        let mode = self.report.read_mode(node, 2, range_error)?;
        match (mode, self.device) {
            (2, Some(Device::Cpu | Device::Gpu)) => {
                let message = message!(
                    "config.set_dump_requires_ascend",
                    "Mode 2 works only on Ascend. Use 1, and list the operators in kernels."
                );
                self.report.add_error(node, message);
            }
            (2, _) => self.report.add_warning(
                node,
                message!(
                    "config.set_dump_marks_unknown",
                    "Mode 2 saves only cells marked with set_dump. dumpscope cannot see the marks, and takes every operator as selected."
                ),
            ),
            _ => {}
        }
        Some((node, mode))
    }

    fn read_kernels(&mut self) -> Option<KernelFilter> {
        let mode = self.read_dump_mode();
        let list = self.require_member("kernels", "[]")?;
        let items = self.report.read_array(list)?;
        let (mode_node, 1) = mode? else {
            if !items.is_empty() {
                self.warn_ignored(list, "\"dump_mode\": 1");
            }
            return None;
        };
        let kernels = KernelFilter::from_nodes(items, self.report);
        if self.trigger != DumpTrigger::Always {
            return self.warn_overridden(mode_node, "0");
        }
        if kernels.entries().is_empty() {
            self.report.add_warning(
                list,
                message!(
                    "config.kernels_empty",
                    "An empty list dumps everything. List the operators that you want."
                ),
            );
        }
        Some(kernels)
    }

    fn read_ranks(&mut self) -> Option<RankFilter> {
        let list = self.require_member("support_device", "[0, 1, 2, 3, 4, 5, 6, 7]")?;
        let mut ids = BTreeSet::new();
        for item in self.report.read_array(list)? {
            let create_message = || {
                message!(
                    "config.device_id_invalid",
                    "Expected a device id such as 0, found %{found}.",
                    found = item
                )
            };
            match (item.as_u32(), &item.value) {
                (Some(id), _) if ids.insert(id) => {}
                (Some(_), _) => self.report.add_warning(
                    item,
                    message!(
                        "config.item_duplicate",
                        "%{found} is listed twice. Remove one.",
                        found = item
                    ),
                ),
                // MindSpore casts these to an id without an error.
                (_, Value::Number | Value::Bool(_)) => {
                    self.report.add_warning(item, create_message())
                }
                _ => self.report.add_error(item, create_message()),
            }
        }
        if ids.is_empty() && self.device != Some(Device::Cpu) {
            self.report.add_warning(
                list,
                message!(
                    "config.support_device_empty",
                    "No device is listed, so nothing is dumped. List the ids, such as [0, 1]."
                ),
            );
        }
        Some(RankFilter::new(ids, self.device))
    }

    fn read_saved_data(&mut self) -> Option<SavedData> {
        let mut is_npy = false;
        if self.e2e.is_async
            && let Some(node) = self.block.get("file_format")
        {
            is_npy = self.report.read_choice(node, &[("bin", false), ("npy", true)]) == Some(true);
        }
        let node = self.block.get("saved_data")?;
        if self.trigger == DumpTrigger::Exception && !self.e2e.is_async {
            let is_overridden = self.report.read_string(node)? != "tensor";
            return if is_overridden { self.warn_overridden(node, "\"tensor\"") } else { None };
        }
        let saved_data = self.report.read_choice(node, &SavedData::NAMES)?;
        if saved_data.has_statistics() && self.device == Some(Device::Cpu) {
            self.report.add_error(
                node,
                message!(
                    "config.statistics_unsupported_on_cpu",
                    "MindSpore saves statistics only on GPU and Ascend. Write \"tensor\"."
                ),
            );
        } else if saved_data.has_statistics() && self.e2e.is_async && !is_npy {
            let message = message!(
                "config.statistics_require_e2e_or_npy",
                "Statistics need the e2e_dump_settings block, or else \"file_format\": \"npy\". Add one of them."
            );
            self.report.add_error(node, message);
        }
        Some(saved_data)
    }

    /// Whether statistics are computed on the device, which supports fewer categories.
    fn computes_on_device(&mut self, saved_data: SavedData) -> bool {
        let Some(node) = self.e2e.device_statistics_node else { return false };
        if self.device.is_none() {
            return false;
        }
        let is_supported = self.device == Some(Device::Ascend)
            && !saved_data.has_tensors()
            && (self.trigger != DumpTrigger::Overflow || self.e2e.is_blocking);
        if !is_supported {
            let message = message!(
                "config.device_statistics_unavailable",
                "MindSpore falls back to \"host\". \"device\" needs Ascend, \"saved_data\": \"statistic\" and, in an overflow dump, \"enable\": true."
            );
            self.report.add_warning(node, message);
        }
        is_supported
    }

    fn read_categories(&mut self, saved_data: SavedData) -> Vec<StatisticCategory> {
        let is_on_device = self.computes_on_device(saved_data);
        let list = self.block.get("statistic_category");
        if !saved_data.has_statistics() {
            if let Some(list) = list {
                self.warn_ignored(list, "\"saved_data\": \"statistic\" | \"full\"");
            }
            return Vec::new();
        }
        let Some(list) = list else { return StatisticCategory::DEFAULT.into() };
        let Some(items) = self.report.read_array(list) else { return Vec::new() };
        if items.is_empty() {
            self.report.add_warning(
                list,
                message!(
                    "config.statistic_category_empty",
                    "An empty list saves no statistic. List some, such as \"max\" and \"min\"."
                ),
            );
        }
        let mut categories = Vec::new();
        for item in items {
            match self.report.read_choice(item, &StatisticCategory::NAMES) {
                Some(category) if is_on_device && !category.is_computed_on_device() => {
                    self.warn_ignored(item, "\"stat_calc_mode\": \"host\"");
                }
                Some(category) if !categories.contains(&category) => categories.push(category),
                _ => {}
            }
        }
        categories
    }
}

fn has_only_name_characters(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
}
