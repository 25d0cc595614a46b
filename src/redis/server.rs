//! What can be asked of the server as a whole.

use std::ffi::{CStr, c_int};

use super::ctx::{Ctx, is_valkey};

/// The time of the command that is running, in Unix milliseconds. Where the server has it at hand,
/// that saves a clock read and agrees with key expiry.
#[inline]
pub fn command_time() -> u64 {
    match optional_api!(RedisModule_CachedMicroseconds) {
        // SAFETY: takes nothing.
        Some(cached) => (unsafe { cached() }) as u64 / 1000,
        None => live_time(),
    }
}

#[inline]
pub fn live_time() -> u64 {
    // SAFETY: takes nothing.
    unsafe { api!(RedisModule_Milliseconds()) as u64 }
}

/// Outside a command, replicating anything while this holds crashes the server.
pub fn writes_are_paused() -> bool {
    // SAFETY: takes nothing.
    unsafe { api!(RedisModule_AvoidReplicaTraffic()) != 0 }
}

/// The share of `maxmemory` that is in use; 0 without a limit.
#[inline]
pub fn used_memory_share() -> f32 {
    // SAFETY: takes nothing.
    unsafe { api!(RedisModule_GetUsedMemoryRatio()) }
}

pub fn random() -> u64 {
    let mut bytes = [0; 8];
    // SAFETY: the buffer is as long as stated.
    unsafe { api!(RedisModule_GetRandomBytes(bytes.as_mut_ptr(), bytes.len())) };
    u64::from_le_bytes(bytes)
}

/// One field of `INFO`. The server writes the whole section for it, which is slow.
pub fn info<T: std::str::FromStr>(section: &CStr, field: &CStr) -> Option<T> {
    let ctx = Ctx::detached().raw();
    // SAFETY: a live context; the text is parsed before the data that holds it is freed.
    unsafe {
        let info = api!(RedisModule_GetServerInfo(ctx, section.as_ptr()));
        let text = api!(RedisModule_ServerInfoGetFieldC(info, field.as_ptr()));
        let value = (!text.is_null()).then(|| CStr::from_ptr(text).to_str().ok()?.parse().ok());
        api!(RedisModule_FreeServerInfo(ctx, info));
        value.flatten()
    }
}

/// If so, a key that arrives in the slot comes by Redis's atomic slot migration.
pub fn is_closed_to_clients(slot: u16) -> bool {
    let mut can_access: Option<unsafe extern "C" fn(c_int) -> c_int> = None;
    let (name, out) = (
        c"RedisModule_ClusterCanAccessKeysInSlot",
        &raw mut can_access,
    );
    // SAFETY: the server writes a function of this type, or nothing.
    unsafe {
        api!(RedisModule_GetApi(name.as_ptr(), out.cast()));
        can_access.is_some_and(|can_access| can_access(slot.into()) == 0)
    }
}

/// Once a module listens to key events, Valkey leaves the caller of `MOVE` or `COPY` in the
/// database that the key went to.
pub fn can_subscribe_to_keys() -> bool {
    !is_valkey()
}
