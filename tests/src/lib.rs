//! What the tests share: the release build, and programs to run under it.
//!
//! ```no_run
//! use gpuleak_tests::{Program, groups};
//!
//! let program = Program::from_text("lose.c", "#include \"case.h\"\nint main() { USE(malloc(7)); }");
//! let traced = program.trace(&[]);
//! assert!(traced.ended.status.success());
//! assert_eq!(groups(&traced.json(), "lost")[0]["bytes"], 7);
//! ```

mod process;
mod product;
mod program;

pub use process::{Ended, finish, finish_within};
pub use product::{gpuleak, programs, python, release, runner, shim};
pub use program::{Program, Traced, groups};
