//! The module's one timer. Outside a cluster, it is set only while something is due.

use super::state::Node;
use crate::cache::time::Millis;
use crate::redis::{Timer, server};

impl Node {
    #[inline]
    pub(super) fn wake_by(&mut self, due: Millis) {
        if self
            .timer
            .as_ref()
            .is_none_or(|(_, set_for)| due < *set_for)
        {
            self.set_timer(due);
        }
    }

    fn set_timer(&mut self, due: Millis) {
        if let Some((timer, _)) = self.timer.take() {
            timer.stop();
        }
        // Without a delay, the server would run one tick after another and serve no client between.
        let delay = due.saturating_sub(server::live_time()).max(1);
        self.timer = Some((Timer::start(delay, self.on_timer), due));
    }
}
