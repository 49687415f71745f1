//! A list that any thread can add to, and that never shrinks.

use super::arena::{DENSE, Zeroed};
use core::sync::atomic::{AtomicPtr, Ordering::*};

pub struct List<T: 'static> {
    newest: AtomicPtr<Node<T>>,
}

struct Node<T> {
    value: T,
    older: AtomicPtr<Node<T>>,
}

// SAFETY: a null pointer is the empty list.
unsafe impl<T> Zeroed for List<T> {}

impl<T: Sync> List<T> {
    pub const fn new() -> Self {
        List { newest: AtomicPtr::new(core::ptr::null_mut()) }
    }

    pub fn push(&self, value: T) -> Option<&'static T> {
        let node: &'static Node<T> = DENSE.put(Node { value, older: AtomicPtr::default() })?;
        let _ = self.newest.fetch_update(Release, Relaxed, |older| {
            node.older.store(older, Relaxed);
            Some(core::ptr::from_ref(node).cast_mut())
        });
        Some(&node.value)
    }

    /// Newest first.
    pub fn iter(&self) -> impl Iterator<Item = &'static T> + Clone + use<T> {
        // SAFETY: nodes are whole before they are linked, and are never freed.
        let follow = |link: &AtomicPtr<Node<T>>| unsafe { link.load(Acquire).as_ref::<'static>() };
        core::iter::successors(follow(&self.newest), move |node| follow(&node.older)).map(|node| &node.value)
    }
}
