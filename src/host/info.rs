//! `INFO cacheguard`.

use std::ffi::c_int;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use redis_module::raw::RedisModuleInfoCtx;

use super::barrier::contain;
use super::ctx::{Ctx, c_text, is_ok};
use super::node::inspect;
use crate::cache::Engine;
use crate::command::cache::total_report;

/// All but what patterns are usually made of, so that none can forge a field or a line.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'*')
    .remove(b':')
    .remove(b'_')
    .remove(b'-')
    .remove(b'.')
    .remove(b'{')
    .remove(b'}');

pub fn register(ctx: Ctx<'_>) -> bool {
    // SAFETY: the context of the module's load.
    is_ok(unsafe { api!(RedisModule_RegisterInfoFunc(ctx.raw(), Some(write_section))) })
}

unsafe extern "C" fn write_section(info: *mut RedisModuleInfoCtx, _for_crash_report: c_int) {
    let add = |field: String, value: String| {
        let (field, value) = (c_text(field), c_text(value));
        // SAFETY: the callback's context; the server copies both strings.
        unsafe {
            api!(RedisModule_InfoAddFieldCString(
                info,
                field.as_ptr(),
                value.as_ptr()
            ))
        };
    };
    contain(|| {
        // SAFETY: the callback's context. It fails if another section was asked for.
        if !is_ok(unsafe { api!(RedisModule_InfoAddSection(info, c"".as_ptr())) }) {
            return;
        }
        inspect(|engine| {
            for (name, number) in total_report(engine) {
                add(name.into(), number.to_string());
            }
            for (index, guard) in engine.guards().iter().enumerate() {
                let pattern = percent_encode(guard.definition.pattern.text(), ESCAPED);
                let fields = Engine::guard_report(guard).into_iter();
                let fields: String = fields.map(|(name, n)| format!(",{name}={n}")).collect();
                add(
                    format!("guard_{index}"),
                    format!("pattern={pattern}{fields}"),
                );
            }
        });
    });
}
