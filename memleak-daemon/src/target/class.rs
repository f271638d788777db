//! Names the C++ class that a vtable belongs to.

use super::{demangle::demangle, image::Image};
use crate::spans;

const MOST_NAME_BYTES: usize = 1024;

/// `vtable` is what an object starts with, and `word` reads the target's memory.
pub fn class_of(
    images: &[Image],
    vtable: u64,
    word: impl FnMut(u64) -> Option<u64>,
) -> Option<String> {
    let home = image(images, vtable).filter(|_| vtable.is_multiple_of(8))?;
    by_symbol(home, vtable).or_else(|| by_type_info(images, vtable, word))
}

fn image(images: &[Image], address: u64) -> Option<&Image> {
    spans::find(images, address, |image| &image.span)
}

/// Works without run-time type information.
fn by_symbol(image: &Image, vtable: u64) -> Option<String> {
    let symbol = spans::find(&image.variables, vtable, |symbol| &symbol.span)?;
    class_name(symbol.name.strip_prefix("_ZTV")?)
}

/// Works on stripped files. Before a vtable lie a zero and the address of its `type_info`, whose
/// second word points to the mangled name.
fn by_type_info(
    images: &[Image],
    vtable: u64,
    mut in_memory: impl FnMut(u64) -> Option<u64>,
) -> Option<String> {
    let in_file = |address| image(images, address)?.file_bytes(address);
    let mut word = |address: u64| {
        in_memory(address).or_else(|| Some(u64::from_le_bytes(*in_file(address)?.first_chunk()?)))
    };
    word(vtable.checked_sub(16)?).filter(|&offset| offset == 0)?;
    let type_info = word(vtable - 8)?;
    let bytes = in_file(word(type_info.checked_add(8)?)?)?;
    let name = std::ffi::CStr::from_bytes_until_nul(&bytes[..bytes.len().min(MOST_NAME_BYTES)]);
    class_name(name.ok()?.to_str().ok()?.trim_start_matches('*'))
}

fn class_name(mangled: &str) -> Option<String> {
    let is_class = mangled.starts_with(|c: char| c.is_ascii_digit() || "NSZ".contains(c));
    let text = demangle(&format!("_ZTS{mangled}"));
    text.strip_prefix("typeinfo name for ").filter(|_| is_class).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_class_names_pass() {
        assert_eq!(class_name("N3app7SessionE").as_deref(), Some("app::Session"));
        for text in ["i", "hello", "200 OK", "3abcdef", ""] {
            assert_eq!(class_name(text), None, "{text}");
        }
    }
}
