//! A made-up process, so that the graph can be tested without one.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Block, Findings, Heap, Thread, graph::Graph, pointers::Plausible, snapshot::Snapshot,
    survey::Survey,
};
use crate::{
    arch::PAGE,
    model::{Frame, Process, Site},
    target::{Image, Symbol, parse_maps},
};

const DATA: u64 = 0x5500_0000_0000;
const HEAP: u64 = 0x5600_0000_0000;
/// An address in the main thread's stack, just above its stack pointer.
pub const FRAME: u64 = 0x7ff0_0000_8000;
const MAPS: &str = "\
550000000000-550000001000 rw-p 00000000 00:01 1 /program
560000000000-560010000000 rw-p 00000000 00:00 0 [heap]
7ff000000000-7ff000010000 rw-p 00000000 00:00 0 [stack]
";

pub struct Fake {
    pub heap: Heap,
    pub weak: Vec<String>,
    pub asks_sizes: bool,
    words: BTreeMap<u64, u64>,
    variables: Vec<Symbol>,
    sites: Vec<Site>,
    next: u64,
}

impl Fake {
    /// Traced exactly, from its start.
    pub fn new() -> Self {
        let heap =
            Heap { pid: 1, whole: true, allocators: vec!["custom".into()], ..Heap::default() };
        let (weak, words, variables, sites) = Default::default();
        Self { heap, weak, asks_sizes: false, words, variables, sites, next: HEAP }
    }

    pub fn global(&mut self, name: &str) -> u64 {
        let start = DATA + 64 * self.variables.len() as u64;
        self.variables.push(Symbol { span: start..start + 64, name: name.to_owned() });
        start
    }

    pub fn untraced(&mut self, size: u64) -> u64 {
        let address = self.next;
        self.next += size.next_multiple_of(16);
        address
    }

    /// A traced block from the site whose function, and id, is `function`.
    pub fn block(&mut self, function: &str, size: u64) -> u64 {
        let site = self.sites.iter().position(|site| site.id == function).unwrap_or_else(|| {
            let frames = Arc::new([Frame { function: Some(function.into()), ..Frame::default() }]);
            self.sites.push(Site { id: function.to_owned(), frames, ..Site::default() });
            self.sites.len() - 1
        });
        self.sites[site].live_bytes += size;
        let address = self.untraced(size);
        self.heap.blocks.push(Block { address, size, born: 0, site: site as u32, weight: 1.0 });
        address
    }

    pub fn point(&mut self, at: u64, to: u64) {
        self.words.insert(at, to);
    }

    pub fn survey(&self) -> Survey {
        let mappings = parse_maps(MAPS.as_bytes()).unwrap();
        let plausible =
            Plausible::near(mappings.iter().map(|mapping| mapping.range.clone()), u64::MAX);
        let threads = vec![Thread { tid: 1, stack_pointer: Some(FRAME), ..Thread::default() }];
        let heap = self.heap.clone();
        let mut snapshot =
            Snapshot { heap, mappings, threads, young_since: u64::MAX, ..Snapshot::default() };
        let mut pages = BTreeMap::new();
        for (at, &value) in &self.words {
            pages.entry(at - at % PAGE).or_insert([0; 512])[(at % PAGE / 8) as usize] = value;
        }
        pages.iter().for_each(|(&page, words)| snapshot.pointers.add(page, words, &plausible));
        let (data, variables) = (Vec::from_iter(Some(DATA..DATA + PAGE)), self.variables.clone());
        let modules = vec![Image {
            name: "program".into(),
            data,
            variables,
            asks_sizes: self.asks_sizes,
            ..Image::default()
        }];
        let graph = Graph::new(snapshot, &modules, &self.sites, &self.weak);
        Survey::new(graph, modules.into(), self.sites.clone())
    }

    pub fn findings(&self) -> Findings {
        Findings::new(&self.survey(), &self.weak)
    }

    pub fn report(&self) -> Process {
        let mut process = Process { sites: self.sites.clone(), ..Process::default() };
        self.findings().annotate(&mut process);
        process
    }
}
