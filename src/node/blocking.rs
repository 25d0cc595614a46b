//! Blocked clients, and acting on the engine's news. The engine decides when each wait ends.

use super::reply::reply_triple;
use super::state::{Node, with_node};
use crate::cache::{Answer, ClientId, Engine, News, Reply, Ticket};
use crate::redis::{Blocked, Blocking, Ctx, server};

/// Runs `work`, which must not open a key, run a command or send an event, and acts on its news.
pub fn with_engine<T>(work: impl FnOnce(&mut Engine) -> T) -> T {
    let result = with_node(|node| work(&mut node.engine));
    follow_up();
    result
}

/// Ends the waits that the engine has answered, and sets the timer.
#[inline(always)]
pub fn follow_up() {
    with_node(|node| {
        if let Some(news) = node.engine.take_news() {
            node.act_on(news);
        }
    });
}

impl Node {
    /// The server only queues what it is told here, and runs no callback.
    #[inline(never)]
    fn act_on(&mut self, news: News) {
        for answer in news.answers {
            if let Some((client, _)) = self.blocked.remove(&answer.client) {
                client.unblock(Some(answer));
            }
        }
        let patrol = (self.link.is_some() && !self.blocked.is_empty()).then_some(self.next_patrol);
        if let Some(due) = news.wake_at.into_iter().chain(patrol).min() {
            self.wake_by(due);
        }
    }
}

pub(super) fn block(ctx: Ctx<'_>, ticket: Ticket) {
    let (id, client) = (ctx.client(), Blocked::new::<Waits>(ctx));
    with_node(|node| _ = node.blocked.insert(id, (client, ticket)));
}

fn give_up(id: ClientId) {
    if let Some((client, ticket)) = with_node(|node| node.blocked.remove(&id)) {
        client.unblock(None);
        with_engine(|engine| engine.end_wait(ticket, server::live_time()));
    }
}

struct Waits;

impl Blocking for Waits {
    type Answer = Answer;

    fn reply(ctx: Ctx<'_>, Answer { reply, value, .. }: &Answer) {
        reply_triple(ctx, reply.status.name(), value.as_deref(), reply.number);
    }

    fn reply_early(ctx: Ctx<'_>) {
        reply_triple(
            ctx,
            Reply::ASK_AGAIN.status.name(),
            None,
            Reply::ASK_AGAIN.number,
        );
        give_up(ctx.client());
    }

    fn disconnected(ctx: Ctx<'_>) {
        give_up(ctx.client());
    }

    fn undelivered(ctx: Ctx<'_>, answer: Answer) {
        if let Some(token) = answer.reply.token() {
            with_engine(|engine| engine.take_back(token, server::live_time()));
        }
        // Usually the client has gone. But when `CLIENT UNBLOCK` meets an answer on its way, Redis
        // 7.0 runs neither callback, and the client would wait for a reply for ever.
        ctx.disconnect(answer.client);
    }
}
