//! Names the roots, and ranks them by how well they explain why a block is alive.

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::kinds::Area;
use crate::{
    arch::PAGE,
    model::{Language, scan::RootKind, wrapper::is_allocator},
    runtime::language_of,
    scan::process::Thread,
    spans,
    target::{Image, Symbol, demangle},
};

/// A block is put down to the first rank of root that reaches it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Variable,
    Stack,
    /// The C library's private data, which also points into the allocator's free lists.
    Runtime,
    Weak,
    Untraced,
    Mapping,
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Root {
    pub name: String,
    pub kind: RootKind,
    pub rank: Rank,
    /// Where the variable starts, if the root is one and has a name.
    pub start: Option<u64>,
}

/// The places of the roots that stand for no memory of their own.
pub const UNTRACED: usize = 0;
pub const MAPPING: usize = 1;
pub const UNKNOWN: usize = 2;

pub struct Roots<'a> {
    pub list: Vec<Root>,
    modules: &'a [Image],
    threads: &'a [Thread],
    weak: &'a [String],
    /// The place of the module of a runtime that has a collected heap, and its language.
    pub runtime: Option<(usize, Language)>,
    known: FxHashMap<(Area, Option<u64>), usize>,
    /// The last pointer outside any named variable: its address, what it points to, and its root.
    unnamed: Option<(u64, Option<u32>, usize)>,
}

impl<'a> Roots<'a> {
    pub fn new(modules: &'a [Image], threads: &'a [Thread], weak: &'a [String]) -> Self {
        let language = |module: &Image| language_of(module.file.as_ref()?);
        let runtime =
            modules.iter().enumerate().find_map(|(place, it)| Some((place, language(it)?)));
        let untraced = runtime.map_or("untraced memory", |_| "the runtime, or objects in its heap");
        let fixed = [
            (untraced, RootKind::Untraced, Rank::Untraced),
            ("a mapping to which no pointer was found", RootKind::Mapping, Rank::Mapping),
            ("an unknown holder", RootKind::Unknown, Rank::Unknown),
        ];
        let list =
            fixed.map(|(name, kind, rank)| Root { name: name.into(), kind, rank, start: None });
        Self {
            list: list.into(),
            modules,
            threads,
            weak,
            runtime,
            known: FxHashMap::default(),
            unnamed: None,
        }
    }

    /// The root of a pointer that lies at `address` in `area`, and points to a block of `site`.
    pub fn at(&mut self, area: Area, address: u64, site: Option<u32>) -> usize {
        let (threads, modules) = (self.threads, self.modules);
        let plain = |name, kind, rank| Root { name, kind, rank, start: None };
        match area {
            // A VM's variables lead to everything, some by chance. Go's file has the user's too.
            Area::Data { module }
                if self.runtime.is_some_and(|it| it.0 == module && it.1 != Language::Go) =>
            {
                UNTRACED
            }
            Area::Data { module } => match find(&modules[module].variables, address) {
                Some(symbol) if is_allocators(&modules[module], &symbol.name) => UNTRACED,
                Some(symbol) => self.variable(area, symbol, RootKind::Global, symbol.span.start),
                None => self.unnamed(&modules[module], address, site),
            },
            Area::Tls { thread, pointer } => {
                // Only the program's own block has a fixed place: beside the thread pointer.
                let named = modules.iter().find(|module| module.is_program).and_then(|program| {
                    let base = program.tls_base(pointer)?;
                    let symbol = find(&program.tls_variables, address.checked_sub(base)?)?;
                    Some((symbol, base + symbol.span.start, is_allocators(program, &symbol.name)))
                });
                match named {
                    Some((.., true)) => UNTRACED,
                    Some((symbol, start, _)) => self.variable(area, symbol, RootKind::Tls, start),
                    None => self.intern((area, None), || {
                        plain(label(&threads[thread]), RootKind::Tls, Rank::Runtime)
                    }),
                }
            }
            Area::Stack { thread } => self.intern((area, None), || {
                plain(label(&threads[thread]), RootKind::Stack, Rank::Stack)
            }),
            Area::EndedThread | Area::Dead => self.intern((Area::EndedThread, None), || {
                plain("threads that have ended".into(), RootKind::Tls, Rank::Runtime)
            }),
        }
    }

    pub fn registers(&mut self, thread: &Thread) -> usize {
        let (name, kind) = (label(thread), RootKind::Register);
        self.list.push(Root { name, kind, rank: Rank::Stack, start: None });
        self.list.len() - 1
    }

