//! Reads the rules of a file, which may have both forms. Rules about anything but leaks are passed over.

use super::valgrind::Step;
use super::{Rule, log, lsan, valgrind};
use crate::report::Verdict::{self, Growing, Indirect, Lost};

/// What the lines within a rule of Valgrind's begin with.
const WITHIN_RULE: [&str; 4] = ["fun", "obj", "src", "match-leak-kinds"];

pub struct Parsed {
    pub line: usize,
    pub name: String,
    pub rule: Rule,
}

/// A line's number, and what is wrong there.
type Mistake = (usize, String);
pub type Line<'a> = (usize, &'a str);

pub fn rules(text: &str) -> Result<Vec<Parsed>, Mistake> {
    let text = text.replace("\r\n", "\n");
    // Files that were joined with `cat` have byte order marks within.
    let lines = text.split(['\n', '\r']).map(|line| line.trim_start_matches('\u{feff}').trim());
    let lines = (1..).zip(lines).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    let mut lines = log::rule_lines(lines.collect()).into_iter();
    let mut rules = Vec::new();
    while let Some((number, line)) = lines.next() {
        if line != "{" {
            rules.extend(sanitizer_rule(number, line)?);
            continue;
        }
        let mut body = Vec::new();
        loop {
            match lines.next() {
                Some((_, "}")) => break,
                None | Some((_, "{")) => return Err((number, "this `{` has no `}`".into())),
                Some(line) => body.push(line),
            }
        }
        rules.extend(valgrind_rule(number, &body)?);
    }
    Ok(rules)
}

fn sanitizer_rule(number: usize, line: &str) -> Result<Option<Parsed>, Mistake> {
    match line.split_once(':').map(|(kind, pattern)| (kind.trim(), pattern.trim())) {
        Some(("leak", "")) => Err((number, "`leak:` needs a function, a source file or a library".into())),
        Some(("leak", pattern)) => {
            let rule = Rule::Lsan(lsan::Rule::new(pattern));
            Ok(Some(Parsed { line: number, name: format!("leak:{pattern}"), rule }))
        }
        // `net::Cache::add` is a pattern without its kind.
        Some((kind, _)) if is_sanitizer_kind(kind) && !line[kind.len()..].starts_with("::") => Ok(None),
        _ => Err(unexpected((number, line), "`leak:PATTERN`, or `{` on a line of its own")),
    }
}

/// Such as `race` or `signed-integer-overflow`. Each release of the sanitizers has more.
fn is_sanitizer_kind(kind: &str) -> bool {
    kind.starts_with(|each: char| each.is_ascii_lowercase())
        && kind.chars().all(|each| each.is_ascii_lowercase() || each.is_ascii_digit() || "-_".contains(each))
        && !WITHIN_RULE.contains(&kind)
        && !resembles_leak(kind)
}

/// A rule that was meant to be about leaks must not be passed over for a slip in its kind.
fn resembles_leak(kind: &str) -> bool {
    let kind = kind.to_ascii_lowercase();
    kind.contains("leak") || strsim::osa_distance(&kind, "leak") <= 1
}

fn valgrind_rule(number: usize, body: &[Line]) -> Result<Option<Parsed>, Mistake> {
    let [(_, name), kind, rest @ ..] = body else {
        return Err((number, "a rule needs a name, `Memcheck:Leak` and frames, each on a line".into()));
    };
    if !is_about_leaks(*kind)? {
        return Ok(None);
    }
    let kinds =
        rest.first().and_then(|&(number, line)| Some((number, line.strip_prefix("match-leak-kinds:")?)));
    let verdicts = kinds.map_or(Ok(vec![Lost, Indirect, Growing]), verdicts)?;
    let step = |&line: &Line| {
        Step::parse(line.1)
            .ok_or_else(|| unexpected(line, "`fun:NAME`, `obj:PATH`, `src:FILE[:LINE]`, `...` or `}`"))
    };
    let steps: Vec<Step> = rest[usize::from(kinds.is_some())..].iter().map(step).collect::<Result<_, _>>()?;
    if steps.iter().all(|step| matches!(step, Step::Any)) {
        return Err((number, "a rule needs a `fun:`, `obj:` or `src:` line".into()));
    }
    let rule = Rule::Valgrind(valgrind::Rule { verdicts, steps });
    Ok(Some(Parsed { line: number, name: (*name).into(), rule }))
}

fn is_about_leaks(line: Line) -> Result<bool, Mistake> {
    let mistake = || unexpected(line, "the rule's kind after its name, such as `Memcheck:Leak`");
    let (tools, kind) = line.1.split_once(':').ok_or_else(mistake)?;
    let memcheck = tools.split(',').any(|tool| tool.trim().eq_ignore_ascii_case("memcheck"));
    match kind.trim() {
        "Leak" if memcheck => Ok(true),
        kind if resembles_leak(kind) || WITHIN_RULE.contains(&tools) => Err(mistake()),
        _ => Ok(false),
    }
}

