//! One thread's way from a call to its stack: first its caches, and on a miss a walk.

use super::goroutine::{Joined, Switch};
use super::memo::Memo;
use super::modules::Role;
use super::rows::Context;
use super::shapes::Shapes;
use super::trail::{Sums, Trail};
use super::walk::{Walk, Walker};
use super::{Digest, Encoder, Leaf, Stack, Unwinder};
use crate::arch::{Entry, LEAST_PAGE};
use crate::settings::Settings;
use crate::store::arena::SPARSE;
use crate::store::side_stack::with_room;
use gpuleak_format::Frame;

/// One thread's means of unwinding.
pub struct Tracker {
    shapes: Shapes,
    memo: Memo,
    joined: Joined,
    trail: Trail,
    walker: Walker,
    encoder: Encoder,
    context: &'static mut Context,
    /// Stands in for the leaf when a stack can't be remembered.
    passing: Leaf,
    /// Some pages of code, each with its role in the low bits of its address.
    callers: &'static mut [usize; CALLERS],
    checked: bool,
    depth: usize,
}

const CALLERS: usize = 1024;

impl Tracker {
    pub fn new(&Settings { depth, check_unwinder, .. }: &Settings) -> Option<Self> {
        Some(Tracker {
            checked: check_unwinder,
            depth,
            joined: Joined::new(),
            shapes: Shapes::new(),
            memo: Memo::new(depth),
            trail: Trail::new(depth)?,
            walker: Walker::new(depth)?,
            encoder: Encoder::new(depth)?,
            context: Context::new()?,
            passing: Leaf::default(),
            callers: SPARSE.zeroed()?,
        })
    }

    pub fn forget(&mut self) {
        self.forget_own_stack();
        self.shapes.clear();
        self.memo.clear();
        self.joined.leaves.clear();
        self.callers.fill(0);
    }

    /// For a thread that takes over from one that has ended, or whose stack has changed.
    pub fn forget_own_stack(&mut self) {
        self.shapes.own_stack.forget();
        self.trail.clear();
    }

    /// The role of the module that made the call.
    #[inline(always)]
    pub fn caller(&mut self, shared: &Unwinder, entry: &Entry) -> Option<Role> {
        let page = entry.return_address / LEAST_PAGE;
        match self.callers[page % CALLERS] ^ (page * LEAST_PAGE) {
            role @ ..LEAST_PAGE if page != 0 => Some(Role::from_number(role)),
            _ => self.caller_anew(shared, entry),
        }
    }

    #[cold]
    #[inline(never)]
    fn caller_anew(&mut self, shared: &Unwinder, entry: &Entry) -> Option<Role> {
        let module = with_room(|| Some(shared.rule(entry.return_address, self.context)?.module()))?;
        let page = entry.return_address / LEAST_PAGE;
        let role = shared.modules.role(Frame::native(module, 0));
        // Generated code comes and goes unseen, and a library may take its place.
        if module != 0 {
            self.callers[page % CALLERS] = page * LEAST_PAGE + role as usize;
        }
        Some(role)
    }

    /// The stack of the call that made `entry`, with room for the recorder's own note on it.
    #[inline(always)]
    pub fn track(&mut self, shared: &Unwinder, entry: &Entry) -> Option<&mut Leaf> {
        if self.checked {
            with_room(|| self.check(shared, entry));
        }
        let leaf: *mut Leaf = self.find(shared, entry)?;
        // SAFETY: it is a part of `self`, borrowed anew because one branch returns it and the other doesn't.
        match unsafe { &mut *leaf } {
            &mut inner if inner.stack.has(Stack::FROM_GO) => self.join_goroutine(shared, entry, inner),
            leaf => Some(leaf),
        }
    }

