//! What is known of libstdc++'s and Rust's containers, whose pointers hide what they point to.

/// The types of these are plumbing, and their fields are left out of paths. The last three begin the
/// names of Rust's references, pointers and tuples.
const PREFIXES: [&str; 11] = [
    "std::",
    "__gnu_cxx::",
    "core::",
    "alloc::",
    "hashbrown::",
    "lock_api::",
    "once_cell::",
    "indexmap::",
    "&",
    "*",
    "(",
];
/// Pointers to the end or the middle of a buffer, which may well be the start of the next block.
const CURSORS: [&str; 4] = ["_M_finish", "_M_end_of_storage", "_M_last", "_M_cur"];

/// How a container keeps its elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storage {
    /// Each in a node, after so many words of links.
    Nodes(u8),
    /// Side by side, from where its pointer points.
    Buffer,
    /// The same, but before where it points.
    Table,
}

/// The start of each one's name, its storage, and the place of its element among its parameters.
const CONTAINERS: [(&str, Storage, usize); 10] = [
    ("std::_Hashtable<", Storage::Nodes(1), 1),
    ("std::_Rb_tree<", Storage::Nodes(4), 1),
    ("std::_List_base<", Storage::Nodes(2), 0),
    ("std::__cxx11::_List_base<", Storage::Nodes(2), 0),
    ("std::_Fwd_list_base<", Storage::Nodes(1), 0),
    ("std::_Vector_base<", Storage::Buffer, 0),
    ("std::_Deque_base<", Storage::Buffer, 0),
    ("alloc::raw_vec::RawVec<", Storage::Buffer, 0),
    ("hashbrown::raw::RawTable<", Storage::Table, 0),
    ("hashbrown::raw::inner::RawTable<", Storage::Table, 0),
];

pub fn is_plumbing(name: &str) -> bool {
    PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

pub fn is_cursor(member: &str) -> bool {
    CURSORS.contains(&member)
}

/// `None` also for the types that are declared within one.
pub fn container(name: &str) -> Option<(Storage, usize)> {
    let &(start, storage, element) = CONTAINERS.iter().find(|it| name.starts_with(it.0))?;
    let mut depth = 1;
    let end = name[start.len()..].find(|c| {
        depth += i32::from(c == '<') - i32::from(c == '>');
        depth == 0
    });
    // Rust's names of functions have arrows, which end it early. It declares nothing within a type.
    let is_whole =
        !start.starts_with("std") || end.is_none_or(|end| start.len() + end + 1 == name.len());
    is_whole.then_some((storage, element))
}

/// A leaf of Rust's B-tree. The inner nodes pass for leaves, and have their links after one.
pub fn is_tree_leaf(name: &str) -> bool {
    name.starts_with("alloc::collections::btree::node::LeafNode<")
}

/// What `Arc` and `Rc` point to: two counts, and then the value.
pub fn is_counted(name: &str) -> bool {
    ["alloc::sync::ArcInner<", "alloc::rc::RcInner<", "alloc::rc::RcBox<"]
        .iter()
        .any(|it| name.starts_with(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_containers_own_parts_are_no_containers() {
        let vector = "std::_Vector_base<A<int>, std::allocator<A<int> > >";
        assert_eq!(container(vector), Some((Storage::Buffer, 0)));
        assert_eq!(container(&format!("{vector}::_Vector_impl")), None);
        assert!(container("alloc::raw_vec::RawVec<fn() -> u8, alloc::alloc::Global>").is_some());
    }
}