/// A block that Valgrind finds possibly lost is reachable here, and so a leak only by growing.
fn verdicts((number, kinds): Line) -> Result<Vec<Verdict>, Mistake> {
    let verdicts = |kind: &str| match kind.trim() {
        "definite" => Ok(&[Lost][..]),
        "indirect" => Ok(&[Indirect][..]),
        "possible" | "reachable" => Ok(&[Growing][..]),
        "all" => Ok(&[Lost, Indirect, Growing][..]),
        "none" => Ok(&[][..]),
        kind => Err(unexpected((number, kind), "definite, indirect, possible, reachable, all or none")),
    };
    Ok(kinds.split(',').map(verdicts).collect::<Result<Vec<_>, _>>()?.concat())
}

fn unexpected((number, found): Line, expected: &str) -> Mistake {
    (number, format!("expected {expected}, not `{}`", found.chars().take(80).collect::<String>()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_about_other_errors_are_passed_over() {
        let text = "race:a\n{\nw\nMemcheck:Param\nwrite(buf)\nfun:write\n}\n{\nr\nHelgrind:Race\nfun:f\n}\n\
                    {\nv\nMemcheck:Value8\nfun:f\n}\n{\nold\nAddrcheck,Memcheck:Leak\nfun:f\n}\nleak:b";
        let found: Vec<_> = rules(text).unwrap().into_iter().map(|rule| (rule.line, rule.name)).collect();
        assert_eq!(found, [(18, "old".into()), (23, "leak:b".into())]);
    }

    #[test]
    fn so_are_kinds_that_nobody_has_listed() {
        let text = "function:f\nsigned-integer-overflow:a.cc\nvptr : ::A\n{\nz\nMemcheck:UnsafeZeroSize\nfun:f\n}\nleak:b";
        assert_eq!(rules(text).unwrap().iter().map(|rule| rule.line).collect::<Vec<_>>(), [9]);
    }

    #[test]
    fn a_log_has_its_rules_and_nothing_else() {
        let text = "==7== Memcheck\n--7-- Reading\nleak: 5 bytes\n{\n\"a\": 1\n}\n==00:00:00:01.250 7== \n\
                    {\nfirst\nMemcheck:Leak\n==8== a child\nfun:f\n}\nDone.\n\
                    ==7== ---- Print suppression ? --- [Return/N/n/Y/y/C/c] ---- {\nsecond\nMemcheck:Leak\nfun:g\n}\n\
                    leak:added";
        let found: Vec<_> = rules(text).unwrap().into_iter().map(|rule| (rule.line, rule.name)).collect();
        assert_eq!(found, [(8, "first".into()), (15, "second".into()), (20, "leak:added".into())]);
    }

    #[test]
    fn a_mistake_has_its_line() {
        for (text, line, words) in [
            ("leak:a\r\n\r\nleek:b", 3, "leek:b"),
            ("net::Cache::add", 1, "`leak:PATTERN`"),
            ("memory-leak:a", 1, "memory-leak"),
            ("Leak:a", 1, "Leak:a"),
            ("fun:f", 1, "fun:f"),
            ("==7==\nn\nMemcheck:Leak\nfun:f\n}", 3, "`{`"),
            ("==7==\n{\nn\nMemcheck:Leak\nfun:f", 2, "no `}`"),
            ("leak: ", 1, "needs a function"),
            ("#\n{\nn\nMemcheck:Leak\nfun:f", 2, "no `}`"),
            ("{\nn\nMemcheck:Leak\nfun:f\n{\n}", 1, "no `}`"),
            ("{\nn\nMemcheck:Leek\nfun:f\n}", 3, "Leek"),
            ("{\nn\nMemchek:Leak\nfun:f\n}", 3, "Memchek"),
            ("{\nMemcheck:Leak\nfun:f\n}", 3, "after its name"),
            ("{\nn\nMemcheck:Leak\nmatch-leak-kinds: sure\nfun:f\n}", 4, "sure"),
            ("{\nn\nMemcheck:Leak\nfn:f\n}", 4, "fn:f"),
            ("{\nn\nMemcheck:Leak\nsrc:a.c:x\n}", 4, "a.c:x"),
            ("{\nn\nMemcheck:Leak\n...\n}", 1, "needs a `fun:`"),
        ] {
            let (number, message) = rules(text).err().expect(text);
            assert!(number == line && message.contains(words), "{text}: {number}: {message}");
        }
    }
}
