//! Where the VM has its fields, by the tables that it exports for debuggers.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use crate::{runtime::memory::Memory, target::Module};

const VERSIONS: RangeInclusive<u64> = 11..=25;
const MOST_ENTRIES: u64 = 8192;
const LONGEST_NAME: usize = 256;
/// A class's or a method's name is cut to this many bytes.
const LONGEST_SYMBOL: u64 = 1024;

/// The symbols of one table: its address, its entries' length, and where those have their name and
/// their value.
const TYPES: [&str; 4] = [
    "gHotSpotVMTypes",
    "gHotSpotVMTypeEntryArrayStride",
    "gHotSpotVMTypeEntryTypeNameOffset",
    "gHotSpotVMTypeEntrySizeOffset",
];
const CONSTANTS: [&str; 4] = [
    "gHotSpotVMIntConstants",
    "gHotSpotVMIntConstantEntryArrayStride",
    "gHotSpotVMIntConstantEntryNameOffset",
    "gHotSpotVMIntConstantEntryValueOffset",
];
const FIELDS: [&str; 7] = [
    "gHotSpotVMStructs",
    "gHotSpotVMStructEntryArrayStride",
    "gHotSpotVMStructEntryTypeNameOffset",
    "gHotSpotVMStructEntryFieldNameOffset",
    "gHotSpotVMStructEntryIsStaticOffset",
    "gHotSpotVMStructEntryOffsetOffset",
    "gHotSpotVMStructEntryAddressOffset",
];

pub struct Vm {
    pub version: u64,
    /// A field's offset or, if it is static, its address; a type's size; a constant; a flag's address.
    known: FxHashMap<String, u64>,
}

impl Vm {
    pub fn is_in(module: &Module) -> bool {
        module.elf.exports([FIELDS[0]])[0].is_some()
    }

    /// Its error is a clause.
    pub fn read(memory: &mut impl Memory, module: &Module, bias: u64) -> Result<Self, String> {
        let mut vm = Self { version: 0, known: FxHashMap::default() };
        let text = |address: u64| {
            let in_file = address.checked_sub(bias).filter(|_| address != 0)?;
            module.elf.text_at(in_file, LONGEST_NAME).map(Into::into)
        };
        let mut value = |symbol: Option<u64>| symbol.map_or(0, |it| memory.field(bias, it));
        let [table, stride, owner, name, is_static, offset, address] =
            module.elf.exports(FIELDS).map(&mut value);
        let others = [TYPES, CONSTANTS].map(|symbols| module.elf.exports(symbols).map(&mut value));
        for entry in entries(table, stride) {
            let [owner, name] = [owner, name].map(|at| text(memory.field(entry, at)));
            let Some((owner, name)) = owner.zip(name) else { break };
            let at = if memory.field(entry, is_static) as u32 == 0 { offset } else { address };
            vm.known.insert(format!("{owner}::{name}"), memory.field(entry, at));
        }
        for [table, stride, name, value] in others {
            vm.list(memory, entries(table, stride), name, &text, |memory, entry| {
                memory.int(entry, value)
            });
        }
        let flags = (|| {
            let first = vm.word(memory, 0, "JVMFlag::flags")?;
            Some((first, vm.get("JVMFlag")?, vm.get("JVMFlag::_name")?, vm.get("JVMFlag::_addr")?))
        })();
        let Some((first, stride, name, address)) = flags else {
            return Err("it is older than JDK 11, or has not started yet".to_owned());
        };
        vm.list(memory, entries(first, stride), name, &text, |memory, flag| {
            memory.word(flag.wrapping_add(address))
        });
        vm.version = vm.int(memory, 0, "Abstract_VM_Version::_vm_major_version").unwrap_or(0);
        match vm.version {
            0 => Err("it has not started yet".to_owned()),
            version if VERSIONS.contains(&version) => Ok(vm),
            version => Err(format!("it is JDK {version}, and memleak knows 11 to 25")),
        }
    }

