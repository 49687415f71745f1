//! The fields of pprof's `profile.proto` that are used. Texts are indexes into the string table.

use prost::Message;

/// Messages that follow each other read as one, so a profile can be written in parts.
#[derive(Message)]
pub struct Profile {
    #[prost(message, repeated, tag = 1)]
    pub sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = 2)]
    pub samples: Vec<Sample>,
    #[prost(message, repeated, tag = 3)]
    pub mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = 4)]
    pub locations: Vec<Location>,
    #[prost(message, repeated, tag = 5)]
    pub functions: Vec<Function>,
    #[prost(string, repeated, tag = 6)]
    pub strings: Vec<String>,
    #[prost(int64, tag = 9)]
    pub time_nanos: i64,
    #[prost(int64, repeated, tag = 13)]
    pub comments: Vec<i64>,
    #[prost(int64, tag = 14)]
    pub default_sample_type: i64,
}

#[derive(Message)]
pub struct ValueType {
    #[prost(int64, tag = 1)]
    pub name: i64,
    #[prost(int64, tag = 2)]
    pub unit: i64,
}

#[derive(Message)]
pub struct Sample {
    /// Innermost first.
    #[prost(uint64, repeated, tag = 1)]
    pub locations: Vec<u64>,
    #[prost(int64, repeated, tag = 2)]
    pub values: Vec<i64>,
    #[prost(message, repeated, tag = 3)]
    pub labels: Vec<Label>,
}

#[derive(Message)]
pub struct Label {
    #[prost(int64, tag = 1)]
    pub key: i64,
    #[prost(int64, tag = 2)]
    pub text: i64,
}

#[derive(Message)]
pub struct Mapping {
    #[prost(uint64, tag = 1)]
    pub id: u64,
    #[prost(uint64, tag = 2)]
    pub start: u64,
    #[prost(uint64, tag = 3)]
    pub limit: u64,
    #[prost(int64, tag = 5)]
    pub file: i64,
    #[prost(bool, tag = 7)]
    pub has_functions: bool,
    #[prost(bool, tag = 8)]
    pub has_files: bool,
    #[prost(bool, tag = 9)]
    pub has_lines: bool,
    #[prost(bool, tag = 10)]
    pub has_inlined_frames: bool,
}

#[derive(Message)]
pub struct Location {
    #[prost(uint64, tag = 1)]
    pub id: u64,
    #[prost(uint64, tag = 2)]
    pub mapping: u64,
    /// Innermost first.
    #[prost(message, repeated, tag = 4)]
    pub lines: Vec<Line>,
}

#[derive(Message)]
pub struct Line {
    #[prost(uint64, tag = 1)]
    pub function: u64,
    #[prost(int64, tag = 2)]
    pub line: i64,
}

#[derive(Message)]
pub struct Function {
    #[prost(uint64, tag = 1)]
    pub id: u64,
    #[prost(int64, tag = 2)]
    pub name: i64,
    #[prost(int64, tag = 4)]
    pub file: i64,
}
