//! Checks a file's compressed sections before the symbolizer, which trusts them, unpacks any.

use std::io::{self, Read};

use object::{
    LittleEndian as LE, Object, ObjectSection,
    elf::{ELFCOMPRESS_ZLIB, ELFCOMPRESS_ZSTD},
    read::elf::{ElfFile64, ElfSection64, SectionHeader},
};

/// The most that a file's DWARF may unpack to, and the rest of it.
const MAX_DWARF: u64 = 2 << 30;
const MAX_OTHER: u64 = 256 << 20;

/// Whether its DWARF sections, or all the others, unpack to what they claim and within the limit.
pub fn unpacks_safely(file: &ElfFile64<LE>, dwarf: bool) -> bool {
    let is_dwarf = |name: &[u8]| name.starts_with(b".debug_");
    let mut sections = file.sections().filter(|it| it.name_bytes().is_ok_and(is_dwarf) == dwarf);
    let room = if dwarf { MAX_DWARF } else { MAX_OTHER };
    sections.try_fold(room, |room, it| room.checked_sub(unpacked_size(file, &it, room)?)).is_some()
}

/// Zero for a plain section.
fn unpacked_size(file: &ElfFile64<LE>, section: &ElfSection64<LE>, room: u64) -> Option<u64> {
    let header = section.elf_section_header();
    if let Some((about, start, length)) = header.compression(LE, file.data()).ok()? {
        let packed = file.data().get(start as usize..)?.get(..length as usize)?;
        let claimed = Some(about.ch_size.get(LE)).filter(|&size| size <= room)?;
        let unpacked: Box<dyn Read> = match about.ch_type.get(LE) {
            _ if section.name() == Ok(".gnu_debugdata") => return None,
            ELFCOMPRESS_ZLIB => Box::new(flate2::bufread::ZlibDecoder::new(packed)),
            ELFCOMPRESS_ZSTD => Box::new(zstd::Decoder::with_buffer(packed).ok()?),
            _ => return None,
        };
        let size = io::copy(&mut unpacked.take(claimed + 1), &mut io::sink()).ok()?;
        return (size == claimed).then_some(size);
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
