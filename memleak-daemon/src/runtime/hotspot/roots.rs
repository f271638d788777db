//! The Java threads, and the places outside the heap that point into it.

use super::{classes::Classes, vm::Vm};
use crate::{runtime::memory::Memory, spans::Span};

const MOST_THREADS: u64 = 1 << 16;
const LARGEST_STACK: u64 = 1 << 30;
/// Global references come in blocks of so many. Further blocks are left out.
const HANDLES: u64 = 64;
const MOST_BLOCKS: u64 = 1 << 16;

pub struct Thread {
    pub stack: Span,
    /// The innermost of its Java frames, unless it is running one.
    pub pointer: Option<u64>,
    /// The address of the pointer to its `Thread` object.
    pub object: u64,
}

pub fn threads(memory: &mut impl Memory, vm: &Vm) -> Vec<Thread> {
    let records = list(memory, vm).unwrap_or_default();
    let read = |record| {
        let top = vm.word(memory, record, "JavaThread::_stack_base|Thread::_stack_base")?;
        let size = vm.word(memory, record, "JavaThread::_stack_size|Thread::_stack_size")?;
        let stack = top.checked_sub(size.min(LARGEST_STACK)).filter(|_| top < 1 << 56)?..top;
        let pointer = vm.word(
            memory,
            vm.at(record, "JavaThread::_anchor")?,
            "JavaFrameAnchor::_last_Java_sp",
        );
        let field = vm.at(record, "JavaThread::_threadObj")?;
        // From JDK 16 on, the field is a handle.
        let object = if vm.version < 16 { field } else { memory.word(field)? };
        Some(Thread { pointer: pointer.filter(|it| stack.contains(it)), stack, object })
    };
    records.into_iter().filter_map(read).collect()
}

fn list(memory: &mut impl Memory, vm: &Vm) -> Option<Vec<u64>> {
    if let Some(list) = vm.pointer(memory, 0, "ThreadsSMRSupport::_java_thread_list") {
        let first = vm.word(memory, list, "ThreadsList::_threads")?;
        let count = vm.int(memory, list, "ThreadsList::_length")?.min(MOST_THREADS);
        return Some((0..count).map(|nth| memory.field(first, 8 * nth)).collect());
    }
    let first = vm.pointer(memory, 0, "Threads::_thread_list");
    let all =
        std::iter::successors(first, |&record| vm.pointer(memory, record, "JavaThread::_next"));
    Some(all.take(MOST_THREADS as usize).collect())
}

/// The pointers to the user's classes, and those to the JDK's, the loaders, the constants and
/// what native code has kept.
pub fn handles(memory: &mut impl Memory, vm: &Vm, classes: &Classes) -> [Vec<u64>; 2] {
    let mut handles = [Vec::new(), classes.loaders.clone()];
    for class in classes.all.values() {
        handles[usize::from(class.is_the_jdks)].push(class.mirror);
        let cache = class.pool.and_then(|pool| vm.pointer(memory, pool, "ConstantPool::_cache"));
        handles[1].extend(
            cache.and_then(|it| vm.pointer(memory, it, "ConstantPoolCache::_resolved_references")),
        );
    }
    handles[1].extend(global_handles(memory, vm).unwrap_or_default());
    handles.iter_mut().for_each(|it| it.sort_unstable());
    handles
}

/// The VM does not describe their store. It has its name, and then a list of its blocks.
fn global_handles(memory: &mut impl Memory, vm: &Vm) -> Option<Vec<u64>> {
    let store = vm.pointer(memory, 0, "JNIHandles::_global_handles")?;
    let [name, list] = [0, 8].map(|offset| memory.field(store, offset));
    memory.c_text(name, 16).filter(|name| name.starts_with("JNI"))?;
    let count = memory.field(list, 8).min(memory.field(list, 0)).min(MOST_BLOCKS);
    let blocks = Vec::from_iter((0..count).map(|nth| memory.field(list, 24 + 8 * nth)));
    Some(
        blocks
            .into_iter()
            .flat_map(|block| (0..HANDLES).map(move |nth| block.wrapping_add(8 * nth)))
            .collect(),
    )
}
