//! Builds a [`Trace`] from records.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use foldhash::HashMap;
use gpuleak_format::*;
use zerocopy::FromBytes;

use super::histories::HistoryTree;
use super::history::only_true_troughs;
use super::pack::Encoder;
use super::peaks::PeakRecords;
use super::records::Source;
use super::stack_table::StackList;
use super::tallies::Tallies;
use super::{Cause, IdMap, LoadedModule, Observation, PythonCode, ScanResult, Totals, Trace};
use crate::util::total::Total;

/// What is wrong with a record, as the end of a sentence.
type Flaw = &'static str;
const TOO_SHORT: Flaw = "is shorter than its contents";

struct Parser {
    trace: Trace,
    /// The process may have finished a record after it was passed, so references may dangle.
    changing: bool,
    stacks: StackList,
    histories: HistoryTree,
    tallies: Tallies,
    peaks: PeakRecords,
    /// By scan, until its last record.
    findings: HashMap<u64, Vec<Finding>>,
}

/// `copy` is left with these records and no others, except that the whole command line stays out of it.
pub fn parse(
    mut records: impl Source,
    header: Header,
    observation: Observation,
    mut copy: Option<&mut Encoder>,
) -> Result<Trace, Cause> {
    if let Some(copy) = &mut copy {
        **copy = Encoder::default();
    }
    let changing = observation.may_be_writing(&header);
    let trace = Trace {
        header,
        liveness: observation.liveness,
        read_at: observation.time,
        command: Default::default(),
        names: HashMap::default(),
        modules: HashMap::default(),
        codes: HashMap::default(),
        stacks: Default::default(),
        stack_ids: IdMap::default(),
        site_ids: IdMap::default(),
        sites: Vec::new(),
        tallies: Totals::default(),
        scans: Vec::new(),
        histories: Default::default(),
        ticks: Vec::new(),
        calls: Vec::new(),
        residents: Vec::new(),
        marks: None,
        failures: Vec::new(),
        failure_times: Vec::new(),
        peaks: Vec::new(),
        shortages: Vec::new(),
        refusals: Vec::new(),
        oom_kill: None,
        overheads: HashMap::default(),
        costs: Vec::new(),
        devices: Vec::new(),
        notes: Vec::new(),
        launches: Vec::new(),
        searches: Vec::new(),
        holder_paths: HashMap::default(),
    };
    let (stacks, histories, tallies, peaks, findings) = Default::default();
    let mut parser = Parser { trace, changing, stacks, histories, tallies, peaks, findings };
    while let Some(record) = records.next()? {
        if let Some(copy) = copy.as_mut().filter(|_| record.tag != Tag::Command) {
            copy.add(&record);
        }
        parser.take(record.tag, record.payload).map_err(|flaw| {
            Cause::damaged(format!("the {:?} record at byte {} {flaw}", record.tag, record.offset))
        })?;
    }
    parser.finish()
}

fn split<T: FromBytes>(payload: &[u8]) -> Result<(T, &[u8]), Flaw> {
    T::read_from_prefix(payload).map_err(|_| TOO_SHORT)
}

fn first<T: FromBytes>(payload: &[u8]) -> Result<T, Flaw> {
    split(payload).map(|(record, _)| record)
}

fn each<T: FromBytes>(tail: &[u8]) -> impl DoubleEndedIterator<Item = T> + ExactSizeIterator {
    tail.chunks_exact(size_of::<T>()).map(|bytes| T::read_from_bytes(bytes).expect("a chunk has the size"))
}

fn prefix(tail: &[u8], length: impl Into<u64>) -> Result<&[u8], Flaw> {
    tail.get(..length.into() as usize).ok_or(TOO_SHORT)
}

