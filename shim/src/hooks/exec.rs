//! The `exec` family, so that a replaced image isn't taken for one that died.

use super::export;
use crate::arch::{Call, Outcome};
use crate::real;
use crate::record::Image;
use gpuleak_format::State;

macro_rules! replacing {
    ($($name:ident)*) => {$(
        const _: () = {
            export! { $name => handler; }

            // Some take any number of arguments, so they are jumped to. If one fails, the next
            // checkpoint puts the state back.
            extern "C" fn handler(_: &Call) -> Outcome {
                if let Some(image) = Image::own() {
                    image.trace.set_state(State::Exec, 0);
                }
                real::get().map_or(Outcome::give(usize::MAX), |real| Outcome::jump(real.$name))
            }
        };
    )*};
}

replacing!(execve execv execvp execvpe execl execle execlp fexecve execveat);
