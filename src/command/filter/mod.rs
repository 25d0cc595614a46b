//! The filter commands.

pub mod guarded;

use crate::host::registry::Command;

pub const COMMANDS: &[Command] = &[];
