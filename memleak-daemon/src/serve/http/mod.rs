//! The HTTP server. It only reads, and only what is already published.

mod routes;

use std::{sync::Arc, time::Duration};

use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{net::TcpListener, time::timeout};

use super::{
    accept::{self, REQUEST_TIME},
    daemon::Daemon,
};

/// The longest request head, in bytes. No route reads a body.
const MAX_HEAD: usize = 32 << 10;
/// How long a client has for the whole exchange.
const EXCHANGE_TIME: Duration = Duration::from_secs(30);

pub async fn serve(listener: TcpListener, daemon: &Arc<Daemon>) {
    let router = routes::router(daemon.clone());
    let mut http = http1::Builder::new();
    // One request to a connection, so that an idle one is never kept.
    http.keep_alive(false).half_close(true).max_buf_size(MAX_HEAD);
    http.timer(TokioTimer::new()).header_read_timeout(REQUEST_TIME);
    let next = async || Ok(listener.accept().await?.0);
    accept::serve(next, |stream| {
        let service = TowerToHyperService::new(router.clone());
        let exchange = http.serve_connection(TokioIo::new(stream), service);
        async move { drop(timeout(EXCHANGE_TIME, exchange).await) }
    })
    .await;
}
