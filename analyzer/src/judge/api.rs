//! The function that the program called, where the shim saw only the one beneath it.

use std::sync::Arc;

use crate::facts::image::Call;
use crate::knowledge::{Knowledge, plain_name};
use crate::symbolize::stacks::{Frame, Stacks};

/// A call's API, and how many inner frames only implement it. With a statically linked CUDA runtime the shim sees the driver's
/// call, and the runtime's is among the frames.
pub fn called(call: &Call, stacks: &Stacks, knowledge: &Knowledge) -> (Option<Arc<str>>, usize) {
    let runtime = &knowledge.cuda_runtime;
    let mut api = call.api.clone();
    let mut hidden = 0;
    let seen = call.api.as_deref().unwrap_or_default();
    if !seen.starts_with("cu") {
        return (api, hidden);
    }
    let name = |frame: &Frame| frame.function.map(plain_name);
    let frames = || stacks.frames(call.stack.node);
    if !seen.starts_with("cuda") {
        let file = frames().next().and_then(|frame| frame.place.file);
        let mut inside =
            frames().take_while(|frame| frame.place.file == file).map(|frame| name(&frame)).enumerate();
        let entry = inside
            .find_map(|(index, name)| Some((index, name.filter(|name| !runtime.internal.matches(name))?)));
        if let Some((index, entry)) = entry.filter(|(_, name)| runtime.public.matches(name)) {
            // Any call can make the runtime create its context and load the program's code.
            let on_the_side = call.is(gpuleak_format::Site::PRIMARY_CONTEXT)
                || knowledge.code_apis.matches(seen) && !knowledge.for_caller.matches(&entry);
            if !on_the_side {
                api = Some(entry.into());
            }
            hidden = index + 1;
        }
    }
    let wraps = |frame: &Frame| {
        frame.source.is_some_and(|source| runtime.headers.matches(source))
            || name(frame).is_some_and(|name| runtime.public.matches(&name))
    };
    hidden += frames().skip(hidden).take_while(wraps).count();
    (api, hidden)
}
