//! The shipped rules and dashboard, against a real Prometheus.

use std::{fs, process::Command};

use memleak_tests::{Child, Daemon, http_get, run, servers::Prefork, wait_for, wait_until};
use serde_json::Value;

use crate::support::{Home, check_with_promtool, deployed, service};

pub fn query(port: u16, expression: &str) -> Vec<Value> {
    let escaped: String = expression.bytes().map(|byte| format!("%{byte:02x}")).collect();
    let response = http_get(port, &format!("/api/v1/query?query={escaped}"));
    assert_eq!(response.status, 200, "{expression}: {}", response.text());
    let answer: Value = serde_json::from_slice(&response.body).unwrap();
    answer["data"]["result"].as_array().unwrap().clone()
}

/// Starts Prometheus on the shipped configuration, with only its targets and pace changed. In the
/// rules, a minute becomes a second.
pub fn prometheus(home: &Home, daemons: &[Daemon]) -> (Child, u16) {
    let targets: Vec<_> = daemons.iter().map(|daemon| format!("\"{}\"", daemon.address)).collect();
    let shipped = fs::read_to_string(deployed("prometheus/prometheus.yml")).unwrap();
    let config = shipped.replace("\"127.0.0.1:19470\"", &targets.join(", "));
    assert_ne!(config, shipped);
    let pace = "global: {scrape_interval: 1s, evaluation_interval: 1s}\n";
    let config = home.write("prometheus.yml", &(config + pace));
    let rules = fs::read_to_string(deployed("prometheus/alerts.yml")).unwrap();
    let rules = regex::Regex::new(r"\b(\d+)m\b").unwrap().replace_all(&rules, "${1}s");
    home.write("alerts.yml", &rules.replace("time() / 60", "time()"));
    let mut command = Command::new("prometheus");
    command.args(["--config.file", &config, "--web.listen-address", "127.0.0.1:0"]);
    let mut server = Child::spawn(command.arg("--storage.tsdb.path").arg(home.path("data")));
    server.wait_for_stderr("Server is ready to receive web requests");
    let port = memleak_tests::port_in(&server.wait_for_stderr("msg=\"Listening on\""));
    (server, port)
}

#[test]
fn leaks_on_two_hosts_are_ranked_alerted_on_and_charted() {
    let mut targets = [service().start(), service().start()];
    let daemons = targets.each_ref().map(|target| {
        Daemon::start(&["--pid", &target.pid().to_string(), "--exact", "--interval", "200ms"])
    });
    // Only the sum over both hosts puts drip_blocks first.
    targets[0].ask("drip 3000");
    targets[0].ask("seep 4000");
    targets[1].ask("drip 3000");
    targets[1].ask("leak 1000 10000");
    let home = Home::new();
    let (_server, port) = prometheus(&home, &daemons);

    let firing = "ALERTS{alertname='MemleakGrowing', alertstate='firing'}";
    wait_until("an alert for each process", || query(port, firing).len() == 2);
    let ranking = "sort_desc(sum by (site, function) \
                   (memleak_site_growth_bytes_per_second and memleak_site_leaking == 1))";
    wait_until("the leaks in order", || {
        let rows = query(port, ranking);
        rows.iter().map(|row| &row["metric"]["function"]).eq(["drip_blocks", "seep_blocks"])
    });

    let dashboard = fs::read_to_string(deployed("grafana/dashboard.json")).unwrap();
    let dashboard: Value = serde_json::from_str(&dashboard).unwrap();
    let panels = dashboard["panels"].as_array().unwrap();
    assert!(!panels.is_empty());
    for target in panels.iter().flat_map(|panel| panel["targets"].as_array().unwrap()) {
        let expression = target["expr"].as_str().unwrap();
        let expression = expression.replace("$instance", ".*").replace("$__rate_interval", "1m");
        wait_for(&format!("data for {expression}"), || query(port, &expression).pop());
    }
    assert_eq!(query(port, "memleak_build_info").len(), 2);
    check_with_promtool(&daemons[0].get("/metrics"));
}

#[test]
fn a_service_has_one_alert_that_outlasts_its_workers() {
    let server = Prefork { life_ms: 5000, ..Prefork::default() }.start();
    let (home, daemons) = (Home::new(), [Daemon::start(&["--tree", &server.pid().to_string()])]);
    let (_prometheus, port) = prometheus(&home, &daemons);
    let since = |alert: Value| (alert["metric"].clone(), alert["value"][1].clone());
    let alerts = || {
        Vec::from_iter(
            query(port, "ALERTS_FOR_STATE{alertname='MemleakGrowing'}").into_iter().map(since),
        )
    };
    let exits = || {
        query(port, "memleak_service_exits_total")[0]["value"][1]
            .as_str()
            .unwrap()
            .parse::<u32>()
            .unwrap()
    };
    wait_until("the service's alert", || {
        !query(port, "ALERTS{alertname='MemleakGrowing', alertstate='firing'}").is_empty()
    });
    let (first, exited) = (alerts(), exits());
    wait_until("all new workers, twice over", || exits() >= exited + 8);
    assert_eq!((first.len(), &first[0].0["service"]), (1, &"prefork".into()), "{first:?}");
    assert_eq!(alerts(), first);
}

#[test]
fn the_alert_rules_pass_their_tests() {
    let mut promtool = Command::new("promtool");
    run(promtool.args(["test", "rules"]).arg(deployed("prometheus/alerts_test.yml"))).success();
}
