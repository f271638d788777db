//! The fields that a class declares.

use super::{streams::Stream, vm::Vm};
use crate::runtime::memory::Memory;

const STATIC: u32 = 8;
const MOST_FIELDS: u64 = 4096;
const LONGEST_STREAM: u64 = 64 << 10;
/// Before JDK 21 a field is six short numbers, and its offset has a tag in its low bits.
const SHORTS: usize = 6;
const TAG_BITS: u32 = 2;
/// From then on, each of these flags adds a number to a field.
const OPTIONAL: u32 = 0b1_0101;

pub struct Field {
    pub offset: u64,
    pub is_static: bool,
    /// Its place among the class's constants.
    name: u64,
}

impl Field {
    pub fn name(&self, memory: &mut impl Memory, vm: &Vm, class: u64) -> Option<String> {
        let pool = vm.word(memory, class, "InstanceKlass::_constants")?;
        vm.constant(memory, pool, self.name)
    }
}

pub fn declared(memory: &mut impl Memory, vm: &Vm, class: u64) -> Option<Vec<Field>> {
    let field = |name: u32, offset: u32, access: u32| Field {
        offset: offset.into(),
        is_static: access & STATIC != 0,
        name: name.into(),
    };
    let array =
        vm.pointer(memory, class, "InstanceKlass::_fieldinfo_stream|InstanceKlass::_fields")?;
    if let Some(count) = vm.short(memory, class, "InstanceKlass::_java_fields_count") {
        let bytes =
            memory.bytes(array.wrapping_add(4), 2 * SHORTS as u64 * count.min(MOST_FIELDS))?;
        let shorts =
            Vec::from_iter(bytes.as_chunks().0.iter().map(|it| u32::from(u16::from_le_bytes(*it))));
        let each = |&[access, name, _, _, low, high]: &[u32; SHORTS]| {
            field(name, (high << 16 | low) >> TAG_BITS, access)
        };
        return Some(shorts.as_chunks().0.iter().map(each).collect());
    }
    let length = memory.int(array, 0)?.min(LONGEST_STREAM);
    let bytes = memory.bytes(array.wrapping_add(4), length)?;
    let mut stream = Stream::new(&bytes, vm.version);
    let (count, _injected) = stream.number().zip(stream.number())?;
    let each = |_| {
        let [name, _signature, offset, access, flags] = [(); 5].map(|()| stream.number());
        (0..(flags? & OPTIONAL).count_ones()).try_for_each(|_| stream.number().map(drop))?;
        Some(field(name?, offset?, access?))
    };
    Some((0..MOST_FIELDS.min(count.into())).map_while(each).collect())
}

pub fn offset_of(memory: &mut impl Memory, vm: &Vm, class: u64, name: &str) -> Option<u64> {
    let mut fields = declared(memory, vm, class)?.into_iter();
    fields
        .find(|field| field.name(memory, vm, class).is_some_and(|it| it == name))
        .map(|it| it.offset)
}
