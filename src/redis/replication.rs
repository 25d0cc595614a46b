//! Sending commands to replicas and the AOF.

use std::cell::Cell;
use std::ffi::{CStr, c_int};

use smallvec::SmallVec;

use super::ctx::{Ctx, is_ok, is_valkey, status};
use super::log::{Level, log};
use super::main_thread::MainThread;
use super::string::Str;

/// The next command of ours is only to replicate itself.
pub(super) static IS_RELAYED: MainThread<Cell<bool>> = MainThread::new(Cell::new(false));

/// An argument that may be large.
#[derive(Clone, Copy)]
pub enum Payload<'a> {
    /// The server keeps a reference to it.
    Shared(&'a Str),
    Copied(&'a [u8]),
}

impl Ctx<'_> {
    #[inline]
    pub fn replicate(self, command: &CStr, args: &[&Str]) {
        let [first, second] = args else {
            return self.propagate(command, c"v", args);
        };
        // With "v" the server allocates its list twice, which a single add to a filter would feel.
        // SAFETY: "s" takes one string, and retains it.
        check(command, unsafe {
            api!(RedisModule_Replicate(
                self.raw(),
                command.as_ptr(),
                c"ss".as_ptr(),
                first.raw(),
                second.raw()
            ))
        });
    }

    /// `command key bytes payload number`, without making strings for the server to retain.
    #[inline]
    pub fn replicate_record(
        self,
        command: &CStr,
        (key, bytes, payload, number): (&Str, &[u8], Payload<'_>, u64),
    ) {
        let mut digits = itoa::Buffer::new();
        let (ctx, name, key, number) = (
            self.raw(),
            command.as_ptr(),
            key.raw(),
            digits.format(number),
        );
        let (bytes, number) = (
            (bytes.as_ptr(), bytes.len()),
            (number.as_ptr(), number.len()),
        );
        // SAFETY: "s" takes a string, and "b" an address and a length.
        check(command, unsafe {
            match payload {
                Payload::Shared(string) => {
                    api!(RedisModule_Replicate(
                        ctx,
                        name,
                        c"sbsb".as_ptr(),
                        key,
                        bytes.0,
                        bytes.1,
                        string.raw(),
                        number.0,
                        number.1
                    ))
                }
                Payload::Copied(copied) => {
                    api!(RedisModule_Replicate(
                        ctx,
                        name,
                        c"sbbb".as_ptr(),
                        key,
                        bytes.0,
                        bytes.1,
                        copied.as_ptr(),
                        copied.len(),
                        number.0,
                        number.1
                    ))
                }
            }
        });
    }

    /// Sends the running command as it came. Only for one that reads no clock and draws no number.
    pub fn replicate_verbatim(self) {
        // SAFETY: a command's context.
        unsafe { api!(RedisModule_ReplicateVerbatim(self.raw())) };
    }

    /// Valkey 9.1 may cancel a slot migration when `Replicate` is given a command without a key. There
    /// we call the command, which must be ours, and it replicates itself.
    pub fn replicate_without_key(self, command: &CStr, args: &[&Str]) {
        if !(is_valkey() && self.is_clustered()) {
            return self.propagate(command, c"v", args);
        }
        let args: SmallVec<[_; 8]> = args.iter().map(|arg| arg.raw()).collect();
        let (name, format) = (command.as_ptr(), c"!v".as_ptr());
        IS_RELAYED.set(true);
        // SAFETY: "v" takes an array of strings and its length; the reply, if any, is ours.
        unsafe {
            let reply = api!(RedisModule_Call(
                self.raw(),
                name,
                format,
                args.as_ptr(),
                args.len()
            ));
            if !reply.is_null() {
                api!(RedisModule_FreeCallReply(reply));
            }
        }
        check(command, status(!IS_RELAYED.take()));
    }

    pub fn append_to_aof(self, command: &CStr, args: &[&Str]) {
        self.propagate(command, c"Rv", args);
    }

    fn propagate(self, command: &CStr, format: &CStr, args: &[&Str]) {
        let args: SmallVec<[_; 8]> = args.iter().map(|arg| arg.raw()).collect();
        // SAFETY: "v" takes an array of strings and its length, and retains them.
        check(command, unsafe {
            api!(RedisModule_Replicate(
                self.raw(),
                command.as_ptr(),
                format.as_ptr(),
                args.as_ptr(),
                args.len()
            ))
        });
    }
}

#[inline]
fn check(command: &CStr, status: c_int) {
    if !is_ok(status) {
        log(
            Level::Warning,
            format_args!("cannot replicate {command:?}: is it renamed?"),
        );
    }
}
