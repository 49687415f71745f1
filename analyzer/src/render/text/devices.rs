//! The device table: where the figure that nvidia-smi shows comes from.

use std::io;

use gpuleak_format::Source;

use super::{Kind, Page, in_processes};
use crate::render::words::{size, size_if_known};
use crate::report::{Device, Process};

const DEVICES: usize = 8;
const BRIEF_DEVICES: usize = 2;

impl Page<'_> {
    pub(super) fn devices(&mut self) -> io::Result<()> {
        let all = self
            .report
            .processes
            .iter()
            .flat_map(|process| process.devices.iter().map(move |each| (process, each)));
        let mut devices: Vec<_> = all.collect();
        let shown = self.limits(DEVICES, BRIEF_DEVICES);
        if devices.len() > shown {
            devices.sort_by_key(|(_, device)| std::cmp::Reverse(device.used));
        }
        if self.is_brief() && !devices.is_empty() {
            self.line("")?;
        }
        for (process, device) in devices.iter().take(shown) {
            self.device(process, device)?;
        }
        self.more(devices.len(), shown, "device table")
    }

    fn device(&mut self, process: &Process, device: &Device) -> io::Result<()> {
        let model = device.model.as_ref().map_or_else(String::new, |model| format!(", {model}"));
        let total = device.total.map_or_else(String::new, |total| format!(", {}", size(total)));
        let title = format!("GPU {}{model}{total}{}:", device.ordinal, in_processes(self.report, [process]));
        let used =
            if device.source == Source::Driver { "used on the whole card" } else { "used by this process" };
        let unexplained = match device.unexplained() {
            Some(bytes) if bytes < 0 => format!("-{}", size(bytes.unsigned_abs())),
            bytes => size_if_known(bytes.map(i64::unsigned_abs)),
        };
        if self.is_brief() {
            let [all, traced, driver] = [device.used, device.traced, device.driver()].map(size_if_known);
            return self.put(
                Kind::Heading,
                format!("{title} {used} {all}, traced {traced}, driver {driver}, unexplained {unexplained}"),
            );
        }
        self.heading(title)?;
        let row = |name: &str, bytes| vec![name.to_owned(), size_if_known(bytes)];
        self.table(&[
            row(used, device.used),
            row("  traced", device.traced),
            row("  driver", device.driver()),
            row("    contexts", device.share.contexts),
            row("    code", device.share.code),
            row("    handles", device.share.handles),
            row("    rounding", device.share.rounding),
            vec!["  unexplained".into(), unexplained],
        ])?;
        if device.source == Source::Driver {
            self.line(
                "  NVML had no figure for this process, so other processes' memory counts as unexplained.",
            )?;
        }
        if device.unexplained().is_some_and(|bytes| bytes < 0) {
            self.line(
                "  The parts add up to more than was used. The driver's share is measured on the whole card,",
            )?;
            self.line("  where other processes can disturb it, and the driver may since have given some of it back.")?;
        }
        Ok(())
    }
}
