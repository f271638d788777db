//! Reads a runtime's structures, which lie partly in the heap and partly in its files.

use crate::{
    arch::PAGE,
    heap::pages::Pages,
    spans,
    target::{Elf, Image, space::AddressSpace},
};

/// No page is faulted in. A constant that the process has not touched is read from its file.
pub trait Memory {
    /// Returns whether all of them were there.
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> bool;

    fn word(&mut self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes).then(|| u64::from_le_bytes(bytes))
    }

    /// The word at an offset from `base`, or zero.
    #[inline]
    fn field(&mut self, base: u64, offset: u64) -> u64 {
        self.word(base.wrapping_add(offset)).unwrap_or(0)
    }

    /// Numbers of four bytes, two and one, at an offset from `base`.
    #[inline]
    fn int(&mut self, base: u64, offset: u64) -> Option<u64> {
        let mut bytes = [0; 4];
        self.read(base.wrapping_add(offset), &mut bytes).then(|| u32::from_le_bytes(bytes).into())
    }

    fn short(&mut self, base: u64, offset: u64) -> Option<u64> {
        let mut bytes = [0; 2];
        self.read(base.wrapping_add(offset), &mut bytes).then(|| u16::from_le_bytes(bytes).into())
    }

    fn byte(&mut self, base: u64, offset: u64) -> Option<u64> {
        let mut byte = [0];
        self.read(base.wrapping_add(offset), &mut byte).then(|| byte[0].into())
    }

    /// The caller bounds `length`.
    fn bytes(&mut self, address: u64, length: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        (length == 0 || self.read(address, &mut bytes)).then_some(bytes)
    }

    /// A C string, cut to `most` bytes.
    fn c_text(&mut self, address: u64, most: usize) -> Option<String> {
        let mut text = Vec::new();
        while text.len() < most && !text.contains(&0) {
            // An aligned word never spans two pages.
            let at = address.wrapping_add(text.len() as u64);
            text.extend(&self.word(at & !7)?.to_le_bytes()[(at & 7) as usize..]);
        }
        let text = text[..most.min(text.len())].split(|&byte| byte == 0).next()?;
        Some(String::from_utf8_lossy(text).into_owned())
    }
}

fn copy(from: Option<&[u8]>, to: &mut [u8]) -> bool {
    from.and_then(|from| from.get(..to.len())).map(|from| to.copy_from_slice(from)).is_some()
}

/// For a census, which reads much.
pub struct Paged<'a, 'b> {
    pub pages: &'a mut Pages<'b>,
    pub images: &'a [Image],
}

impl Memory for Paged<'_, '_> {
    #[inline]
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> bool {
        let image = || spans::find(self.images, address, |image| &image.span);
        copy(self.pages.rest_of_page(address), bytes)
            || self.pages.read(address, bytes)
            || copy(image().and_then(|image| image.file_bytes(address)), bytes)
    }
}

/// For a few reads now and then. `bias` is what the process adds to the file's addresses.
pub struct Direct<'a> {
    pub space: &'a dyn AddressSpace,
    pub file: &'a Elf,
    pub bias: u64,
}

impl Memory for Direct<'_> {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> bool {
        read_resident(self.space, address, bytes)
            || copy(self.file.bytes_at(address.wrapping_sub(self.bias)), bytes)
    }
}

fn read_resident(space: &dyn AddressSpace, address: u64, bytes: &mut [u8]) -> bool {
    let Some(end) = address.checked_add(bytes.len() as u64).filter(|&end| end < 1 << 56) else {
        return false;
    };
    let mut pages = address / PAGE * PAGE..end.next_multiple_of(PAGE);
    while !pages.is_empty() {
        match space.next_resident(&pages) {
            Ok((runs, to)) if runs.first() == Some(&(pages.start..to)) => pages.start = to,
            _ => return false,
        }
    }
    space.copy(address, bytes).is_ok_and(|got| got == bytes.len())
}

pub fn resident_word(space: &dyn AddressSpace, address: u64) -> Option<u64> {
    let mut bytes = [0; 8];
    read_resident(space, address, &mut bytes).then(|| u64::from_le_bytes(bytes))
}
