//! When growth would fill a GPU.

use gpuleak_format::Memory;

use super::{Device, Group, Process};

impl Process {
    /// How long until the card is full, if these groups of this process go on as they do. Handles
    /// count by what they take on the card. With several cards, it is the first to fill.
    pub fn seconds_until_full(&self, groups: &[&Group]) -> Option<f64> {
        let until_full = |device: &Device| {
            let (mut rate, mut used) = (0.0, device.used.or(device.traced)?);
            for group in groups.iter().filter(|group| group.device.map(u32::from) == Some(device.ordinal)) {
                let Some(trend) = group.trend.as_ref().filter(|_| !group.view) else { continue };
                rate += match group.memory {
                    Memory::Device => trend.bytes_per_second,
                    Memory::Handle => {
                        trend.objects_per_second * group.weight() as f64 / group.total.objects.max(1) as f64
                    }
                    _ => continue,
                };
                // A reading from after teardown lacks what that freed, unless a pool kept it.
                if trend.freed && device.time > trend.to {
                    used = if group.pool.is_some() {
                        used.max(group.weight())
                    } else {
                        used.saturating_add(group.weight())
                    };
                }
            }
            (rate > 0.0).then_some(device.total?.saturating_sub(used) as f64 / rate)
        };
        self.devices.iter().filter_map(until_full).reduce(f64::min)
    }
}
