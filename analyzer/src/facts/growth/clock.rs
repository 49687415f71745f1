//! How much work a process had done by each moment. Idling adds none.

use gpuleak_format::Tick;

use super::Mark;

/// A child adds no more than this many bends to its parent's clock.
const CHILD_TICKS: usize = 64;

/// Without ticks, as for a trace that has none, work is time.
#[derive(Clone, Debug, Default)]
pub struct Clock(Vec<Tick>);

impl Clock {
    /// Leaves out any tick that would turn it back.
    pub fn new(ticks: impl IntoIterator<Item = Tick>) -> Clock {
        let mut last = Tick::default();
        let advances = |tick: &Tick| {
            let advances = tick.time > last.time && tick.work >= last.work;
            last = if advances { *tick } else { last };
            advances
        };
        Clock(ticks.into_iter().filter(advances).collect())
    }

    pub fn of_marks(marks: &[Mark]) -> Clock {
        const A_MARK: u64 = 1_000_000;
        Clock::new(
            marks.iter().map(|mark| Tick {
                time: mark.time,
                work: mark.number.saturating_add(1).saturating_mul(A_MARK),
            }),
        )
    }

    pub fn work(&self, time: u64) -> u64 {
        let next = self.0.partition_point(|tick| tick.time <= time);
        let before = self.0[..next].last().copied().unwrap_or_default();
        match self.0.get(next) {
            _ if self.0.is_empty() => time,
            None => before.work,
            Some(after) => {
                let part = u128::from(after.work - before.work) * u128::from(time - before.time);
                before.work + (part / u128::from(after.time - before.time)) as u64
            }
        }
    }

    pub fn between(&self, from: u64, to: u64) -> u64 {
        self.work(to).saturating_sub(self.work(from))
    }

    /// When half of the work between two moments was done.
    pub fn halfway(&self, mut from: u64, mut to: u64) -> u64 {
        let half = self.work(from).midpoint(self.work(to));
        while from < to {
            let middle = from.midpoint(to);
            if self.work(middle) < half { from = middle + 1 } else { to = middle }
        }
        from
    }

    /// Its progress up to `end` in a few ticks, for a parent that began `earlier` by so much.
    pub fn for_parent(&self, earlier: u64, end: u64) -> Vec<Tick> {
        let inner = self.0.iter().step_by(self.0.len() / CHILD_TICKS + 1).map(|tick| tick.time);
        let times = [0].into_iter().chain(inner.filter(|&time| time < end)).chain([end]);
        let tick = |time: u64| Tick { time: time.saturating_add(earlier), work: self.work(time) };
        times.filter(|_| !self.0.is_empty()).map(tick).collect()
    }

    /// Adds the work of the children, each as [`for_parent`](Self::for_parent) gives it.
    pub fn include(&mut self, children: &[Vec<Tick>]) {
        if self.0.is_empty() || children.is_empty() {
            return;
        }
        let own: Vec<Tick> = [Tick::default()].into_iter().chain(self.0.drain(..)).collect();
        let mut bends = Vec::new();
        for pair in children.iter().chain([&own]).flat_map(|ticks| ticks.windows(2)) {
            if pair[1].time > pair[0].time {
                let slope = (pair[1].work - pair[0].work) as f64 / (pair[1].time - pair[0].time) as f64;
                bends.extend([(pair[0].time, slope), (pair[1].time, -slope)]);
            }
        }
        bends.sort_by_key(|&(time, _)| time);
        let (mut last, mut slope, mut work) = (0, 0f64, 0.0);
        *self = Clock::new(bends.into_iter().map(|(time, change)| {
            work += slope.max(0.0) * (time - last) as f64;
            (last, slope) = (time, slope + change);
            Tick { time, work: work as u64 }
        }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clock(ticks: &[(u64, u64)]) -> Clock {
        Clock::new(ticks.iter().map(|&(time, work)| Tick { time, work }))
    }

    #[test]
    fn a_pause_does_not_move_the_middle_of_the_work() {
        let paused = clock(&[(100, 100), (900, 100), (1200, 400)]);
        assert_eq!([paused.halfway(0, 1200), Clock::default().halfway(0, 1200)], [1000, 600]);
    }

    #[test]
    fn a_parent_that_waits_has_its_childrens_work() {
        let mut parent = clock(&[(100, 100), (1000, 100)]);
        parent.include(&[clock(&[(400, 200), (500, 900)]).for_parent(200, 400)]);
        assert_eq!([50, 200, 400, 600, 5000].map(|time| parent.work(time)), [50, 100, 200, 300, 300]);
    }
}
