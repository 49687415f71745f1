//! The rules in what `valgrind --gen-suppressions=all` prints, among its messages and the program's own.

use super::parse::Line;

/// With `--gen-suppressions=yes`, a rule begins on the line of the question.
const QUESTION_END: &str = "---- {";

/// The lines that belong to rules. In a file that is no log, those are all of them.
pub fn rule_lines(lines: Vec<Line>) -> Vec<Line> {
    if !lines.iter().any(|line| is_message(line.1)) {
        return lines;
    }
    let lines: Vec<Line> = lines
        .into_iter()
        .map(|(number, line)| (number, if line.ends_with(QUESTION_END) { "{" } else { line }))
        .filter(|line| !is_message(line.1))
        .collect();
    let is_kind = |line: &Line| line.1.starts_with("Memcheck:");
    let (mut kept, mut in_rule) = (Vec::new(), false);
    for (index, line) in lines.iter().enumerate() {
        in_rule |= line.1 == "{" && lines[index + 1..].iter().take(2).any(is_kind);
        // `leak: 5 bytes` is the program's text. A kind without its `{` is kept, to be told as a mistake.
        let is_added = line.1.strip_prefix("leak:").is_some_and(|rest| rest.starts_with(|c| c != ' '));
        if in_rule || is_added || is_kind(line) {
            kept.push(*line);
        }
        in_rule &= line.1 != "}";
    }
    kept
}

/// It begins with `==pid==`, `--pid--` or `**pid**`. With `--time-stamp=yes` a time goes before the pid.
fn is_message(line: &str) -> bool {
    ["==", "--", "**"].into_iter().any(|mark| {
        let inside = line.strip_prefix(mark).and_then(|rest| rest.split_once(mark));
        inside.is_some_and(|(inside, _)| {
            inside.ends_with(|each: char| each.is_ascii_digit())
                && inside.chars().all(|each| each.is_ascii_digit() || ":. ".contains(each))
        })
    })
}
