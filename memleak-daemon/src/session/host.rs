//! What a session's threads need of the tracer that started them.

use std::sync::Arc;

use super::handle::Session;

pub enum Notice {
    /// Once for every session, those of followed children too.
    Attached(Arc<Session>),
    /// Some session's probes are out, and its report is final.
    Ended,
}

pub(super) trait Host: Send + Sync {
    fn notify(&self, notice: Notice);

    /// Attaches to a child, or to a followed process's next program, unless it is traced already.
    /// A failure is `from`'s warning.
    fn follow(&self, pid: u32, from: &Session);
}
