//! The cluster bus. It confirms nothing and repeats nothing.

use std::cell::Cell;
use std::ffi::{c_char, c_int};
use std::ptr;

use redis_module::raw::{self, RedisModuleCtx};

use super::barrier::contain;
use super::ctx::Ctx;
use super::main_thread::MainThread;

pub type NodeName = [u8; 40];
type Receiver = fn(Ctx<'_>, NodeName, &[u8]);

/// Modules whose names are not nine characters long share one id on the bus, and of two with the
/// same type only one gets the messages. So this is a number that others are unlikely to pick.
const MESSAGE_TYPE: u8 = 199;

static RECEIVER: MainThread<Cell<Option<Receiver>>> = MainThread::new(Cell::new(None));

/// The server hands names out without an end, yet measures those that it gets with `strlen`.
fn terminated(name: &NodeName) -> [u8; 41] {
    let mut text = [0; 41];
    text[..40].copy_from_slice(name);
    text
}

impl Ctx<'_> {
    /// For good: the server's code for removing a receiver is faulty.
    pub fn listen_on_bus(self, receiver: Receiver) {
        RECEIVER.set(Some(receiver));
        // SAFETY: a live context.
        unsafe {
            api!(RedisModule_RegisterClusterMessageReceiver(
                self.raw(),
                MESSAGE_TYPE,
                Some(receive)
            ))
        };
    }

    /// The message is dropped if there is no link to the node.
    pub fn send_on_bus(self, to: &NodeName, message: &[u8]) {
        let (to, length) = (terminated(to), message.len() as u32);
        // SAFETY: a live context; the server copies the bytes.
        unsafe {
            api!(RedisModule_SendClusterMessage(
                self.raw(),
                to.as_ptr().cast(),
                MESSAGE_TYPE,
                message.as_ptr().cast(),
                length
            ))
        };
    }

    /// Every node with the flags for its role and health, in order. Much quicker than `CLUSTER NODES`.
    pub fn cluster_roster(self) -> Vec<(NodeName, c_int)> {
        let (ctx, mut count, mut roster) = (self.raw(), 0, Vec::new());
        // SAFETY: a live context; the list has `count` names of 40 bytes, and is ours to free.
        unsafe {
            let names = api!(RedisModule_GetClusterNodesList(ctx, &mut count));
            for index in 0..count {
                let (name, mut flags) = (*(*names.add(index)).cast::<NodeName>(), 0);
                let (text, unwanted) = (terminated(&name), ptr::null_mut());
                api!(RedisModule_GetClusterNodeInfo(
                    ctx,
                    text.as_ptr().cast(),
                    unwanted,
                    unwanted,
                    ptr::null_mut(),
                    &mut flags
                ));
                roster.push((name, flags));
            }
            api!(RedisModule_FreeClusterNodesList(names));
        }
        roster.sort_unstable();
        roster
    }

    /// By the cluster's own records, which are there from the start.
    pub fn is_replica_in_cluster(self) -> bool {
        let wanted = raw::REDISMODULE_NODE_MYSELF | raw::REDISMODULE_NODE_SLAVE;
        let is_wanted = |&(_, flags): &(NodeName, c_int)| flags as u32 & wanted == wanted;
        self.is_clustered() && self.cluster_roster().iter().any(is_wanted)
    }
}

unsafe extern "C" fn receive(
    ctx: *mut RedisModuleCtx,
    sender: *const c_char,
    _: u8,
    message: *const u8,
    length: u32,
) {
    // SAFETY: the callback's context, a name of 40 bytes, and a message of this length.
    contain(|| unsafe {
        let message = std::slice::from_raw_parts(message, length as usize);
        RECEIVER
            .get()
            .map(|receiver| receiver(Ctx::new(ctx), *sender.cast(), message))
    });
}
