//! Where V8's objects have their fields, and the numbers of their types.

use std::ops::{Range, RangeInclusive};

use object::{Object, ObjectSymbol};
use rustc_hash::FxHashMap;

use crate::{runtime::memory::Memory, target::Module};

const VERSIONS: RangeInclusive<u64> = 10..=14;
const MAJOR: &str = "_ZN2v88internal7Version6major_E";
const MOST_SYMBOLS: usize = 1 << 20;

/// Fields that are in the same place in every version. A length is a small integer.
pub const LENGTH: u64 = 8;
pub const ELEMENTS: u64 = 16;
pub const MAP_TYPE: u64 = 12;
/// Strings have the lowest types, and the program's own objects the highest.
pub const STRINGS: Range<u64> = 0..128;
pub const FIRST_OBJECT: u64 = 1040;

#[derive(Clone)]
pub struct Layout {
    pub major: u64,
    pub types: Types,
    /// A function's description, and that one's name and script.
    pub shared: u64,
    pub name: u64,
    pub script: u64,
    /// The place of the first local variable's name among a scope's fields.
    pub locals: u64,
    /// Where bytecodes begin in their array, and where that has their positions in the source.
    pub bytecodes: u64,
    pub bytecode_positions: u64,
    /// The same for compiled code, which has its other data just before; and its length.
    pub code_positions: u64,
    pub code_length: u64,
    /// In V8 10, code is in its own record, this far in.
    pub code_within: Option<u64>,
    /// The places in that other data of the functions that are inlined, and of their calls.
    pub inlined: (u64, u64),
    pub buffer_length: u64,
    pub buffer_contents: u64,
}

#[derive(Clone)]
pub struct Types {
    pub map: u64,
    pub functions: RangeInclusive<u64>,
    pub shared: u64,
    pub scope: u64,
    pub script: u64,
    pub bytecodes: u64,
    pub code: u64,
    pub instructions: u64,
    pub contexts: RangeInclusive<u64>,
    /// Those of plain arrays of references, which tables are too.
    pub arrays: Range<u64>,
    pub bytes: u64,
    pub doubles: u64,
    pub number: u64,
    pub properties: u64,
    pub descriptors: u64,
    pub buffer: u64,
    /// A `WeakMap`'s table; and what refers to an object without holding it.
    pub weak_table: Option<u64>,
    pub weak: [u64; 2],
}

impl Layout {
    /// `None` if the file is not V8's. Its error is a clause.
    pub fn of(module: &Module) -> Option<Result<Self, String>> {
        // A variable that is zero is not in the file.
        let value = |address| {
            module
                .elf
                .bytes_at(address)
                .and_then(|it| it.first_chunk())
                .map_or(0, |it| u32::from_le_bytes(*it).into())
        };
        let major = value(module.elf.exports([MAJOR])[0]?);
        let file = module.elf.parsed()?;
        let symbols = file.dynamic_symbols().take(MOST_SYMBOLS).filter_map(|symbol| {
            let name = symbol.name().ok()?.strip_prefix("v8dbg_")?;
            // What follows a field's name is its type, which changes.
            let parts = if name.starts_with("class_") { 2 } else { 1 };
            Some((Vec::from_iter(name.split("__").take(parts)).join("."), value(symbol.address())))
        });
        let known = FxHashMap::from_iter(symbols);
        Some(match Self::read(major, &known) {
            _ if !VERSIONS.contains(&major) => {
                Err(format!("it is V8 {major}, and memleak knows 10 to 14, in Node 18 to 26"))
            }
            Some(layout) if known.get("TaggedSize") == Some(&8) => Ok(layout),
            _ => Err("this V8 is not built as Node's is".to_owned()),
        })
    }

    fn read(major: u64, known: &FxHashMap<String, u64>) -> Option<Self> {
        let get = |name: &str| known.get(name).copied();
        let (kind, field) =
            (|name| get(&format!("type_{name}")), |name| get(&format!("class_{name}")));
        let function = kind("JSFunction")?;
        let code_within =
            field("Code.instruction_start").filter(|_| kind("InstructionStream").is_none());
        let wrapper = field("Code.wrapper");
        Some(Self {
            major,
            types: Types {
                map: kind("Map")?,
                functions: function..=get("LastJSFunctionType").unwrap_or(function + 14),
                shared: kind("SharedFunctionInfo")?,
                scope: kind("ScopeInfo")?,
                script: kind("Script")?,
                bytecodes: kind("BytecodeArray")?,
                code: kind("Code")?,
                instructions: kind("InstructionStream").or(kind("Code"))?,
                contexts: get("FirstContextType")?..=get("LastContextType")?,
                arrays: kind("FixedArray")?..kind("ByteArray")?,
                bytes: kind("ByteArray")?,
                doubles: kind("FixedDoubleArray")?,
                number: kind("HeapNumber")?,
                properties: kind("PropertyArray")?,
                descriptors: kind("DescriptorArray")?,
                buffer: kind("JSArrayBuffer")?,
                // It is the first kind of hash table, and those are the first kinds of array.
                weak_table: kind("EphemeronHashTable").or(kind("FixedArray").map(|it| it + 2)),
                weak: [kind("JSWeakRef")?, kind("WeakCell")?],
            },
            shared: field("JSFunction.shared")?,
            name: field("SharedFunctionInfo.name_or_scope_info")?,
            script: field("SharedFunctionInfo.script")
                .or(field("SharedFunctionInfo.script_or_debug_info"))?,
            locals: get("scopeinfo_idx_first_vars")?,
            bytecodes: field("BytecodeArray.data")?,
            bytecode_positions: field("BytecodeArray.wrapper").map_or(32, |it| it + 8),
            code_positions: wrapper.unwrap_or(32).checked_sub(8).filter(|&it| it >= 8)?,
            code_length: field("Code.instruction_size").unwrap_or(56),
            code_within,
            inlined: (
                get("DeoptimizationDataLiteralArrayIndex").unwrap_or(2),
                get("DeoptimizationDataInliningPositionsIndex").unwrap_or(7),
            ),
            buffer_contents: field("JSArrayBuffer.backing_store")?,
            buffer_length: field("JSArrayBuffer.byte_length")?,
        })
    }

    /// The address of the object that a strong reference leads to, and its type.
    pub fn object(&self, memory: &mut impl Memory, reference: u64) -> Option<(u64, u64)> {
        let address = untagged(reference)?;
        let map = untagged(memory.word(address)?)?;
        Some((address, memory.short(map, MAP_TYPE)?))
    }

    /// The same for the reference in a field.
    pub fn at(&self, memory: &mut impl Memory, object: u64, offset: u64) -> Option<(u64, u64)> {
        let reference = memory.field(object, offset);
        self.object(memory, reference)
    }

    /// The address of the object in a field, if it is of that type.
    pub fn typed(
        &self,
        memory: &mut impl Memory,
        object: u64,
        offset: u64,
        kind: u64,
    ) -> Option<u64> {
        self.at(memory, object, offset).filter(|found| found.1 == kind).map(|found| found.0)
    }
}

/// `None` for a small integer, or a weak reference.
#[inline]
pub fn untagged(reference: u64) -> Option<u64> {
    (reference & 7 == 1 && reference < 1 << 56).then(|| reference - 1)
}

/// A small integer is the high half of its word.
pub fn small(memory: &mut impl Memory, object: u64, offset: u64) -> u64 {
    memory.field(object, offset) >> 32
}
