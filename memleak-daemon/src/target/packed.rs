//! Unpacks a file's compressed sections within limits, whatever they claim.

use std::{
    io::{self, Read},
    ops::{Deref, Range},
    sync::Arc,
};

use memmap2::Mmap;
use object::{
    CompressedData, CompressionFormat, LittleEndian as LE, Object, ObjectSection,
    read::elf::{ElfFile64, ElfSection64, SectionHeader},
};

/// The most that a file's sections other than its DWARF may unpack to.
const MAX_OTHER: u64 = 256 << 20;

/// A section's contents.
pub enum Section {
    Mapped(Arc<Mmap>, Range<usize>),
    Unpacked(Vec<u8>),
}

impl Deref for Section {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(file, range) => file.get(range.clone()).unwrap_or_default(),
            Self::Unpacked(bytes) => bytes,
        }
    }
}

/// `file` is parsed from `data`.
pub fn section(
    file: &ElfFile64<LE>,
    data: &Arc<Mmap>,
    name: &str,
    room: &mut u64,
) -> Option<Section> {
    let mut bytes = Vec::new();
    let Some(section) = file.section_by_name(name) else { return Some(Section::Unpacked(bytes)) };
    let packed = section.compressed_data().ok()?;
    if packed.format == CompressionFormat::None {
        let start = section.file_range().map_or(0, |(start, _)| start as usize);
        return Some(Section::Mapped(data.clone(), start..start.checked_add(packed.data.len())?));
    }
    *room = room.checked_sub(packed.uncompressed_size)?;
    bytes.try_reserve_exact(packed.uncompressed_size as usize).ok()?;
    unpack(packed, &mut bytes).map(|()| Section::Unpacked(bytes))
}

/// Whether its sections other than DWARF unpack to what they claim, and within the limit. The reader
/// of symbol tables takes that on trust.
pub fn unpacks_safely(file: &ElfFile64<LE>) -> bool {
    let is_dwarf = |name: &[u8]| name.starts_with(b".debug_") || name.starts_with(b".zdebug_");
    let mut sections = file.sections().filter(|it| !it.name_bytes().is_ok_and(is_dwarf));
    sections
        .try_fold(MAX_OTHER, |room, it| room.checked_sub(unpacked_size(file, &it, room)?))
        .is_some()
}

/// `None` unless it comes to the size that it claims.
fn unpack(packed: CompressedData, to: &mut impl io::Write) -> Option<()> {
    let unpacked: Box<dyn Read> = match packed.format {
        CompressionFormat::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(packed.data)),
        CompressionFormat::Zstandard => Box::new(zstd::Decoder::with_buffer(packed.data).ok()?),
        _ => return None,
    };
    let size = io::copy(&mut unpacked.take(packed.uncompressed_size + 1), to).ok()?;
    (size == packed.uncompressed_size).then_some(())
}

/// Zero for a plain section.
fn unpacked_size(file: &ElfFile64<LE>, section: &ElfSection64<LE>, room: u64) -> Option<u64> {
    if section.elf_section_header().compression(LE, file.data()).ok()?.is_some() {
        let packed = section
            .compressed_data()
            .ok()
            .filter(|it| it.uncompressed_size <= room && section.name() != Ok(".gnu_debugdata"))?;
        return unpack(packed, &mut io::sink()).map(|()| packed.uncompressed_size);
    }
    if section.name() != Ok(".gnu_debugdata") {
        return Some(0);
    }
    // Fedora's symbol tables: another ELF file, which has no reason to pack anything itself.
    let mut inner = Vec::new();
    xz2::read::XzDecoder::new(section.data().ok()?).take(room + 1).read_to_end(&mut inner).ok()?;
    let is_plain =
        |it: ElfSection64<LE>| matches!(it.elf_section_header().compression(LE, &*inner), Ok(None));
    ElfFile64::<LE>::parse(&*inner).ok()?.sections().all(is_plain).then_some(inner.len() as u64)
}
