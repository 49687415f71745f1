//! `system` and `popen`, which give the shell the process's own environment.
//!
//! Other threads may be using that. So where it lacks something, the command is changed instead, to one
//! that sets the variables and runs the first in a second shell.

use crate::arch::{Call, Outcome};
use crate::hooks::{self, export};
use crate::loader::real::{self, Real};
use crate::process::children::{self, How, Target};
use crate::settings::environment::{self, entries_of};
use crate::store::exec_buffer::ExecBuffer;
use crate::store::side_stack::with_room;
use crate::sys::text::c_bytes;

export! {
    system => on_system;
    popen => on_popen;
}

extern "C" fn on_system(call: &mut Call) -> Outcome {
    run(call, |real| real.system, usize::MAX)
}

extern "C" fn on_popen(call: &mut Call) -> Outcome {
    run(call, |real| real.popen, 0)
}

/// Waiting for the shell can be cancelled, which unwinds the stack, so the function is jumped to.
fn run(call: &mut Call, function: fn(&Real) -> usize, failure: usize) -> Outcome {
    let Some(real) = real::get() else { return Outcome::give(failure) };
    if let Some(command) = with_room(|| amended(call.arg(0))) {
        call.set_first_arg(command);
    }
    Outcome::jump(function(real))
}

fn amended(command: usize) -> Option<usize> {
    // `system(NULL)` only asks whether there is a shell.
    (command != 0).then_some(())?;
    let (own, shell, mut buffer) =
        (environment::current(), Target::Path(c"/bin/sh".as_ptr() as usize), ExecBuffer::default());
    // SAFETY: the command is a C string, the first list is libc's, and the second lies in the buffer.
    let (command, before, after) = unsafe {
        let amended = children::prepare(shell, own, How::Shell, &mut buffer, hooks::recording).environment?;
        (c_bytes(command), entries_of(own), entries_of(amended))
    };
    let added = after.filter(|entry| before.clone().all(|old| old != *entry));
    added.clone().next()?;
    let exports = added.flat_map(|entry| b"export ".iter().chain(quoted(entry)).chain(b"; "));
    let text = exports.chain(b"exec /bin/sh -c -- ").chain(quoted(command)).chain(b" sh");
    let address = buffer.list(text.copied())?;
    buffer.leave();
    Some(address)
}

fn quoted(word: &[u8]) -> impl Iterator<Item = &u8> + Clone {
    let inside =
        word.iter().flat_map(|byte| if *byte == b'\'' { br"'\''" } else { core::slice::from_ref(byte) });
    b"'".iter().chain(inside).chain(b"'")
}
