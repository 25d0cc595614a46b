//! `PLAINGET`: a command filter that turns `GET` on a guard's keys into `CACHE.PLAINGET`.
//!
//! It runs for every command, before authentication, so it changes no state and is registered only
//! while some guard asks for it.

use super::blocking::with_engine;
use super::state::{inspect, with_node};
use crate::cache::Engine;
use crate::cache::time::Millis;
use crate::redis::{CommandFilter, FilteredCommand, server};

/// Every change to the guards goes through here.
pub fn change_guards<T>(change: impl FnOnce(&mut Engine, Millis) -> T) -> T {
    let result = with_engine(|engine| change(engine, server::live_time()));
    with_node(|node| {
        if let Some(link) = &mut node.link {
            link.guards_changed = true;
        }
        let wanted = node
            .engine
            .guards()
            .iter()
            .any(|guard| guard.settings.plain_get);
        if wanted != node.plain_get.is_some() {
            node.plain_get = wanted.then(|| CommandFilter::new(rename_get));
        }
    });
    result
}

fn rename_get(command: &mut FilteredCommand) {
    let is_covered = |key| {
        inspect(|engine| {
            let guards = engine.guards();
            guards[guards.find(key).guard].settings.plain_get
        })
    };
    if command
        .as_pair()
        .is_some_and(|[name, key]| name.eq_ignore_ascii_case(b"get") && is_covered(key))
    {
        command.rename(b"CACHE.PLAINGET");
    }
}
