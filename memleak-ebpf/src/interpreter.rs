//! Adds the frames of the thread's interpreter to a walk, after its return addresses.

use memleak_common::{Field, Interpreted, MAX_INTERPRETED, MAX_THREADS, NO_FIELD};

use crate::{
    call::Hit,
    cursor::TAG_BITS,
    scratch::{CONTINUE, STOP, Scratch, WORDS, find_stack_top, repeat},
};

/// No stack is so small that the next thread's `pthread_t` could lie this near above another's frame.
const NEAR: u64 = 16 << 10;

/// Returns how many reads it took.
#[inline(always)]
pub fn walk(hit: &Hit, scratch: &mut &mut Scratch) -> u64 {
    scratch.head.interpreted = 0;
    if hit.target.interpreter[Field::State as usize].get() == 0 {
        return 0;
    }
    let cursor = &mut scratch.cursor;
    for (copy, word) in cursor.fields.iter_mut().zip(&hit.target.interpreter) {
        *copy = word.get();
    }
    (cursor.frame, cursor.reads) = (0, 0);
    let known = hit.stripe().thread_state.get();
    if cursor.tagged(known >> TAG_BITS, hit.tid) == known {
        cursor.enter(known >> TAG_BITS);
    }
    if cursor.frame == 0 {
        let state = cursor.read(0, Field::State);
        (cursor.thread, cursor.last) = (cursor.read(state, Field::FirstThread), 0);
        find_stack_top(scratch);
        let top = scratch.stack_top;
        (scratch.cursor.found, scratch.cursor.nearest) = (0, if top == 0 { u64::MAX } else { top });
        repeat!(scratch, MAX_THREADS, try_thread, try_all, try_once);
        let is_near = scratch.cursor.nearest.wrapping_sub(scratch.head.registers.sp) < NEAR;
        let cursor = &mut scratch.cursor;
        // The main thread's `pthread_t` is not on its stack. It is the oldest, and so the last.
        let is_main = u64::from(hit.tid) == hit.target.tgid.get();
        let thread = if is_main && cursor.found == 0 { cursor.last } else { cursor.found };
        cursor.enter(thread);
        // A thread that has no state yet takes its neighbour's, if its stack has no known bounds or has
        // merged with the mapping that holds the oldest one's `pthread_t`.
        let is_sure = cursor.frame != 0
            && (is_main || (top != 0 || is_near) && cursor.read(thread, Field::NextThread) != 0);
        hit.stripe().thread_state.set(if is_sure { cursor.tagged(thread, hit.tid) } else { 0 });
    }
    repeat!(scratch, MAX_INTERPRETED as u32, add_frame, add_all, add_once);
    scratch.cursor.reads
}

#[inline(always)]
fn try_thread(scratch: &mut Scratch) -> i64 {
    let Scratch { cursor, head, stack_top, .. } = scratch;
    if cursor.thread == 0 {
        return STOP;
    }
    cursor.last = cursor.thread;
    let id = cursor.read(cursor.last, Field::ThreadId);
    if id > head.registers.sp && id < cursor.nearest {
        // The state of a thread that is being started has its parent's id, and no frame.
        cursor.enter(cursor.last);
        (cursor.found, cursor.nearest) = (0, id + 1);
        if cursor.frame != 0 {
            (cursor.found, cursor.nearest) = (cursor.last, id);
            if *stack_top != 0 {
                return STOP;
            }
        }
    }
    cursor.thread = cursor.read(cursor.last, Field::NextThread);
    CONTINUE
}

#[inline(always)]
fn add_frame(scratch: &mut Scratch) -> i64 {
    let Scratch { cursor, head, count, frames, stack, .. } = scratch;
    let frame = cursor.frame;
    if frame == 0 {
        return STOP;
    }
    // A thread's frames lie side by side, so one read often serves several.
    let mut word = |offset: u64| stack.read(frame.wrapping_add(offset) & !7);
    let code = word(cursor.field(Field::Code)) & !7;
    let position = word(cursor.field(Field::Position)) as u32;
    let mark = match cursor.field(Field::Mark) {
        NO_FIELD => 0,
        offset => (word(offset) >> (8 * (offset & 7))) as u8,
    };
    cursor.frame = word(cursor.field(Field::Caller));
    cursor.fetch(code, Field::Identity, 24);
    cursor.reads += 1;
    let identity = Interpreted::identity(cursor.buffer);
    let [first, second] = Interpreted { code, identity, position, mark }.pack();
    let place = (*count + 2 * head.interpreted) as usize;
    (frames[place % WORDS], frames[(place + 1) % WORDS]) = (first, second);
    head.interpreted += 1;
    CONTINUE
}
