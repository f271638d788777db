//! Accepts connections so that clients that never finish cannot crowd out one that will.

use std::{collections::VecDeque, io, time::Duration};

use tokio::{task::JoinHandle, time::sleep};

/// With this many open, a new connection closes the oldest.
const MAX_OPEN: usize = 256;
/// How long a client has to send its request.
pub const REQUEST_TIME: Duration = Duration::from_secs(2);

pub async fn serve<S, F>(accept: impl AsyncFn() -> io::Result<S>, handle: impl Fn(S) -> F)
where
    F: Future<Output = ()> + Send + 'static,
{
    let mut open = VecDeque::<JoinHandle<()>>::new();
    loop {
        let Ok(stream) = accept().await else {
            // Most likely out of descriptors, which the open connections will soon give back.
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        open.retain(|task| !task.is_finished());
        if open.len() >= MAX_OPEN
            && let Some(oldest) = open.pop_front()
        {
            oldest.abort();
        }
        open.push_back(tokio::spawn(handle(stream)));
        // Lets requests that have arrived be answered before a flood can displace them.
        tokio::task::yield_now().await;
    }
}
