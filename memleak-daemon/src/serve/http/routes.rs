//! What each URL serves.

use std::sync::Arc;

use anyhow::Result;
use axum::{
    Router,
    extract::{Query, State},
    http::{HeaderMap, StatusCode, header},
    response::{Html, IntoResponse, Response},
    routing::get,
};
use serde::Deserialize;

use crate::{
    model::{Process, Report},
    report::{
        self,
        pprof::{Labels, View},
    },
    serve::{daemon::Daemon, snapshot::Resource, traced::Traced},
};

const JSON: &str = "application/json";

/// How the scrapers that feed Pyroscope begin their `User-Agent`.
const SCRAPERS: [&str; 2] = ["Alloy", "GrafanaAgent"];

type App = State<Arc<Daemon>>;

#[derive(Deserialize)]
struct Choice {
    pid: Option<u32>,
    /// The name of a saved report.
    saved: Option<String>,
    /// pprof asks for the change over some seconds with this.
    seconds: Option<String>,
    labels: Option<Labels>,
}

pub fn router(daemon: Arc<Daemon>) -> Router {
    Router::new()
        .route("/", get(async || Html(report::html::live())))
        .route("/metrics", get(metrics))
        .route("/healthz", get(health))
        .route("/api/v1/processes", get(processes))
        .route("/api/v1/report", get(json_report))
        .route(
            "/debug/pprof/heap",
            get(|app, choice, head| profile(app, choice, head, View::InUse)),
        )
        .route(
            "/debug/pprof/allocs",
            get(|app, choice, head| profile(app, choice, head, View::Allocated)),
        )
        .fallback(async || (StatusCode::NOT_FOUND, "not found; try / or /metrics\n"))
        .layer(axum::middleware::map_response(async |response: Response| {
            let fresh = (header::CACHE_CONTROL, "no-store");
            ([fresh, (header::X_CONTENT_TYPE_OPTIONS, "nosniff")], response)
        }))
        .with_state(daemon)
}

async fn metrics(State(daemon): App) -> impl IntoResponse {
    let kind = "text/plain; version=0.0.4; charset=utf-8";
    ([(header::CONTENT_TYPE, kind)], daemon.snapshot().metrics.clone())
}

async fn health(State(daemon): App) -> impl IntoResponse {
    if daemon.is_healthy() {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "watching has stalled\n")
    }
}

async fn processes(State(daemon): App) -> Response {
    let render = |daemon: &Daemon| Ok(report::json(&daemon.listing())?.into());
    rendered(daemon, ("processes", None), JSON, render).await
}

async fn json_report(
    State(daemon): App,
    Query(Choice { pid, saved, .. }): Query<Choice>,
) -> Response {
    if let Some(name) = saved {
        return saved_report(daemon, name).await;
    }
    let Some(targets) = choose(&daemon, pid, Daemon::targets) else { return not_traced() };
    let render = move |daemon: &Daemon| {
        let services = if pid.is_none() { daemon.pooled().to_vec() } else { Vec::new() };
        let mut report = Report { services, ..latest(&targets) };
        report.evidence().for_each(report::findings::enter);
        let json = report::json(&report)?;
        if let Some(warning) = report::load::oversize(json.len()) {
            tracing::warn!("/api/v1/report: {warning}");
        }
        Ok(json.into())
    };
    rendered(daemon, ("report", pid.map(|it| it.to_string())), JSON, render).await
}

async fn saved_report(daemon: Arc<Daemon>, name: String) -> Response {
    if daemon.archive.saved().iter().all(|head| head.name != name) {
        let remedy = "no listed report has that name; /api/v1/processes lists them\n";
        return (StatusCode::NOT_FOUND, remedy).into_response();
    }
    let resource = ("saved", Some(name.clone()));
    let render = move |daemon: &Daemon| Ok(report::json(&daemon.archive.open(&name)?)?.into());
    rendered(daemon, resource, JSON, render).await
}

async fn profile(
    State(daemon): App,
    Query(choice): Query<Choice>,
    head: HeaderMap,
    view: View,
) -> Response {
    if choice.seconds.is_some() {
        let remedy = "`seconds` is not supported; fetch two profiles, and use pprof's -base\n";
        return (StatusCode::BAD_REQUEST, remedy).into_response();
    }
    let Some(targets) = choose(&daemon, choice.pid, Daemon::active) else { return not_traced() };
    let agent = head.get(header::USER_AGENT).map_or(&[][..], |it| it.as_bytes());
    let is_scraper = SCRAPERS.iter().any(|name| agent.starts_with(name.as_bytes()));
    let labels = choice.labels.unwrap_or(if is_scraper { Labels::Stable } else { Labels::All });
    let route = match (view, labels) {
        (View::InUse, Labels::All) => "heap",
        (View::InUse, Labels::Stable) => "stable heap",
        (View::Allocated, Labels::All) => "allocs",
        (View::Allocated, Labels::Stable) => "stable allocs",
    };
    let render = move |_: &Daemon| report::pprof::encode_with(&latest(&targets), view, labels);
    rendered(
        daemon,
        (route, choice.pid.map(|it| it.to_string())),
        "application/octet-stream",
        render,
    )
    .await
}

type Targets = Vec<Arc<Traced>>;

fn choose(daemon: &Daemon, pid: Option<u32>, all: fn(&Daemon) -> Targets) -> Option<Targets> {
    pid.map_or_else(|| Some(all(daemon)), |pid| Some(vec![daemon.target(pid)?]))
}

fn latest(targets: &[Arc<Traced>]) -> Report {
    Report::new(targets.iter().map(|target| Process::clone(&target.latest())).collect())
}

fn not_traced() -> Response {
    let remedy = "that process is not traced; start with `memleak attach PID`\n";
    (StatusCode::NOT_FOUND, remedy).into_response()
}

async fn rendered(
    daemon: Arc<Daemon>,
    resource: Resource,
    kind: &'static str,
    render: impl FnOnce(&Daemon) -> Result<Vec<u8>> + Send + 'static,
) -> Response {
    let body = move || daemon.snapshot().body(resource, || render(&daemon));
    match tokio::task::spawn_blocking(body).await.map_err(|error| error.to_string()).flatten() {
        Ok(body) => ([(header::CONTENT_TYPE, kind)], body).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error).into_response(),
    }
}
