//! The `exec` family and `posix_spawn`. A replaced image isn't taken for one that died, and the new
//! program learns what it has to.

use crate::arch::{Call, Outcome, Registers};
use crate::hooks::{self, export};
use crate::loader::real::{self, Real};
use crate::process::children::{self, How, Target};
use crate::process::exec::{Form, around};
use crate::settings::environment;
use crate::store::exec_buffer::ExecBuffer;
use crate::store::side_stack::with_room;

/// A call that starts a program, as one to a function that takes a list of arguments and an environment.
struct Start {
    function: usize,
    args: [usize; 6],
    /// Which of them is the environment.
    environment: usize,
}

impl Start {
    fn of(call: &Call, function: usize, environment: usize) -> Start {
        Start { function, args: core::array::from_fn(|index| call.arg(index)), environment }
    }

    /// For `execv` and `execvp`.
    fn in_own_environment(function: usize, path: usize, arguments: usize) -> Start {
        Start { function, args: [path, arguments, environment::current(), 0, 0, 0], environment: 2 }
    }

    /// For `execl` and its kin, whose arguments end at a null pointer.
    fn of_listed(
        call: &Call,
        function: usize,
        has_environment: bool,
        buffer: &mut ExecBuffer,
    ) -> Option<Start> {
        let arguments = (1..).map(|index| call.arg(index)).take_while(|&argument| argument != 0);
        let mut start = Start::in_own_environment(function, call.arg(0), buffer.list(arguments.clone())?);
        if has_environment {
            start.args[2] = call.arg(arguments.count() + 2);
        }
        Some(start)
    }

    fn meaning(&self, real: &Real) -> (Target, How) {
        let [first, second, third, ..] = self.args;
        match self.function {
            function if function == real.posix_spawn => (Target::Path(second), How::Spawn),
            function if function == real.posix_spawnp => (Target::Name(second), How::Spawn),
            function if function == real.execve => (Target::Path(first), How::Exec),
            function if function == real.execvpe => (Target::Name(first), How::Exec),
            function if function == real.fexecve => (Target::At(first as i32, 0), How::Exec),
            function if function == real.execveat => (Target::At(first as i32, second), How::Exec),
            _ if i64::from(first as i32) == libc::SYS_execve => (Target::Path(second), How::Exec),
            _ => (Target::At(second as i32, third), How::Exec),
        }
    }

    /// Makes the call, unless the program's own will do as it is.
    fn make(mut self, buffer: &mut ExecBuffer) -> Option<usize> {
        let (target, how) = self.meaning(real::get()?);
        let given = self.args.get_mut(self.environment)?;
        // SAFETY: it is the program's environment for the call.
        let prepared =
            with_room(|| Some(unsafe { children::prepare(target, *given, how, buffer, hooks::recording) }))?;
        if prepared.environment.is_none() && prepared.noted.is_none() {
            return None;
        }
        *given = prepared.environment.unwrap_or(*given);
        let mut child = 0u32;
        if how == How::Spawn && self.args[0] == 0 {
            self.args[0] = &raw mut child as usize;
        }
        let [a, b, c, d, e, f] = self.args;
        type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize) -> usize;
        // SAFETY: it is the program's call, with lists that live as long as the buffer. Surplus arguments
        // are harmless.
        let result = unsafe { core::mem::transmute::<usize, Function>(self.function)(a, b, c, d, e, f) };
        match prepared.noted {
            Some(noted) if how == How::Spawn && result as i32 == 0 => {
                // SAFETY: `posix_spawn` has just written the pid there.
                noted.started(unsafe { *(a as *const u32) })
            }
            Some(noted) => noted.failed(),
            None => {}
        }
        Some(result)
    }
}

fn pass_on(function: usize, start: impl FnOnce(&mut ExecBuffer) -> Option<Start>) -> Outcome {
    let mut buffer = ExecBuffer::default();
    start(&mut buffer)
        .and_then(|start| start.make(&mut buffer))
        .map_or(Outcome::jump(function), Outcome::give)
}

macro_rules! replacing {
    ($($name:ident => |$call:ident, $real:ident, $buffer:pat_param| $start:expr;)*) => {$(
        const _: () = {
            export! { $name => handler, registers; }

            extern "C" fn handler($call: &Call) -> Outcome {
                let Some($real) = real::get() else { return Outcome::give(usize::MAX) };
                let exec = || pass_on($real.$name, |$buffer| $start);
                // SAFETY: the form is this function's, and the stub is declared with `registers`.
                unsafe { around($call, const { Form::of(stringify!($name)) }, &Registers::of($call), exec) }
            }
        };
    )*};
}

replacing! {
    execve => |call, real, _| Some(Start::of(call, real.execve, 2));
    execvpe => |call, real, _| Some(Start::of(call, real.execvpe, 2));
    fexecve => |call, real, _| Some(Start::of(call, real.fexecve, 2));
    execveat => |call, real, _| Some(Start::of(call, real.execveat, 3));
    execv => |call, real, _| Some(Start::in_own_environment(real.execve, call.arg(0), call.arg(1)));
    execvp => |call, real, _| Some(Start::in_own_environment(real.execvpe, call.arg(0), call.arg(1)));
    execl => |call, real, buffer| Start::of_listed(call, real.execve, false, buffer);
    execlp => |call, real, buffer| Start::of_listed(call, real.execvpe, false, buffer);
    execle => |call, real, buffer| Start::of_listed(call, real.execve, true, buffer);
}

/// For `execve` and `execveat` through `syscall`.
#[inline(never)]
pub fn by_number(call: &Call, real: &Real, number: i64) -> Outcome {
    let (form, environment) = match number {
        libc::SYS_execve => (const { Form::of("execve") }, 3),
        _ => (const { Form::of("execveat") }, 4),
    };
    let exec = || pass_on(real.syscall, |_| Some(Start::of(call, real.syscall, environment)));
    // SAFETY: that is the call's form.
    unsafe { around(call, form.after_number(), &Registers::here(), exec) }
}

export! {
    posix_spawn => on_spawn;
    posix_spawnp => on_spawnp;
}

extern "C" fn on_spawn(call: &Call) -> Outcome {
    spawn(call, |real| real.posix_spawn)
}

extern "C" fn on_spawnp(call: &Call) -> Outcome {
    spawn(call, |real| real.posix_spawnp)
}

fn spawn(call: &Call, function: fn(&Real) -> usize) -> Outcome {
    let Some(function) = real::get().map(function) else { return Outcome::give(libc::ENOMEM as usize) };
    pass_on(function, |_| Some(Start::of(call, function, 5)))
}
