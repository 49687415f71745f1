//! The parts of one 64-bit little-endian ELF file. A part that is damaged reads as absent.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use gpuleak_format::Processor;
use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader, SectionHeader, SectionTable};
use object::{CompressedData, CompressionFormat, LittleEndian as LE};

use super::bytes::{self, Bytes, Mapping};

type Header = FileHeader64<LE>;

const MAX_UNPACKED_BYTES: u64 = 4 << 30;
/// The best that deflate can do; debug information stays far below it.
const MAX_RATIO: u64 = 1032;
const MAX_MINI_DEBUG_BYTES: u64 = 256 << 20;

#[derive(Clone)]
pub struct Elf {
    pub path: PathBuf,
    /// The modification time in seconds.
    pub time: u64,
    pub bytes: Bytes,
    pub mapping: Mapping,
}

/// The part of a loaded segment that comes from the file.
pub struct Segment<'a> {
    pub address: u64,
    pub data: &'a [u8],
    pub executable: bool,
}

impl Elf {
    pub fn open(path: &Path) -> io::Result<Self> {
        let (mapping, metadata) = bytes::map(path)?;
        let elf =
            Self { path: path.to_owned(), time: metadata.mtime() as u64, bytes: mapping.bytes(), mapping };
        match elf.header() {
            Some(_) => Ok(elf),
            None => Err(io::Error::other("not a 64-bit little-endian ELF file")),
        }
    }

    fn header(&self) -> Option<&Header> {
        Header::parse(&*self.bytes).ok().filter(|header| header.endian().is_ok())
    }

    pub fn processor(&self) -> Option<Processor> {
        processor_of(&self.bytes)
    }

