//! Blocked clients. The engine decides when each wait ends; this file keeps the server's handles.
//!
//! The server is owed exactly one `UnblockClient` for each handle, also after a disconnect or a
//! `CLIENT UNBLOCK`. Whoever takes the handle out of the table pays.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::ptr;

use redis_module::raw::{self, RedisModuleBlockedClient, RedisModuleCtx, RedisModuleString};

use super::barrier::contain;
use super::ctx::{Ctx, status};
use super::main_thread::MainThread;
use super::node::{live_time, with_engine};
use super::{config, timer};
use crate::cache::{Answer, ClientId, Reply, Ticket};

type Table = BTreeMap<ClientId, (*mut RedisModuleBlockedClient, Ticket)>;

static BLOCKED: MainThread<RefCell<Table>> = MainThread::new(RefCell::new(BTreeMap::new()));

struct Delivery {
    answer: Answer,
    sent: bool,
}

pub fn waiters() -> u64 {
    BLOCKED.borrow().len() as u64
}

impl Ctx<'_> {
    pub fn can_block(self) -> bool {
        let forbidding = raw::REDISMODULE_CTX_FLAGS_DENY_BLOCKING
            | raw::REDISMODULE_CTX_FLAGS_LUA
            | raw::REDISMODULE_CTX_FLAGS_MULTI;
        waiters() < config::MAX_WAITERS.get() && !self.has_flag(forbidding)
    }

    /// The engine keeps the deadline, since the server's own fire only at its `hz` tick.
    pub fn block(self, ticket: Ticket) {
        // SAFETY: a command's context, and callbacks that agree on `Delivery`.
        let handle = unsafe {
            let handle = api!(RedisModule_BlockClient(
                self.raw(),
                Some(send),
                Some(send),
                Some(dispose),
                0
            ));
            api!(RedisModule_SetDisconnectCallback(
                handle,
                Some(disconnected)
            ));
            handle
        };
        BLOCKED.borrow_mut().insert(self.client(), (handle, ticket));
        timer::patrol_while_anyone_waits();
    }
}

pub fn deliver(answers: Vec<Answer>) {
    for answer in answers {
        if let Some((handle, _)) = BLOCKED.borrow_mut().remove(&answer.client) {
            let sent = false;
            let delivery = Box::into_raw(Box::new(Delivery { answer, sent }));
            // SAFETY: the one call owed; `dispose` frees the box.
            unsafe { api!(RedisModule_UnblockClient(handle, delivery.cast())) };
        }
    }
}

/// Runs when the answer is due, or early on `CLIENT UNBLOCK`, when there may be none.
unsafe extern "C" fn send(
    ctx: *mut RedisModuleCtx,
    _: *mut *mut RedisModuleString,
    _: c_int,
) -> c_int {
    // SAFETY: the callback's context, whose data is the box from `deliver`, or null.
    contain(|| unsafe {
        let delivery = api!(RedisModule_GetBlockedClientPrivateData(ctx));
        let ctx = Ctx::new(ctx);
        if let Some(Delivery { answer, sent }) = delivery.cast::<Delivery>().as_mut() {
            ctx.reply_decision(answer.reply, answer.value.as_deref());
            *sent = true;
        } else {
            ctx.reply_decision(Reply::ASK_AGAIN, None);
            give_up(ctx.client());
        }
    });
    status(true)
}

unsafe extern "C" fn dispose(ctx: *mut RedisModuleCtx, delivery: *mut c_void) {
    // SAFETY: the box from `deliver`; the server does not call this for null.
    let Delivery { answer, sent } = *unsafe { Box::from_raw(delivery.cast::<Delivery>()) };
    if sent {
        return;
    }
    contain(|| {
        if let Some(token) = answer.reply.token() {
            let _ = with_engine(|engine| engine.take_back(token, live_time()));
        }
        // Usually the client has gone. But when `CLIENT UNBLOCK` meets an answer on its way, Redis
        // 7.0 runs neither callback, and the client would wait for a reply for ever.
        // SAFETY: the callback's context; an unknown client is refused.
        unsafe { api!(RedisModule_DeauthenticateAndCloseClient(ctx, answer.client)) };
    });
}

unsafe extern "C" fn disconnected(ctx: *mut RedisModuleCtx, _: *mut RedisModuleBlockedClient) {
    // SAFETY: the callback's context.
    contain(|| give_up(unsafe { Ctx::new(ctx) }.client()));
}

fn give_up(client: ClientId) {
    let Some((handle, ticket)) = BLOCKED.borrow_mut().remove(&client) else {
        return;
    };
    // SAFETY: the one call owed.
    unsafe { api!(RedisModule_UnblockClient(handle, ptr::null_mut())) };
    let _ = with_engine(|engine| engine.end_wait(ticket, live_time()));
}