    #[cold]
    #[inline(never)]
    fn join_goroutine(&mut self, shared: &Unwinder, entry: &Entry, inner: Leaf) -> Option<&mut Leaf> {
        self.passing = Leaf { stack: inner.stack, ..Leaf::default() };
        let Some(switch) = Switch::kept_in(&inner) else { return Some(&mut self.passing) };
        // SAFETY: the leaf is that of the stack at `entry`, whose walk reads the same words at the same places.
        let goroutine = unsafe { switch.goroutine(entry) };
        let digest = self.joined.digest(inner.stack.id, goroutine.clone().take(self.depth));
        let mut number = self.joined.leaves.find(digest);
        if number.is_none() {
            self.passing.stack = with_room(|| {
                let walk = self.walker.walk_into(shared, entry, goroutine)?;
                Some(intern(shared, &walk, None, &mut self.encoder, self.context)?.0)
            })?;
            number = self.joined.leaves.set(digest, self.passing);
        }
        number.and_then(|number| self.joined.leaves.get(number)).or(Some(&mut self.passing))
    }

    #[inline(always)]
    fn find(&mut self, shared: &Unwinder, entry: &Entry) -> Option<&mut Leaf> {
        match self.shapes.find(entry) {
            Some(found) => self.shapes.leaf(found),
            None => self.find_elsewhere(shared, entry),
        }
    }

    #[inline(never)]
    fn find_elsewhere(&mut self, shared: &Unwinder, entry: &Entry) -> Option<&mut Leaf> {
        match self.memo.find(entry) {
            Some(found) => self.memo.leaf(found),
            None => with_room(|| self.track_anew(shared, entry)),
        }
    }

    #[cold]
    #[inline(never)]
    fn track_anew(&mut self, shared: &Unwinder, entry: &Entry) -> Option<&mut Leaf> {
        let is_own = self.shapes.own_stack.extend_to(entry.address());
        let followed = self.trail.follow(shared, entry, &self.shapes.own_stack, self.context);
        let known = match followed {
            Some((walk, sums)) => Some(intern(shared, &walk, Some(sums), &mut self.encoder, self.context)?),
            None => None,
        };
        // Most of a framework's stacks are seen just once.
        if let Some((stack, true)) = known {
            self.passing = Leaf { stack, ..Leaf::default() };
            return Some(&mut self.passing);
        }
        let walk = self.walker.walk(shared, entry)?;
        let (stack, is_new) =
            known.or_else(|| intern(shared, &walk, None, &mut self.encoder, self.context))?;
        self.passing = Leaf { stack, ..Leaf::default() };
        walk.switch.inspect(|switch| switch.keep_in(&mut self.passing));
        let Some(reads) = walk.reads else { return Some(&mut self.passing) };
        if is_new {
            return Some(&mut self.passing);
        }
        if is_own && let Some(found) = self.shapes.remember(entry, reads.addresses, self.passing) {
            return self.shapes.leaf(found);
        }
        match self.memo.remember(reads.segments, reads.reads, self.passing) {
            Some(found) => self.memo.leaf(found),
            None => Some(&mut self.passing),
        }
    }
    /// Compares the stack with libgcc's.
    #[cold]
    #[inline(never)]
    fn check(&mut self, shared: &Unwinder, entry: &Entry) -> Option<()> {
        let stack = self.find(shared, entry)?.stack;
        let walk = self.walker.walk_with_libgcc(shared, entry)?;
        let theirs = shared.stacks.find(walk.frames, walk.flags);

        shared.checks.add(theirs.is_some_and(|theirs| theirs.id == stack.id));
        Some(())
    }
}

/// Also says whether the stack is new. `sums` are the trail's, if that found it.
fn intern(
    shared: &Unwinder,
    &Walk { frames, flags, switch, .. }: &Walk,
    sums: Option<Sums>,
    encoder: &mut Encoder,
    context: &mut Context,
) -> Option<(Stack, bool)> {
    let (mut is_new, digest) = (false, sums.map_or_else(|| Digest::of(frames), |sums| sums.digest));
    let stack = shared.stacks.intern(shared.trace, encoder, frames, digest, flags, || {
        is_new = true;
        let interrupts = sums.map_or_else(|| shared.interrupts(frames, context), |sums| sums.has_driver);
        shared.traits(frames, flags == 0, context)
            | switch.map_or(0, |_| Stack::FROM_GO)
            | if interrupts { Stack::INTERRUPTS } else { 0 }
    })?;
    Some((stack, is_new))
}
