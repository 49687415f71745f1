//! A peak in the JSON report.

use std::io;

use serde_json::json;

use super::growth::seconds;
use super::{Writer, listed};
use crate::report::{Peak, Process, memory_name};

impl Writer<'_> {
    pub(super) fn peak(&mut self, process: &Process, peak: &Peak) -> io::Result<()> {
        let (groups, omitted) = listed::peak_groups(peak, self.all);
        let unused = peak.unused.iter().map(|(pool, bytes)| json!({ "pool": &**pool, "bytes": bytes }));
        self.open(&json!({
            "memory": memory_name(peak.scope.memory),
            "device": peak.scope.device,
            "pool": peak.scope.pool.as_deref(),
            "bytes": peak.bytes,
            "time": seconds(peak.time),
            "partial": peak.partial,
            "unused": unused.collect::<Vec<_>>(),
            "in_calls": peak.in_calls.bytes,
            "omitted": { "bytes": omitted.bytes, "objects": omitted.objects },
        }))?;
        self.list("groups", groups, |json, group| {
            json.open(&json!({
                "api": group.api.as_deref(),
                "pool": group.pool.as_deref(),
                "bytes": group.total.bytes,
                "objects": group.total.objects,
                "estimated": group.estimated,
            }))?;
            json.close_with_stack(process, group.location)
        })?;
        self.out.write_all(b"}")
    }
}
