//! What each kind of result means, and what to do about it.

use serde_json::{Value, json};

pub const INCONCLUSIVE: &str = "inconclusive";
pub const PEAK: &str = "peak";
pub const PROGRAM_FAILED: &str = "program-failed";

/// `id` is a verdict, a kind of failure, or one of those above.
pub fn rule(id: &str) -> Value {
    let (title, meaning, advice) = match id {
        "lost" => ("Lost memory", "The program holds no pointer to this memory.", "Free it on every path."),
        "indirect" => (
            "Indirectly lost memory",
            "Only lost blocks point to this memory.",
            "Free it together with the block that points to it.",
        ),
        "growing" => (
            "Growing memory",
            "This memory is still referenced, but its total keeps rising after warm-up.",
            "Bound the container that holds it, or drop its old members.",
        ),
        "out-of-memory" => ("Out of memory", "An allocation was refused.", "The message names the cause."),
        "failed-free" => {
            ("Failed free", "A free was refused, and freed nothing.", "Check the call's result.")
        }
        "mismatched-free" => (
            "Mismatched free",
            "A block was given to the free of another allocator.",
            "Use the function that goes with the one that allocated it.",
        ),
        "invalid-free" => {
            ("Invalid free", "A block was freed twice, or was never allocated.", "Give the block one owner.")
        }
        PEAK => (
            "A peak is over its budget",
            "More memory was allocated at once than the check allows.",
            "The message names the line that held most of it.",
        ),
        INCONCLUSIVE => (
            "The check for leaks was inconclusive",
            "Too little was seen to say that there is no leak.",
            "`gpuleak doctor` says what can be traced.",
        ),
        PROGRAM_FAILED => (
            "The program failed",
            "The traced program did not exit with status 0.",
            "Look at the program's own output.",
        ),
        _ => (
            "Outstanding memory",
            "This memory is no leak, but the check is set to fail on its verdict.",
            "Free it before the program exits.",
        ),
    };
    json!({
        "id": id,
        "shortDescription": { "text": title },
        "fullDescription": { "text": meaning },
        "help": { "text": format!("{meaning} {advice}") },
        "defaultConfiguration": { "level": "error" },
        "properties": { "tags": ["memory"] },
    })
}
