//! Watches which keys a program looks up, and what the objects that lacked them had instead. A missing key is only
//! null to jq, so this is how a misspelt one is found, and how a key is completed at any place in a program.

use std::cell::{Cell, RefCell};

use indexmap::{IndexMap, IndexSet};
use jaq_json::Val;

use super::json;
use crate::select::absence::{CANDIDATES, QUOTABLE};

/// What happened to each name that was asked about, in the order of the program.
#[derive(Clone, Debug, Default)]
pub struct Lookups(pub IndexMap<String, Lookup>);

#[derive(Clone, Debug, Default)]
pub struct Lookup {
    /// How often it was looked up in an object that lacks it.
    pub misses: usize,
    pub was_found: bool,
    /// The keys of those objects.
    pub keys: IndexSet<String>,
    /// The keys of the items, where it was looked up in an array.
    pub keys_of_items: IndexSet<String>,
}

thread_local! {
    static IS_WATCHED: Cell<bool> = const { Cell::new(false) };
    static WATCHED: RefCell<Lookups> = RefCell::default();
}

impl Lookups {
    pub fn of<'n>(names: impl IntoIterator<Item = &'n str>) -> Self {
        Self(names.into_iter().map(|name| (name.to_owned(), Lookup::default())).collect())
    }

    /// Notes what `work` looks up on this thread, even if it is stopped.
    pub fn watch<T>(&mut self, work: impl FnOnce() -> T) -> T {
        struct Restore<'l>(&'l mut Lookups);
        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                IS_WATCHED.set(false);
                *self.0 = WATCHED.take();
            }
        }
        WATCHED.set(std::mem::take(self));
        IS_WATCHED.set(true);
        let _restore = Restore(self);
        work()
    }
}

#[inline]
pub fn note(container: &Val, key: &Val) {
    if IS_WATCHED.get() {
        note_watched(container, key);
    }
}

#[cold]
fn note_watched(container: &Val, key: &Val) {
    WATCHED.with_borrow_mut(|Lookups(lookups)| {
        let lookup = json::as_str(key).and_then(|name| lookups.get_mut(&*name)).filter(|lookup| !lookup.was_found);
        match (lookup, container) {
            (Some(lookup), Val::Obj(members)) if members.contains_key(key) => lookup.was_found = true,
            (Some(lookup), Val::Obj(_)) => {
                lookup.misses += 1;
                add_keys(container, &mut lookup.keys);
            }
            (Some(lookup), Val::Arr(items)) => {
                items.iter().take(CANDIDATES).for_each(|item| add_keys(item, &mut lookup.keys_of_items));
            }
            _ => {}
        }
    });
}

fn add_keys(object: &Val, keys: &mut IndexSet<String>) {
    let Val::Obj(members) = object else { return };
    for key in members.keys().take(CANDIDATES).filter_map(json::as_str) {
        if keys.len() < CANDIDATES && key.len() <= QUOTABLE && !keys.contains(&*key) {
            keys.insert(key.into_owned());
        }
    }
}
