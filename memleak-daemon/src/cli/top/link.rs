//! Talks to the daemon on other threads, so that a slow or absent one never freezes the keys.

use std::{
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;

use super::state::{Action, Detail, Message, Row};
use crate::{model::listing::Listed, serve::client::Client};

const REFRESH: Duration = Duration::from_secs(1);

/// A large report is fetched less often: the daemon rests this many times as long as it worked.
const REST: u32 = 4;

enum Wake {
    Follow(Option<Row>),
    Refresh,
}

pub struct Link {
    client: Client,
    messages: Sender<Message>,
    poller: Sender<Wake>,
}

impl Link {
    pub fn start(client: Client, messages: Sender<Message>) -> Self {
        let (poller, wakes) = mpsc::channel();
        let link = Self { client: client.clone(), messages: messages.clone(), poller };
        thread::spawn(move || {
            let (mut followed, mut pause) = (None, REFRESH);
            loop {
                match wakes.recv_timeout(pause) {
                    Ok(Wake::Follow(row)) => followed = row,
                    Ok(Wake::Refresh) | Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return,
                }
                let start = Instant::now();
                let message = poll(&client, followed);
                pause = (start.elapsed() * REST).clamp(REFRESH, REFRESH * 10);
                let _ = messages
                    .send(message.unwrap_or_else(|error| Message::Lost(format!("{error:#}"))));
            }
        });
        link
    }

    /// Chooses the process whose report comes with each listing.
    pub fn follow(&self, row: Option<Row>) {
        let _ = self.poller.send(Wake::Follow(row));
    }

    pub fn act(&self, action: Action, pid: u32) {
        let (client, messages, poller) =
            (self.client.clone(), self.messages.clone(), self.poller.clone());
        thread::spawn(move || {
            let outcome = match action {
                Action::Attach => client.attach(pid).map(|process| match process.counting {
                    true => format!("counting the heap of {pid}, with no probes"),
                    false => format!("attached to {pid}"),
                }),
                Action::Detach => client.detach(pid).map(|_| format!("detached from {pid}")),
                Action::Baseline => client.baseline(pid).map(|_| format!("baseline set for {pid}")),
                Action::Scan => client
                    .scan(pid)
                    .map(|_| format!("scanned {pid}; holders are shown with each stack")),
            };
            let _ = messages.send(Message::Done(outcome.map_err(|error| format!("{error:#}"))));
            let _ = poller.send(Wake::Refresh);
        });
    }
}

fn poll(client: &Client, followed: Option<Row>) -> Result<Message> {
    let listing = client.list()?;
    let listed = followed.and_then(|row| row.find(&listing));
    let detail = listed.map_or(Ok(None), |listed| detail(client, listed))?;
    Ok(Message::Polled(listing, detail.map(Box::new)))
}

fn detail(client: &Client, listed: &Listed) -> Result<Option<Detail>> {
    let of_trace = listed.trace.as_ref().map(|trace| trace.has_baseline);
    let Some(has_baseline) = of_trace.or(listed.census.as_ref().map(|it| it.has_baseline)) else {
        return Ok(None);
    };
    let (baseline, mut report) = if has_baseline {
        client.since_baseline(listed.pid, true).map(|(old, new)| (Some(old), new))?
    } else {
        (None, client.report(Some(listed.pid), Duration::ZERO)?)
    };
    let baseline = baseline.and_then(|mut old| old.processes.pop()).map(|old| {
        let types = old.heap.into_iter().flat_map(|heap| heap.types);
        let sites = old.sites.into_iter().map(|site| (site.id, site.live_bytes));
        sites.chain(types.map(|kind| (kind.id, kind.live_bytes))).collect()
    });
    // After an exec, the PID's report may be of the other program.
    report.processes.retain(|it| listed.started_at.is_none_or(|at| at == it.started_at));
    Ok(report.processes.pop().map(|process| Detail { process, baseline }))
}
