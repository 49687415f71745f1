//! What a report could ask about the modules of some traces. It takes every address that they hold,
//! so that it doesn't depend on which stacks today's rules and settings look at.

use foldhash::HashMap;
use gpuleak_format::{Frame, FrameKind, Holder};

use crate::knowledge::Knowledge;
use crate::read::Trace;
use crate::symbolize::stacks::{INTERPRETER_LOOP, module_file};
use crate::symbolize::{ModuleFile, Questions};

/// Of one trace, by the id of the module.
pub struct Addresses(HashMap<u16, (ModuleFile, Questions)>);

impl Addresses {
    pub fn of(trace: &Trace) -> Addresses {
        let mut modules = HashMap::default();
        let mut note = |frame: Frame, ask: &dyn Fn(&mut Questions, u64)| {
            if let FrameKind::Native { module: id, address } = frame.kind()
                && let Some(module) = trace.modules.get(&id)
            {
                let (_, asked) =
                    modules.entry(id).or_insert_with(|| (module_file(module), Questions::default()));
                ask(asked, address.wrapping_sub(module.bias));
            }
        };
        for &frame in trace.stacks.distinct() {
            note(frame, &|asked, address| asked.calls.extend([address.wrapping_sub(1)]));
        }
        let findings = trace.scans.iter().flat_map(|scan| &scan.findings);
        for finding in findings.filter(|finding| finding.holder_kind == Holder::Global as u16) {
            note(Frame(finding.holder), &|asked, address| asked.variables.extend([address]));
        }
        if !trace.codes.is_empty() {
            for (_, asked) in modules.values_mut() {
                asked.exports.insert(INTERPRETER_LOOP.into());
            }
        }
        Addresses(modules)
    }
}

#[derive(Default)]
pub struct Survey(HashMap<ModuleFile, Questions>);

impl Survey {
    pub fn add(&mut self, addresses: Addresses) {
        for (file, new) in addresses.0.into_values() {
            let asked = self.0.entry(file).or_default();
            asked.calls.extend(new.calls);
            asked.variables.extend(new.variables);
            asked.exports.extend(new.exports);
        }
    }

    pub fn questions(self, knowledge: &Knowledge) -> Vec<(ModuleFile, Questions)> {
        let mut modules: Vec<_> = self.0.into_iter().collect();
        modules.sort_by(|(a, _), (b, _)| a.cmp(b));
        for (file, asked) in &mut modules {
            let name = file.path.file_name().unwrap_or_default().to_string_lossy();
            let mentions = knowledge.pools.iter().flat_map(|pool| &pool.refill_mentions);
            let mentions = mentions.filter(|mention| mention.modules.matches(&name));
            asked.mentions.extend(mentions.map(|mention| mention.text.clone()));
        }
        modules
    }
}