impl Parser {
    fn take(&mut self, tag: Tag, payload: &[u8]) -> Result<(), Flaw> {
        let trace = &mut self.trace;
        match tag {
            Tag::Name => {
                let (name, tail) = split::<Name>(payload)?;
                trace.names.insert(name.id, String::from_utf8_lossy(prefix(tail, name.length)?).into());
            }
            Tag::Outline | Tag::Command => trace.command.take(tag, payload).ok_or(TOO_SHORT)?,
            Tag::Module => {
                let (module, tail) = split::<Module>(payload)?;
                let loaded = LoadedModule {
                    path: OsStr::from_bytes(prefix(tail, module.path_length)?).into(),
                    build_id: prefix(&module.build_id, module.build_id_length)?.to_vec(),
                    bias: module.bias,
                    file_size: module.file_size,
                    file_time: module.file_time,
                };
                trace.modules.insert(module.id, loaded);
            }
            Tag::Log
            | Tag::PackedSamples
            | Tag::PackedFindings
            | Tag::PackedSavedTally
            | Tag::ShortTally
            | Tag::NarrowTally => {
                return Err("was not expanded");
            }
            Tag::Code => self.take_code(payload)?,
            Tag::Stack => self.take_stack(payload)?,
            Tag::Site => {
                let site = first::<Site>(payload)?;
                Memory::from_code(site.memory).ok_or("has an unknown kind of memory")?;
                trace.sites.push(site);
            }
            Tag::Tally => {
                let tally = first(payload)?;
                self.peaks.take_tally(&tally);
                self.tallies.add(&tally);
            }
            Tag::Findings => {
                let (findings, tail) = split::<Findings>(payload)?;
                self.findings.entry(findings.scan).or_default().extend(each::<Finding>(tail));
            }
            Tag::Scan => self.take_scan(first(payload)?)?,
            Tag::Samples => {
                let (Samples { time }, tail) = split(payload)?;
                for Amount { site, bytes, objects } in each(tail) {
                    if let Ok(site) = site.try_into() {
                        self.histories.add(site, Point { time, bytes, objects, low: bytes });
                    }
                }
            }
            Tag::Series => {
                let series = first::<Series>(payload)?;
                let points = series.points.get(..series.length as usize).ok_or(TOO_SHORT)?;
                let peak = Some(&series.peak).filter(|peak| peak.bytes != 0 || peak.objects != 0);
                let points = only_true_troughs(points).chain(peak.copied());
                points.for_each(|point| self.histories.add(series.site, point));
            }
            Tag::Failure => trace.failures.push(first(payload)?),
            Tag::FailureTime => trace.failure_times.push(first(payload)?),
            Tag::Peak => self.peaks.peaks.push(first(payload)?),
            Tag::PeakShare => self.peaks.shares.push(first(payload)?),
            Tag::SavedTally => self.peaks.take_saved(&first(payload)?),
            Tag::Shortage => trace.shortages.push(first(payload)?),
            Tag::Refusal => trace.refusals.push(first(payload)?),
            Tag::OomKill => trace.oom_kill = Some(first(payload)?),
            Tag::Overheads => trace.overheads.extend(
                each(payload).map(|Amount { site, bytes, objects }| (site, Total { bytes, objects })),
            ),
            Tag::Cost => trace.costs.push(first(payload)?),
            Tag::Device => trace.devices.push(first(payload)?),
            Tag::Note => trace.notes.push(first(payload)?),
            Tag::Tick => trace.ticks.push(first(payload)?),
            Tag::Calls => trace.calls.push(first(payload)?),
            Tag::Residents => trace.residents = each(payload).collect(),
            Tag::Launch => {
                trace.launches.extend(Some(first::<Launch>(payload)?).filter(|each| each.obstacle != 0))
            }
            Tag::Search => {
                let (search, tail) = split::<Search>(payload)?;
                match trace.searches.last_mut().filter(|(last, _)| *last == search) {
                    Some((_, holdings)) => holdings.extend(each::<Holding>(tail)),
                    None => trace.searches.push((search, each(tail).collect())),
                }
            }
            Tag::HolderPath => {
                let (path, tail) = split::<HolderPath>(payload)?;
                trace.holder_paths.insert(path.id, (path.shared, each(tail).collect()));
            }
            Tag::Marks => trace.marks = Some(Box::new(first(payload)?)),
            Tag::Pending => {}
        }
        Ok(())
    }

    fn take_code(&mut self, payload: &[u8]) -> Result<(), Flaw> {
        let (code, tail) = split::<Code>(payload)?;
        let (name, tail) = tail.split_at_checked(code.name_length as usize).ok_or(TOO_SHORT)?;
        let (file, tail) = tail.split_at_checked(code.file_length as usize).ok_or(TOO_SHORT)?;
        let known = self.trace.codes.entry(code.id).or_insert_with(|| PythonCode {
            name: String::from_utf8_lossy(name).into(),
            file: String::from_utf8_lossy(file).into(),
            minor: code.python_minor,
            first_line: code.first_line,
            table: Vec::new(),
            ranges: Default::default(),
        });
        known.table.extend(prefix(tail, code.table_length)?);
        Ok(())
    }

