//! The `exec` family, so that a replaced image isn't taken for one that died.

use super::export;
use crate::arch::{Call, Outcome};
use crate::real;
use crate::replacing::{Form, around};

macro_rules! replacing {
    ($($name:ident)*) => {$(
        const _: () = {
            export! { $name => handler, registers; }

            extern "C" fn handler(call: &Call) -> Outcome {
                let exec = || real::get().map_or(Outcome::give(usize::MAX), |real| Outcome::jump(real.$name));
                // SAFETY: the form is this function's, and the stub is declared with `registers`.
                unsafe { around(call, const { Form::of(stringify!($name)) }, exec) }
            }
        };
    )*};
}

replacing!(execve execv execvp execvpe execl execle execlp fexecve execveat);
