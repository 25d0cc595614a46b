//! Reading the reply of `CLUSTER NODES`, since the module API does not tell who owns slots.

use super::view::{Health, NodeId, Primary, View};
use crate::cache::Slots;
use crate::cache::time::Millis;

/// A node is late when a ping has gone unanswered for this long.
const PING_PATIENCE: Millis = 500;

struct Line<'a> {
    id: &'a str,
    flags: &'a str,
    its_primary: &'a str,
    ping_sent: Millis,
    is_linked: bool,
    slots: Slots,
}

impl<'a> Line<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let words: Vec<_> = text.split(' ').collect();
        let (&[id, _, flags, its_primary, ping_sent, _, _, link], slots) =
            words.split_first_chunk()?;
        // Slots that are on the move stand in brackets, and do not parse.
        let range = |word: &&str| {
            let (first, last) = word.split_once('-').unwrap_or((word, word));
            Some(first.parse().ok()?..=last.parse().ok()?)
        };
        Some(Self {
            id,
            flags,
            its_primary,
            ping_sent: ping_sent.parse().ok()?,
            is_linked: link == "connected",
            slots: Slots(slots.iter().filter_map(range).collect()),
        })
    }

    fn is(&self, flag: &str) -> bool {
        self.flags.split(',').any(|it| it == flag)
    }

    fn id(&self) -> Option<NodeId> {
        self.id.as_bytes().try_into().ok().map(NodeId)
    }

    fn as_primary(&self, time_of_day: Millis) -> Option<Primary> {
        let is_overdue = self.ping_sent > 0 && self.ping_sent + PING_PATIENCE < time_of_day;
        let health = if self.is("fail") {
            Health::Failed
        } else if self.is("fail?") || self.is("noaddr") {
            Health::Unreachable
        } else if is_overdue || !self.is_linked {
            Health::Late
        } else {
            Health::Up
        };
        let (id, has_slots) = (self.id()?, !self.slots.0.is_empty());
        (self.is("master") && !self.is("handshake")).then_some(Primary {
            id,
            has_slots,
            health,
        })
    }
}

/// Also gives the slots of this node, or of its primary, in order.
pub fn parse_nodes(text: &str, time_of_day: Millis) -> Option<(View, Slots)> {
    let lines: Vec<_> = text.lines().map(Line::parse).collect::<Option<_>>()?;
    let me = lines.iter().find(|line| line.is("myself"))?;
    let others = lines.iter().filter(|line| line.id != me.id);
    let view = View {
        me: me.id()?,
        is_primary: me.is("master"),
        has_slots: !me.slots.0.is_empty(),
        others: others
            .filter_map(|line| line.as_primary(time_of_day))
            .collect(),
    };
    let owner = lines.iter().find(|line| line.id == me.its_primary);
    Some((view, owner.unwrap_or(me).slots.clone()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replica_sees_each_primarys_health_and_the_slots_of_its_own() {
        let [a, b, c, d, e, f] = ["a", "b", "c", "d", "e", "f"].map(|it| it.repeat(40));
        let text = format!(
            "{a} 127.0.0.1:1@2 myself,slave {b} 0 0 1 connected\n\
             {b} 127.0.0.1:3@4,host master - 9900 5 1 connected 0-5 7 [8-<-{c}]\n\
             {c} 127.0.0.1:5@6 master - 9000 5 2 connected 8-16383\n\
             {d} :0@0 master,fail,noaddr - 1 0 3 disconnected\n\
             {e} 127.0.0.1:7@8 master,fail? - 1 0 3 connected\n\
             {f} 127.0.0.1:9@10 handshake - 0 0 0 disconnected\n"
        );
        let (view, slots) = parse_nodes(&text, 10_000).unwrap();
        let others = view.others.iter().map(|it| (it.health, it.has_slots));
        let expected = [
            (Health::Up, true),
            (Health::Late, true),
            (Health::Failed, false),
            (Health::Unreachable, false),
        ];
        assert_eq!(others.collect::<Vec<_>>(), expected);
        assert_eq!((view.is_primary, slots.0), (false, vec![0..=5, 7..=7]));
    }
}
