//! What is known about libraries and frameworks. `builtin.toml` has all of it, and explains the fields.

mod exemptions;
mod launchers;
mod pattern;

use std::collections::HashMap;

use serde::Deserialize;

pub use exemptions::{Exemption, Exemptions};
pub use launchers::{Launchers, Launching};
pub use pattern::{Patterns, is_clone_suffix, plain_name};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Knowledge {
    pub installed: Patterns,
    pub wrappers: Patterns,
    pub foreign_calls: Code,
    pub for_caller: Patterns,
    pub for_itself: Patterns,
    pub run_once: Patterns,
    pub once_in_a_process: Patterns,
    pub after_script: Patterns,
    pub code_apis: Patterns,
    pub shipped_sources: Patterns,
    pub exemptions: Exemptions,
    pub launchers: Launchers,
    pub scripts: Scripts,
    pub cuda_runtime: CudaRuntime,
    #[serde(rename = "runtime")]
    pub runtimes: Vec<Runtime>,
    #[serde(rename = "pool")]
    pub pools: Vec<Pool>,
    #[serde(rename = "object")]
    pub objects: Vec<Object>,
}

/// Code, by the name of its file or of its function.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Code {
    pub modules: Patterns,
    pub functions: Patterns,
}

/// Python code, by the path of its file.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Scripts {
    pub libraries: Patterns,
    pub unfiled: Patterns,
    pub imports: Patterns,
    pub loaders: Patterns,
    pub main_loops: Patterns,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CudaRuntime {
    pub public: Patterns,
    pub internal: Patterns,
    pub headers: Patterns,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Runtime {
    pub name: String,
    pub role: Role,
    #[serde(default)]
    pub folded: bool,
    #[serde(default)]
    pub modules: Patterns,
    #[serde(default)]
    pub installed_modules: Patterns,
    #[serde(default)]
    pub functions: Patterns,
    #[serde(default)]
    pub one_time: Patterns,
    #[serde(default)]
    pub imports: Patterns,
    #[serde(default)]
    pub evaluates: Patterns,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Helper,
    Loader,
    Service,
    Interpreter,
    Binding,
    Framework,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pool {
    pub name: String,
    #[serde(default)]
    pub refill: Patterns,
    #[serde(default)]
    pub refill_mentions: Vec<Mention>,
    #[serde(default)]
    pub bookkeeping: Patterns,
    #[serde(default)]
    pub bookkeeping_apis: Patterns,
    /// By kind of memory. The kinds that are here are those that the pool reserves.
    pub advice: HashMap<String, String>,
    /// The setting that helps when it has enough free, but in no one block.
    pub against_fragmentation: Option<String>,
    /// It comes from a project's configuration, so its code may be the user's.
    #[serde(skip)]
    pub configured: bool,
}

/// The functions of a stripped library that refer to a string.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mention {
    pub modules: Patterns,
    pub text: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Object {
    pub library: String,
    pub create: Patterns,
    #[serde(default)]
    pub modules: Patterns,
}

impl Knowledge {
    pub fn builtin() -> Knowledge {
        toml::from_str(include_str!("builtin.toml")).expect("a test reads the built-in knowledge")
    }
}

#[cfg(test)]
mod tests {
    use super::Knowledge;

    #[test]
    fn every_pool_has_advice_for_kinds_of_memory_that_exist() {
        for pool in Knowledge::builtin().pools {
            assert!(!pool.advice.is_empty(), "{}", pool.name);
            for kind in pool.advice.keys() {
                assert!(["host", "mapped", "device", "pinned", "managed"].contains(&kind.as_str()), "{kind}");
            }
        }
    }
}