    fn variable(&mut self, area: Area, symbol: &Symbol, kind: RootKind, start: u64) -> usize {
        let weak = self.weak;
        self.intern((area, Some(start)), || {
            let name = demangle(&symbol.name);
            let is_weak =
                weak.iter().any(|wanted| *wanted == symbol.name || answers(&name, wanted));
            let rank = if is_weak { Rank::Weak } else { Rank::Variable };
            Root { name, kind, rank, start: Some(start) }
        })
    }

    /// Neighbouring pointers to one site's blocks are taken for one array.
    fn unnamed(&mut self, module: &Image, address: u64, site: Option<u32>) -> usize {
        if is_allocator(&module.name) {
            return UNTRACED;
        }
        let continues = |&(last, to, _): &(u64, _, _)| to == site && address.abs_diff(last) <= PAGE;
        let root = self.unnamed.filter(continues).map_or(self.list.len(), |(.., root)| root);
        if root == self.list.len() {
            let name = format!("{}+{:#x}", module.name, address.wrapping_sub(module.bias));
            let rank = match () {
                () if self.weak.contains(&name) => Rank::Weak,
                () if is_runtime(module) => Rank::Runtime,
                () => Rank::Variable,
            };
            self.list.push(Root { name, kind: RootKind::Global, rank, start: None });
        }
        self.unnamed = Some((address, site, root));
        root
    }

    fn intern(&mut self, key: (Area, Option<u64>), make: impl FnOnce() -> Root) -> usize {
        *self.known.entry(key).or_insert_with(|| {
            self.list.push(make());
            self.list.len() - 1
        })
    }
}

fn find(symbols: &[Symbol], address: u64) -> Option<&Symbol> {
    spans::find(symbols, address, |symbol| &symbol.span)
}

fn label(thread: &Thread) -> String {
    format!("thread {} ({})", thread.tid, thread.name)
}

pub fn is_runtime(module: &Image) -> bool {
    ["libc.so", "libc-", "ld-"].iter().any(|name| module.name.starts_with(name))
}

/// An allocator points to its blocks without being the reason that they are alive.
fn is_allocators(module: &Image, symbol: &str) -> bool {
    let prefixes = ["je_", "_rjem_", "_mi_", "_ZN8tcmalloc"];
    is_allocator(&module.name)
        || ["main_arena", "mp_", "tcache"].contains(&symbol)
        || prefixes.iter().any(|prefix| symbol.starts_with(prefix))
}

/// Whether `name` is `wanted`, perhaps inside a namespace, or with a suffix from the compiler.
fn answers(name: &str, wanted: &str) -> bool {
    [name, name.split(['.', '[']).next().unwrap_or(name)].into_iter().any(|name| {
        name.strip_suffix(wanted).is_some_and(|scope| scope.is_empty() || scope.ends_with("::"))
    })
}

/// Fails for a name that could not be any root's, since the answer would silently be "no".
pub fn check_weak(modules: &[Image], weak: &[String]) -> Result<()> {
    for wanted in weak {
        let by_offset = |module: &Image| {
            let offset = wanted.strip_prefix(&module.name)?.strip_prefix("+0x")?;
            let address = u64::from_str_radix(offset, 16).ok()?.wrapping_add(module.bias);
            Some(module.data.iter().any(|data| data.contains(&address)))
        };
        let by_name = |module: &Image| {
            let local = module.tls_variables.iter().filter(|_| module.is_program);
            (module.variables.iter().chain(local))
                .any(|symbol| symbol.name == *wanted || answers(&demangle(&symbol.name), wanted))
        };
        ensure!(
            modules.iter().any(|module| by_offset(module) == Some(true) || by_name(module)),
            "--weak {wanted}: the process has no global or thread-local variable of that name\n\
             Give a root as a scan without --weak names it."
        );
    }
    Ok(())
}

/// Whether it names a root by its module and offset, for lack of a symbol.
pub fn is_offset(name: &str) -> bool {
    name.contains("+0x")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_weak_name_may_leave_out_scopes_and_suffixes() {
        for name in ["cache", "app::cache", "cache.0", "get()::cache", "cache[abi:cxx11]"] {
            assert!(answers(name, "cache") && answers(name, name), "{name}");
        }
        for name in ["old_cache", "cache::size", "cached"] {
            assert!(!answers(name, "cache"), "{name}");
        }
    }
}
