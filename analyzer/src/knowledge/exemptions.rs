//! The rules by which memory that looks like a leak is none, each up to a bound.

use std::hash::{Hash, Hasher};

use serde::Deserialize;

use super::Patterns;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exemptions {
    pub start_up: Exemption,
    pub first_use: Exemption,
    pub library: Exemption,
    pub import: Exemption,
    pub first_calls: Exemption,
    pub driver: Exemption,
    pub helper: Exemption,
    pub compiler: Exemption,
    pub launcher: Exemption,
    pub by_file: Vec<Exemption>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exemption {
    pub name: String,
    mib: u64,
    #[serde(default)]
    reserve_mib: u64,
    /// The paths of the installed libraries, programs or scripts that it means.
    #[serde(default)]
    pub files: Patterns,
    #[serde(default)]
    pub programs: Patterns,
}

impl Exemption {
    pub fn bytes(&self) -> u64 {
        self.mib << 20
    }

    /// The bound for mappings and for a GPU's memory, which libraries take in far larger pieces.
    pub fn reserve_bytes(&self) -> u64 {
        self.reserve_mib.max(self.mib) << 20
    }
}

impl PartialEq for Exemption {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Exemption {}

impl Hash for Exemption {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.name.hash(hasher);
    }
}
