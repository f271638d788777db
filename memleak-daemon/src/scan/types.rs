//! Shows the same graph with the census's types in place of sites.

use std::{mem::swap, sync::Arc};

use super::{
    graph::{Content, edges::Node},
    heap::{Block, Heap},
    survey::Survey,
};
use crate::{
    heap::Count,
    model::{Frame, Site},
    units,
};

/// All that says what a survey's nodes are.
pub struct Labels {
    contents: Vec<Content>,
    heap: Heap,
    other_mappings: Vec<(Block, Node)>,
    sites: Vec<Site>,
}

impl Labels {
    /// Each block's size is what it takes from the heap, as the census counts.
    pub fn by_type(Survey { graph, .. }: &Survey) -> Self {
        let (traced, counted) = (&graph.snapshot.heap, &graph.snapshot.counted);
        let unnamed = |&it: &Content| if it == Content::Fragment { it } else { Content::Chunk };
        let mut contents: Vec<_> = graph.nodes.contents.iter().map(unnamed).collect();
        let mut blocks = Vec::with_capacity(counted.blocks.len());
        for block in &counted.blocks {
            let same = |&node: &Node| {
                graph.nodes.span(node).start == block.address && !graph.nodes.is_untraced(node)
            };
            if let Some(node) = graph.nodes.find(block.address).filter(same) {
                contents[node as usize] = Content::Block(blocks.len() as u32);
                let size = block.size.saturating_add(block.header.into());
                blocks.push(Block {
                    address: block.address,
                    size,
                    born: 0,
                    site: block.kind,
                    weight: 1.0,
                });
            }
        }
        let heap = Heap { pid: traced.pid, now: traced.now, blocks, ..Heap::default() };
        Self {
            contents,
            heap,
            other_mappings: Vec::new(),
            sites: counted.types.iter().map(as_site).collect(),
        }
    }

    /// Changes places with the survey's own.
    pub fn swap(&mut self, Survey { graph, sites, .. }: &mut Survey) {
        swap(&mut self.contents, &mut graph.nodes.contents);
        swap(&mut self.heap, &mut graph.snapshot.heap);
        swap(&mut self.other_mappings, &mut graph.other_mappings);
        swap(&mut self.sites, sites);
    }
}

/// Named so that it reads well after "blocks of".
fn as_site(count: &Count) -> Site {
    let [least, most] = [count.smallest, count.largest].map(|bytes| units::bytes(bytes as f64));
    let size = if least == most { least } else { format!("{least} to {most}") };
    let function = Some(count.describe().name.unwrap_or(size).into());
    Site {
        id: count.key(),
        frames: Arc::new([Frame { function, ..Frame::default() }]),
        ..Site::default()
    }
}