    fn sections(&self) -> Option<SectionTable<'_, Header>> {
        self.header()?.sections(LE, &*self.bytes).ok()
    }

    /// Whether the section table, or a section in it, is unreadable, as in a file that was cut short.
    pub fn is_damaged(&self) -> bool {
        self.sections().is_none_or(|all| all.iter().any(|section| self.stored(section).is_none()))
    }

    fn find(&self, name: &str) -> Option<&SectionHeader64<LE>> {
        let (_, section) = self.sections()?.section_by_name(LE, name.as_bytes())?;
        section.file_range(LE).is_some_and(|(_, size)| size > 0).then_some(section)
    }

    fn stored(&self, section: &SectionHeader64<LE>) -> Option<Bytes> {
        let (offset, size) = section.file_range(LE).filter(|&(_, size)| size > 0).unwrap_or_default();
        bytes::slice(&self.bytes, offset, size)
    }

    pub fn has_dwarf(&self) -> bool {
        self.find(".debug_info").or_else(|| self.find(".zdebug_info")).is_some()
    }

    pub fn section_address(&self, name: &str) -> Option<u64> {
        Some(self.find(name)?.sh_addr(LE))
    }

    /// A section's contents, unpacked if they are compressed.
    pub fn section(&self, name: &str) -> Option<Bytes> {
        let Some(section) = self.find(name) else {
            let stored = self.stored(self.find(&format!(".zdebug{}", name.strip_prefix(".debug")?))?)?;
            let (size, packed) = stored.strip_prefix(b"ZLIB")?.split_first_chunk()?;
            return unpack(CompressionFormat::Zlib, packed, u64::from_be_bytes(*size));
        };
        let Some((header, offset, size)) = section.compression(LE, &*self.bytes).ok()? else {
            return self.stored(section);
        };
        let format = match header.ch_type.get(LE) {
            elf::ELFCOMPRESS_ZLIB => CompressionFormat::Zlib,
            elf::ELFCOMPRESS_ZSTD => CompressionFormat::Zstandard,
            _ => return None,
        };
        unpack(format, &bytes::slice(&self.bytes, offset, size)?, header.ch_size.get(LE))
    }

    /// The entries of `.symtab` or `.dynsym`, and their strings.
    pub fn symbol_table(&self, name: &str) -> Option<(Bytes, Bytes)> {
        let table = self.find(name)?;
        Some((self.stored(table)?, self.stored(self.sections()?.section(table.link(LE)).ok()?)?))
    }

    pub fn segments(&self) -> Vec<Segment<'_>> {
        let headers = self.header().and_then(|header| header.program_headers(LE, &*self.bytes).ok());
        let loaded = headers.unwrap_or_default().iter().filter(|header| header.p_type(LE) == elf::PT_LOAD);
        let segments = loaded.filter_map(|header| {
            Some(Segment {
                address: header.p_vaddr(LE),
                data: header.data(LE, &*self.bytes).ok()?,
                executable: header.p_flags(LE).contains(elf::PF_X),
            })
        });
        segments.collect()
    }

    /// Segments come first, as they are what the shim read. A debug file may have only sections.
    pub fn build_id(&self) -> Option<&[u8]> {
        let data = &*self.bytes;
        let segments = self.header()?.program_headers(LE, data).unwrap_or_default();
        let from_section = || build_id_in(self.find(".note.gnu.build-id")?.notes(LE, data).ok()??);
        segments.iter().find_map(|segment| build_id_in(segment.notes(LE, data).ok()??)).or_else(from_section)
    }

    /// The name of the debug file, and its CRC.
    pub fn debug_link(&self) -> Option<(PathBuf, u32)> {
        let link = self.section(".gnu_debuglink")?;
        let (name, rest) = split_path(&link)?;
        Some((name, u32::from_le_bytes(*rest.last_chunk()?)))
    }

    /// The path and build ID of the file that `dwz` moved shared DWARF into.
    pub fn supplement_link(&self) -> Option<(PathBuf, Vec<u8>)> {
        if let Some(link) = self.section(".gnu_debugaltlink") {
            return split_path(&link).map(|(path, id)| (path, id.to_vec()));
        }
        self.debug_sup()
    }

    /// DWARF 5's form of that link: a version, a flag, a path, and a checksum after its length.
    /// The supplement has the section too, with the same checksum.
    pub fn debug_sup(&self) -> Option<(PathBuf, Vec<u8>)> {
        let link = self.section(".debug_sup")?;
        let (path, checksum) = split_path(link.get(3..)?)?;
        Some((path, checksum.get(1..)?.to_vec()))
    }

    /// MiniDebugInfo: an xz-compressed ELF file with the symbols that `.dynsym` lacks.
    pub fn mini_debug_info(&self) -> Option<Self> {
        let packed = self.section(".gnu_debugdata")?;
        let mut data = Vec::new();
        let reader =
            lzma_rust2::XzReader::new_mem_limit(&*packed, false, (MAX_MINI_DEBUG_BYTES >> 10) as u32);
        reader.take(MAX_MINI_DEBUG_BYTES).read_to_end(&mut data).ok()?;
        Some(Self { bytes: bytes::owned(data), ..self.clone() })
    }
}

/// `start` is that of a file. `None` unless it is an ELF file for a processor that gpuleak knows.
pub fn processor_of(start: &[u8]) -> Option<Processor> {
    let header = Header::parse(start).ok()?;
    match header.e_machine(header.endian().ok()?) {
        elf::EM_X86_64 => Some(Processor::X86_64),
        elf::EM_AARCH64 => Some(Processor::Aarch64),
        _ => None,
    }
}

fn build_id_in(notes: NoteIterator<'_, Header>) -> Option<&[u8]> {
    let mut notes = notes.map_while(Result::ok);
    let note =
        notes.find(|note| note.name() == elf::ELF_NOTE_GNU && note.n_type(LE) == elf::NT_GNU_BUILD_ID)?;
    Some(note.desc())
}

/// A path that ends in NUL, and what follows it.
fn split_path(data: &[u8]) -> Option<(PathBuf, &[u8])> {
    let end = memchr::memchr(0, data)?;
    Some((OsStr::from_bytes(&data[..end]).into(), &data[end + 1..]))
}

fn unpack(format: CompressionFormat, data: &[u8], uncompressed_size: u64) -> Option<Bytes> {
    if uncompressed_size > MAX_UNPACKED_BYTES.min(data.len() as u64 * MAX_RATIO) {
        return None;
    }
    let unpacked = CompressedData { format, data, uncompressed_size }.decompress().ok()?;
    Some(bytes::owned(unpacked.into_owned()))
}
