//! Where the loaded files keep their variables.

use super::reader::Data;
use crate::{
    spans,
    target::{Backing, Image, Mapping},
};

/// By address. For a file that could not be opened, such as a library that an upgrade has replaced,
/// the mappings tell: its `.bss` is the anonymous one that follows its data.
pub fn of(images: &[Image], mappings: &[Mapping]) -> Vec<Data> {
    let of_image = |image: &Image| {
        let name = image.name.clone();
        spans::merge(image.data.clone())
            .into_iter()
            .map(move |span| Data { name: name.clone(), span })
    };
    let mut all: Vec<_> = images.iter().flat_map(of_image).collect();
    let mut code = None;
    for (index, mapping) in
        mappings.iter().enumerate().filter(|(_, it)| it.backing == Backing::File)
    {
        code = if mapping.executable { Some(&mapping.path) } else { code };
        let known = spans::find(images, mapping.range.start, |image| &image.span).is_some()
            || all.iter().any(|data| mapping.range.contains(&data.span.start));
        if mapping.writable && code == Some(&mapping.path) && !known {
            let bss = mappings.get(index + 1).filter(|next| {
                next.range.start == mapping.range.end
                    && next.writable
                    && matches!(next.backing, Backing::Anonymous | Backing::Heap)
            });
            let name = mapping.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            all.push(Data { name, span: mapping.range.start..bss.unwrap_or(mapping).range.end });
        }
    }
    all.sort_by_key(|data| data.span.start);
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::parse_maps;

    #[test]
    fn the_mappings_stand_in_for_a_file_that_is_gone() {
        let maps = b"\
1000-2000 r-xp 00000000 08:01 7 /lib/libc.so (deleted)
2000-3000 rw-p 00001000 08:01 7 /lib/libc.so (deleted)
3000-5000 rw-p 00000000 00:00 0
8000-9000 rw-p 00000000 08:01 8 /var/table.db";
        let found = of(&[], &parse_maps(&maps[..]).unwrap());
        assert_eq!(found, [Data { name: "libc.so".into(), span: 0x2000..0x5000 }]);
    }
}
