//! Making the node, and connecting it to the server's callbacks.

use super::keeper::ThisNode;
use super::{events, report, state, tick};
use crate::redis::{Ctx, InfoSection, server};
use crate::store::entry_type;

/// False if the server refuses any of it.
pub fn start(ctx: Ctx<'_>) -> bool {
    state::create(ctx, tick::tick);
    events::read_config();
    entry_type::register::<ThisNode>(ctx)
        && ctx.subscribe_to_server(events::on_server_event)
        && (!server::can_subscribe_to_keys() || ctx.subscribe_to_keys(events::on_key_event))
        && InfoSection::register(ctx, report::write_info)
}
