//! Damaged files give poorer answers, and nothing worse.

use std::fs;
use std::ops::Range;

use gpuleak_analyzer::symbolize::{Detail, ModuleFile};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};

use super::program::{Program, assert_problem, symbolizer};

/// Set `GPULEAK_MUTATIONS` for a longer search.
const MUTATIONS: u64 = 300;

/// SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) as usize % bound
    }
}

fn section_range(file: &[u8], name: &str) -> Range<usize> {
    let elf = ElfFile64::<LittleEndian>::parse(file).unwrap();
    let (offset, size) = elf.section_by_name(name).unwrap().file_range().unwrap();
    offset as usize..(offset + size) as usize
}

/// The headers, and the sections that the symbolizer parses.
fn targets(file: &[u8]) -> Vec<Range<usize>> {
    let elf = ElfFile64::<LittleEndian>::parse(file).unwrap();
    let parsed =
        |name: &str| ["debug", "tab", "dyns", "note", "eh_frame"].iter().any(|part| name.contains(part));
    let sections = elf.sections().filter(|section| parsed(section.name().unwrap()));
    let ranges = sections.filter_map(|section| section.file_range()).filter(|&(_, size)| size > 0);
    let table = elf.elf_header().e_shoff.get(LittleEndian) as usize..file.len();
    ranges.map(|(at, size)| at as usize..(at + size) as usize).chain([0..64, 64..512, table]).collect()
}

fn mutate(file: &mut Vec<u8>, targets: &[Range<usize>], random: &mut Random) {
    for _ in 0..=random.below(4) {
        let target = &targets[random.below(targets.len())];
        // Lengths and counts are mostly at the start.
        let reach = [target.len(), target.len(), target.len().min(48)][random.below(3)];
        let start = target.start + random.below(reach);
        let end = target.end.min(start + [1, 1, 1, 4, 8, 200][random.below(6)]);
        file[start..end]
            .fill([0, 0xff, 0x7f, random.below(256) as u8, random.below(32) as u8][random.below(5)]);
    }
    if random.below(20) == 0 {
        file.truncate(random.below(file.len()));
    }
}

/// Damages the file `victim` again and again, and asks everything of `app`.
fn survive(program: &Program, victim: &str) {
    let original = fs::read(program.path(victim)).unwrap();
    let targets = targets(&original);
    let module = ModuleFile { build_id: Vec::new(), file_size: 0, file_time: 0, ..program.module.clone() };
    let requests: Vec<_> = program.probes.values().map(|&(address, _)| (&module, address)).collect();
    let intact = symbolizer().resolve(&requests, Detail::Lines);
    let rounds = std::env::var("GPULEAK_MUTATIONS").map_or(MUTATIONS, |rounds| rounds.parse().unwrap());
    let mut changed = 0;
    for seed in 0..rounds {
        let mut file = original.clone();
        mutate(&mut file, &targets, &mut Random(seed));
        fs::remove_file(program.path(victim)).unwrap();
        fs::write(program.path(victim), file).unwrap();
        let symbolizer = symbolizer();
        let answers = symbolizer.resolve(&requests, Detail::Lines);
        assert!(answers.len() == requests.len() && answers.iter().all(|frames| !frames.is_empty()), "{seed}");
        changed += u64::from(answers != intact);
        for &(_, address) in &requests {
            assert!(
                symbolizer.variable(&module, address).is_none_or(|(_, offset)| offset <= address),
                "{seed}"
            );
        }
        assert!(symbolizer.functions_mentioning(&module, "method").iter().all(|f| !f.is_empty()), "{seed}");
        assert!(symbolizer.problems().len() <= 1, "{seed}");
    }
    assert!(0 < changed && changed < rounds, "{changed} of {rounds} mutations changed an answer");
}

fn engine(flags: &str) -> Program {
    Program::build(&format!(r#"g++ -g -O2 "$SRC/engine.cc" -o app {flags}"#))
}

#[test]
fn mutated_programs() {
    for flags in ["-gdwarf-4", "-gdwarf-5 -flto", "-gz"] {
        survive(&engine(flags), "app");
    }
}

#[test]
fn mutated_split_units() {
    survive(&engine("-gsplit-dwarf -dumpdir unit-"), "unit-engine.dwo");
}

#[test]
#[cfg_attr(lacks = "dwp", ignore = "needs dwp")]
fn mutated_package() {
    survive(&engine("-gdwarf-4 -gsplit-dwarf; dwp -o app.dwp *.dwo; rm *.dwo"), "app.dwp");
}

#[test]
#[cfg_attr(lacks = "dwz", ignore = "needs dwz")]
fn mutated_supplement() {
    survive(&engine("; cp app twin; dwz -m common -M common app twin"), "common");
}

#[test]
#[cfg_attr(lacks = "xz", ignore = "needs xz")]
fn mutated_mini_debug_info() {
    let embed =
        "objcopy --only-keep-debug app mini; xz mini; objcopy -S --add-section .gnu_debugdata=mini.xz app";
    survive(&engine(&format!("; {embed}")), "app");
}

#[test]
fn a_file_cut_short_is_reported() {
    let program = engine("$ID");
    program.shell("truncate -s -100 app");
    let symbolizer = symbolizer();
    assert_eq!(program.names(&symbolizer, "method", Detail::Lines), "?");
    assert_problem(&symbolizer, "is damaged");
}

#[test]
fn a_section_that_claims_a_vast_size_is_not_unpacked() {
    let program = engine("-gz");
    let mut file = fs::read(program.path("app")).unwrap();
    let size = section_range(&file, ".debug_info").start + 8;
    file[size..size + 8].copy_from_slice(&(1u64 << 40).to_le_bytes());
    fs::write(program.path("app"), file).unwrap();
    let symbolizer = symbolizer();
    assert_eq!(program.names(&symbolizer, "inlined", Detail::Lines), "app::Engine::load");
    assert_problem(&symbolizer, "damaged debug information");
}
