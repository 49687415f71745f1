//! Moments at which a script's work ended, though the process had more to do before its finalization.

use gpuleak_format::{Site, State};

use crate::facts::growth::Timeline;
use crate::facts::image::{Image, Source};
use crate::facts::owner::context::{Context, Contexts};
use crate::facts::thresholds::{BRIEF_WORK, MANY_OBJECTS, SOME_WORK};

#[derive(Clone, Copy)]
pub struct WorkEnds {
    /// The last rise beneath a known main loop that has ended. What a test runner does after its tests is no work.
    main_loop: Option<u64>,
    /// The checkpoint before the one that showed that rise. A collection of garbage can come between them.
    before_main_loop_ended: Option<u64>,
    /// The first sign of a traceback or of exit handlers, if the user's scripts add nothing after it.
    script: Option<u64>,
    /// The last rise on the GPU.
    gpu: Option<u64>,
    /// Saying that the card is full takes long.
    has_failed: bool,
    /// Little followed that rise but a wait for the GPU and the framework's exit handlers.
    ends_soon: bool,
}

impl WorkEnds {
    pub fn of(image: &Image, contexts: &Contexts) -> WorkEnds {
        let sources = |chosen: fn(&Source, &Context) -> bool| {
            image.sources.iter().filter(move |source| chosen(source, contexts.of(source.call.stack.node)))
        };
        let latest = |chosen| sources(chosen).filter_map(last_rise).max();
        let ending =
            sources(|_, context| context.ending).filter_map(|source| source.history.points().first());
        let ending = ending.map(|point| point.time).min();
        let at_work = latest(|_, context| context.for_users_script && !context.ending);
        let has_failed = image.header.state == State::Exit as u32 && image.header.status != 0;
        let gpu = latest(|source, _| !source.call.takes_host_memory());
        let main_loop = image.timeline.end_of_work.and(latest(|_, context| context.in_main_loop));
        let Timeline { total, clock, .. } = &image.timeline;
        let before = |time: u64| total.steps().iter().map(|step| step.time).rfind(|&before| before < time);
        WorkEnds {
            main_loop,
            before_main_loop_ended: main_loop.and_then(before),
            script: ending.filter(|&time| at_work <= Some(time)).map(|time| {
                // It ended before the checkpoint that showed this, and a framework's handlers take milliseconds.
                before(time).filter(|&before| clock.between(before, time) as f64 <= SOME_WORK).unwrap_or(time)
            }),
            gpu,
            has_failed,
            ends_soon: gpu
                .zip(image.timeline.end_of_work)
                .is_some_and(|(rise, end)| image.timeline.clock.between(rise, end) < BRIEF_WORK),
        }
    }

    pub fn has_main_loop(&self) -> bool {
        self.main_loop.is_some()
    }

    pub fn for_source(&self, source: &Source, context: &Context) -> [Option<u64>; 2] {
        let is_many_tensors = source.call.is(Site::POOL_BLOCK)
            && source.history.peak().is_some_and(|peak| peak.objects >= MANY_OBJECTS);
        let on_gpu = context.scripted
            && !context.loading
            && !source.call.takes_host_memory()
            && (self.has_failed || self.ends_soon && is_many_tensors);
        match self.main_loop {
            Some(_) if context.in_main_loop => [self.main_loop, self.before_main_loop_ended],
            _ => [self.gpu.filter(|_| on_gpu).or(self.script), None],
        }
    }
}

fn last_rise(source: &Source) -> Option<u64> {
    let points = source.history.points();
    let rise =
        points.windows(2).rfind(|pair| (pair[1].bytes, pair[1].objects) > (pair[0].bytes, pair[0].objects));
    rise.map(|pair| &pair[1]).or(points.first()).map(|point| point.time)
}
