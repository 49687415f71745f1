//! The JSON of why memory ran out.

use serde_json::{Value, json};

use crate::gate::Decision;
use crate::report::{Event, Limit, PoolSpace, Report, Story, memory_name};

pub fn exhaustion(report: &Report, decision: &Decision) -> Option<Value> {
    let (process, exhaustion) = decision.exhaustion(report)?;
    let (killed, limit) = match exhaustion.event {
        Event::Refused { limit: reached } => (false, reached.map(limit)),
        Event::Killed { limit } => {
            (true, limit.map(|bytes| json!({ "kind": "cgroup", "bytes": bytes, "used": null })))
        }
    };
    Some(json!({
        "pid": process.header.pid,
        "memory": memory_name(exhaustion.memory),
        "device": exhaustion.device,
        "killed": killed,
        "limit": limit,
        "story": exhaustion.story.as_ref().map(Story::name),
        "text": crate::render::exhaustion::lines(report, decision),
    }))
}

pub fn limit(limit: Limit) -> Value {
    json!({ "kind": limit.name(), "bytes": limit.bytes, "used": limit.used })
}

pub fn pool(pool: &PoolSpace) -> Value {
    json!({ "name": &*pool.name, "reserved": pool.reserved, "in_use": pool.in_use, "largest_free": pool.largest_free })
}
