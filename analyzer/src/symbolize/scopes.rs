//! Qualifies the name of a function that has no linkage name, from the entries round it.
//!
//! GCC gives none to lambdas, or to static and anonymous-namespace functions. Once inlined they
//! have no symbol either, and DWARF alone would call them `operator()` or `grow`.

use std::collections::HashMap;
use std::sync::Arc;

use gimli::{AttributeValue, Dwarf, Unit, UnitHeader, UnitOffset, UnitRef};

use super::bytes::Bytes;
use super::demangle::{MAX_NAME_BYTES, demangle, simplify};

/// How many scopes and references one name may pass through. Damaged entries can form a cycle.
const MAX_STEPS: usize = 64;

/// Tells the main, supplementary and split files apart: where their `.debug_info` is in memory.
type FileKey = usize;
/// A unit, by its file and its offset there.
type UnitKey = (FileKey, usize);

#[derive(Default)]
pub struct Scopes {
    /// For each unit, its functions and scopes that lie in another, with that one, by offset.
    parents: HashMap<UnitKey, Vec<(UnitOffset, UnitOffset)>>,
    headers: HashMap<FileKey, Vec<UnitHeader<Bytes>>>,
    /// The units that others refer to, as they do after `dwz` or link-time optimization.
    units: HashMap<UnitKey, Arc<Unit<Bytes>>>,
    names: HashMap<(UnitKey, UnitOffset), Option<Arc<str>>>,
}

impl Scopes {
    /// `None` if the entry's own name is all there is to it.
    pub fn qualified_name(&mut self, unit: UnitRef<'_, Bytes>, at: UnitOffset) -> Option<Arc<str>> {
        let root = unit.entry(unit.header.root_offset()).ok()?;
        let is_c = matches!(
            root.attr_value(gimli::DW_AT_language),
            Some(AttributeValue::Language(gimli::DW_LANG_C89 | gimli::DW_LANG_C99 | gimli::DW_LANG_C11))
        );
        if is_c { None } else { self.name(unit, at, MAX_STEPS) }
    }

    fn name(&mut self, unit: UnitRef<'_, Bytes>, at: UnitOffset, steps: usize) -> Option<Arc<str>> {
        let key = (unit_key(unit), at);
        if let Some(known) = self.names.get(&key) {
            return known.clone();
        }
        let name =
            self.build_name(unit, at, steps.checked_sub(1)?).filter(|name| name.len() <= MAX_NAME_BYTES);
        self.names.insert(key, name.clone());
        name
    }

    fn build_name(&mut self, unit: UnitRef<'_, Bytes>, at: UnitOffset, steps: usize) -> Option<Arc<str>> {
        let entry = unit.entry(at).ok()?;
        let text = |attribute| {
            let text = unit.attr_string(entry.attr_value(attribute)?).ok()?;
            Some(String::from_utf8_lossy(&text).into_owned())
        };
        let is_function = entry.tag() == gimli::DW_TAG_subprogram;
        let symbol = text(gimli::DW_AT_linkage_name).or_else(|| text(gimli::DW_AT_MIPS_linkage_name));
        if let Some(symbol) = symbol.filter(|_| is_function) {
            return Some(demangle(&symbol).into());
        }
        let origin = entry.attr_value(gimli::DW_AT_abstract_origin);
        if let Some(declaration) = origin.or_else(|| entry.attr_value(gimli::DW_AT_specification)) {
            return self.follow(unit, declaration, steps);
        }
        let own = match text(gimli::DW_AT_name) {
            // An exported function with no linkage name is `extern "C"`, whatever its namespace.
            Some(name) if is_function && entry.has_attr(gimli::DW_AT_external) && self.is_free(unit, at) => {
                return Some(name.into());
            }
            Some(name) => simplify(&name),
            None if is_function => return None,
            None if entry.tag() == gimli::DW_TAG_namespace => "(anonymous namespace)".into(),
            None if is_closure(unit, at) => "{lambda}".into(),
            None => "{unnamed type}".into(),
        };
        let scope = self.parent(unit, at).and_then(|parent| self.name(unit, parent, steps));
        Some(scope.map_or_else(|| own.as_str().into(), |scope| format!("{scope}::{own}").into()))
    }

