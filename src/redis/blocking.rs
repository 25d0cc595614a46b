//! Blocked clients. They have no timeout here, since the server's fire only at its `hz` tick.

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::ptr;

use redis_module::raw::{RedisModuleBlockedClient, RedisModuleCtx, RedisModuleString};

use super::barrier::contain;
use super::ctx::{Ctx, status};

pub trait Blocking {
    type Answer;

    fn reply(ctx: Ctx<'_>, answer: &Self::Answer);
    /// The client was unblocked by `CLIENT UNBLOCK` and wants a reply now.
    fn reply_early(ctx: Ctx<'_>);
    fn disconnected(ctx: Ctx<'_>);
    /// The answer came too late to be sent.
    fn undelivered(ctx: Ctx<'_>, answer: Self::Answer);
}

/// The server needs exactly one [`Self::unblock`] for each, even if the client has gone by then.
#[must_use]
pub struct Blocked<Answer>(*mut RedisModuleBlockedClient, PhantomData<Answer>);

impl<Answer> Blocked<Answer> {
    /// `ctx` is that of a command, which must not reply.
    pub fn new<B: Blocking<Answer = Answer>>(ctx: Ctx<'_>) -> Self {
        // SAFETY: a command's context, and callbacks that agree on their data.
        unsafe {
            let handle = api!(RedisModule_BlockClient(
                ctx.raw(),
                Some(reply::<B>),
                Some(reply::<B>),
                Some(dispose::<B>),
                0
            ));
            api!(RedisModule_SetDisconnectCallback(
                handle,
                Some(disconnected::<B>)
            ));
            Self(handle, PhantomData)
        }
    }

    pub fn unblock(self, answer: Option<Answer>) {
        let unsent = answer.map_or(ptr::null_mut(), |answer| {
            Box::into_raw(Box::new(Some(answer)))
        });
        // SAFETY: the handle is given up here; `dispose` frees the box.
        unsafe { api!(RedisModule_UnblockClient(self.0, unsent.cast())) };
    }
}

unsafe extern "C" fn reply<B: Blocking>(
    ctx: *mut RedisModuleCtx,
    _: *mut *mut RedisModuleString,
    _: c_int,
) -> c_int {
    // SAFETY: the callback's context, whose data is the box from `unblock`, or null.
    contain(|| unsafe {
        let unsent = api!(RedisModule_GetBlockedClientPrivateData(ctx)).cast::<Option<B::Answer>>();
        match unsent.as_mut().and_then(Option::take) {
            Some(answer) => B::reply(Ctx::new(ctx), &answer),
            None => B::reply_early(Ctx::new(ctx)),
        }
    });
    status(true)
}

unsafe extern "C" fn dispose<B: Blocking>(ctx: *mut RedisModuleCtx, unsent: *mut c_void) {
    // SAFETY: the callback's context, and the box from `unblock`; the server does not call this for null.
    contain(|| unsafe {
        if let Some(answer) = *Box::from_raw(unsent.cast::<Option<B::Answer>>()) {
            B::undelivered(Ctx::new(ctx), answer);
        }
    });
}

unsafe extern "C" fn disconnected<B: Blocking>(
    ctx: *mut RedisModuleCtx,
    _: *mut RedisModuleBlockedClient,
) {
    // SAFETY: the callback's context.
    contain(|| B::disconnected(unsafe { Ctx::new(ctx) }));
}