    fn list<M: Memory>(
        &mut self,
        memory: &mut M,
        entries: impl Iterator<Item = u64>,
        name: u64,
        text: &impl Fn(u64) -> Option<String>,
        value: impl Fn(&mut M, u64) -> Option<u64>,
    ) {
        let each = |entry| text(memory.field(entry, name)).zip(value(memory, entry));
        self.known.extend(entries.map_while(each));
    }

    /// `names` are those that it has had, with `|` between them.
    pub fn get(&self, names: &str) -> Option<u64> {
        names.split('|').find_map(|name| self.known.get(name)).copied()
    }

    /// The address of a field. `base` is zero for a static one.
    pub fn at(&self, base: u64, field: &str) -> Option<u64> {
        Some(base.wrapping_add(self.get(field)?))
    }

    pub fn word(&self, memory: &mut impl Memory, base: u64, field: &str) -> Option<u64> {
        memory.word(self.at(base, field)?)
    }

    pub fn pointer(&self, memory: &mut impl Memory, base: u64, field: &str) -> Option<u64> {
        self.word(memory, base, field).filter(|&address| address != 0)
    }

    pub fn int(&self, memory: &mut impl Memory, base: u64, field: &str) -> Option<u64> {
        memory.int(base, self.get(field)?)
    }

    pub fn short(&self, memory: &mut impl Memory, base: u64, field: &str) -> Option<u64> {
        memory.short(base, self.get(field)?)
    }

    pub fn is_set(&self, memory: &mut impl Memory, flag: &str) -> bool {
        self.get(flag).and_then(|address| memory.byte(address, 0)).is_some_and(|value| value != 0)
    }

    pub fn symbol(&self, memory: &mut impl Memory, symbol: u64) -> Option<String> {
        let length = self.short(memory, symbol, "Symbol::_length")?.min(LONGEST_SYMBOL);
        let bytes = memory.bytes(self.at(symbol, "Symbol::_body")?, length)?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The text at a place in a class's pool of constants.
    pub fn constant(&self, memory: &mut impl Memory, pool: u64, index: u64) -> Option<String> {
        let slot = self.at(pool, "ConstantPool")?.wrapping_add(8 * index);
        let symbol = memory.word(slot).filter(|_| index != 0)?;
        self.symbol(memory, symbol & !1)
    }

    /// As Java source has it.
    pub fn class_name(&self, memory: &mut impl Memory, class: u64) -> Option<String> {
        let symbol = self.pointer(memory, class, "Klass::_name")?;
        Some(in_java(&self.symbol(memory, symbol)?))
    }
}

fn entries(first: u64, stride: u64) -> impl Iterator<Item = u64> {
    (0..MOST_ENTRIES).map(move |nth| first.wrapping_add(stride.wrapping_mul(nth)))
}

fn in_java(name: &str) -> String {
    let element = name.trim_start_matches('[');
    let arrays = name.len() - element.len();
    let primitives = ["boolean", "byte", "char", "short", "int", "long", "float", "double"];
    let primitive = "ZBCSIJFD".find(element).filter(|_| arrays > 0 && element.len() == 1);
    let plain = element.strip_prefix('L').and_then(|it| it.strip_suffix(';')).unwrap_or(element);
    // A class that was made as the program ran has an address in its name, and a lambda a number.
    let plain = plain.split("+0x").next().unwrap_or(plain);
    let plain = plain.find("$$Lambda").map_or(plain, |at| &plain[..at + "$$Lambda".len()]);
    primitive.map_or(plain, |place| primitives[place]).replace('/', ".") + &"[]".repeat(arrays)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_as_in_source_and_the_same_in_every_run() {
        for (name, expected) in [
            ("java/util/HashMap$Node", "java.util.HashMap$Node"),
            ("[[B", "byte[][]"),
            ("[Lshop/Cart;", "shop.Cart[]"),
            ("B", "B"),
            ("Shop$$Lambda$14+0x0000000800c03000", "Shop$$Lambda"),
            ("java/lang/invoke/LambdaForm$MH+0x00007f", "java.lang.invoke.LambdaForm$MH"),
        ] {
            assert_eq!(in_java(name), expected);
        }
    }
}