    fn follow(
        &mut self,
        from: UnitRef<'_, Bytes>,
        to: AttributeValue<Bytes>,
        steps: usize,
    ) -> Option<Arc<str>> {
        let (dwarf, offset) = match to {
            AttributeValue::UnitRef(at) => return self.name(from, at, steps),
            AttributeValue::DebugInfoRef(offset) => (from.dwarf, offset),
            AttributeValue::DebugInfoRefSup(offset) => (from.dwarf.sup()?, offset),
            _ => return None,
        };
        let headers = self.headers.entry(file_key(dwarf)).or_insert_with(|| {
            let mut units = dwarf.units();
            std::iter::from_fn(|| units.next().ok()?).collect()
        });
        let header =
            &headers[headers.partition_point(|header| header.offset().0 <= offset.0).checked_sub(1)?];
        let at = offset.to_unit_offset(header)?;
        let key = (file_key(dwarf), header.offset().0);
        let unit = match self.units.get(&key) {
            Some(unit) => unit.clone(),
            None => self.units.entry(key).or_insert(Arc::new(dwarf.unit(header.clone()).ok()?)).clone(),
        };
        self.name(unit.unit_ref(dwarf), at, steps)
    }

    fn parent(&mut self, unit: UnitRef<'_, Bytes>, at: UnitOffset) -> Option<UnitOffset> {
        let parents = self.parents.entry(unit_key(unit)).or_insert_with(|| parents(unit).unwrap_or_default());
        Some(parents[parents.binary_search_by_key(&at, |&(child, _)| child).ok()?].1)
    }

    /// Whether a function is outside every class.
    fn is_free(&mut self, unit: UnitRef<'_, Bytes>, at: UnitOffset) -> bool {
        let parent = self.parent(unit, at).and_then(|parent| unit.entry(parent).ok());
        parent.is_none_or(|parent| parent.tag() == gimli::DW_TAG_namespace)
    }
}

fn file_key(dwarf: &Dwarf<Bytes>) -> FileKey {
    gimli::Section::reader(&dwarf.debug_info).as_ptr() as FileKey
}

fn unit_key(unit: UnitRef<'_, Bytes>) -> UnitKey {
    (file_key(unit.dwarf), unit.header.offset().0)
}

fn parents(unit: UnitRef<'_, Bytes>) -> gimli::Result<Vec<(UnitOffset, UnitOffset)>> {
    const SCOPES: [gimli::DwTag; 5] = [
        gimli::DW_TAG_namespace,
        gimli::DW_TAG_class_type,
        gimli::DW_TAG_structure_type,
        gimli::DW_TAG_union_type,
        gimli::DW_TAG_subprogram,
    ];
    let mut parents = Vec::new();
    let mut open: Vec<(isize, UnitOffset)> = Vec::new();
    let mut entries = unit.entries_raw(None)?;
    while !entries.is_empty() {
        let (depth, at) = (entries.next_depth(), entries.next_offset());
        let Some(abbreviation) = entries.read_abbreviation()? else { continue };
        entries.skip_attributes(abbreviation.attributes())?;
        while open.pop_if(|(scope_depth, _)| *scope_depth >= depth).is_some() {}
        if SCOPES.contains(&abbreviation.tag()) {
            parents.extend(open.last().map(|&(_, parent)| (at, parent)));
            open.push((depth, at));
        }
    }
    Ok(parents)
}

/// DWARF doesn't mark a lambda's type. It is a class with a call operator and no name.
fn is_closure(unit: UnitRef<'_, Bytes>, class: UnitOffset) -> bool {
    let search = || -> gimli::Result<bool> {
        let mut tree = unit.entries_tree(Some(class))?;
        let mut members = tree.root()?.children();
        while let Some(member) = members.next()? {
            if let Some(name) = member.entry().attr_value(gimli::DW_AT_name)
                && unit.attr_string(name)?.starts_with(b"operator()")
            {
                return Ok(true);
            }
        }
        Ok(false)
    };
    search().unwrap_or(false)
}
