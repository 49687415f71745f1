//! What each suppression did.

use std::io;

use super::Page;
use crate::render::words::{count, size};

const RULES: usize = 10;
const BRIEF_RULES: usize = 2;

impl Page<'_> {
    pub(super) fn suppressions(&mut self) -> io::Result<()> {
        let (unused, mut used): (Vec<_>, Vec<_>) =
            self.report.suppressed().into_iter().partition(|(_, total)| total.is_empty());
        used.sort_by_key(|&(_, total)| std::cmp::Reverse(total));
        let shown = self.limits(RULES, BRIEF_RULES);
        for (heading, rules) in [("Suppressions used:", used), ("Suppressions that matched nothing:", unused)]
        {
            if !rules.is_empty() {
                self.heading(heading)?;
            }
            for (rule, total) in rules.iter().take(shown) {
                let amount = match total.is_empty() {
                    true => String::new(),
                    false if total.bytes == 0 => format!(": {}", count(total.objects, "object")),
                    false => format!(": {} in {}", size(total.bytes), count(total.objects, "object")),
                };
                self.line(format!("  {}:{}: {}{amount}", rule.file.display(), rule.line, rule.name))?;
            }
            self.more(rules.len(), shown, "rule")?;
        }
        Ok(())
    }
}