    fn take_stack(&mut self, payload: &[u8]) -> Result<(), Flaw> {
        let (stack, tail) = split::<Stack>(payload)?;
        let (base, flags) = match self.trace.stack_ids.get(stack.base) {
            _ if stack.shared == 0 => (None, stack.flags),
            Some(base) => (Some((base, stack.shared)), stack.flags),
            None if self.changing => (None, Stack::BROKEN),
            None => return Err("builds on a stack that is not there"),
        };
        match self.stacks.push(each(tail), base, flags) {
            Ok(index) => self.trace.stack_ids.insert(stack.id, index),
            // Its base may be one that was cut short above.
            Err(_) if self.changing => {}
            Err(flaw) => return Err(flaw),
        }
        Ok(())
    }

    fn take_scan(&mut self, scan: Scan) -> Result<(), Flaw> {
        let findings = self.findings.remove(&scan.id).unwrap_or_default();
        if findings.iter().any(|finding| Reach::from_code(finding.reach).is_none()) {
            return Err("follows a finding of an unknown kind");
        }
        if findings.len() as u64 != scan.findings {
            return if self.changing { Ok(()) } else { Err("counts other findings than came before it") };
        }
        if let Some(kind) = ScanKind::from_code(scan.kind) {
            self.trace.scans.push(ScanResult { kind, scan, findings });
        }
        Ok(())
    }

    fn finish(self) -> Result<Trace, Cause> {
        let mut trace = self.trace;
        if !trace.sites.is_sorted_by_key(|site| site.id) {
            // A stable sort of whole sites would take half as much room again.
            trace.sites.sort_by_cached_key(|site| site.id);
        }
        trace.index();
        trace.tallies = Totals::new(self.tallies.totals(), trace.sites.len());
        (trace.histories, trace.stacks) = (self.histories.finish(), self.stacks.finish());
        trace.failures.retain(|failure| failure.calls != 0);
        trace.peaks = self.peaks.finish();
        scale_samples(&mut trace);
        if !self.changing {
            check_references(&trace)?;
        }
        Ok(trace)
    }
}

/// Makes the totals of sampled sites estimates of the whole.
fn scale_samples(trace: &mut Trace) {
    let sampled: HashMap<u32, u64> =
        trace.sites.iter().map(|site| (site.id, site.weight())).filter(|&(_, weight)| weight > 1).collect();
    if sampled.is_empty() {
        return;
    }
    let scale = |site: u32, figures: &mut [&mut u64]| {
        if let Some(&weight) = sampled.get(&site) {
            figures.iter_mut().for_each(|figure| **figure = figure.saturating_mul(weight));
        }
    };
    trace
        .tallies
        .iter_mut()
        .for_each(|(site, total)| scale(site, &mut [&mut total.bytes, &mut total.objects]));
    sampled.iter().for_each(|(&site, &weight)| trace.histories.scale(site, weight));
    for finding in trace.scans.iter_mut().flat_map(|scan| &mut scan.findings) {
        scale(finding.site, &mut [&mut finding.bytes, &mut finding.objects]);
    }
    for holding in trace.searches.iter_mut().flat_map(|(_, holdings)| holdings) {
        let Holding { site, objects, held, garbage_objects, garbage_bytes, .. } = holding;
        scale(*site, &mut [objects, held, garbage_objects, garbage_bytes]);
    }
    for (site, total) in trace.peaks.iter_mut().flat_map(|peak| &mut peak.totals) {
        scale(*site, &mut [&mut total.bytes, &mut total.objects]);
    }
    for holder in trace.shortages.iter_mut().flat_map(|shortage| &mut shortage.holders) {
        scale(holder.site as u32, &mut [&mut holder.bytes, &mut holder.objects]);
    }
}

/// Zeros read as unused space, so a part of the file that was wiped shows only here.
fn check_references(trace: &Trace) -> Result<(), Cause> {
    let missing = |what: &str, id: u32| Err(Cause::damaged(format!("the record of {what} {id} is missing")));
    let mut named = [0; 2];
    for site in &trace.sites {
        let stacks = [site.stack, site.python_stack];
        if let Some(&stack) = stacks.iter().find(|&&id| id != 0 && trace.stack_ids.get(id).is_none()) {
            return missing("stack", stack);
        }
        if std::mem::replace(&mut named, [site.api, site.pool]) != named
            && let Some(&name) = named.iter().find(|&&id| id != 0 && trace.name(id).is_none())
        {
            return missing("name", name);
        }
    }
    let found = trace.scans.iter().flat_map(|scan| &scan.findings).map(|finding| finding.site);
    let failed = trace.failures.iter().map(|failure| failure.site);
    let sites = found.chain(failed).chain(trace.tallies.iter().map(|(site, _)| site));
    match sites.filter(|&site| trace.site(site).is_none()).min() {
        Some(site) => missing("site", site),
        None => Ok(()),
    }
}
