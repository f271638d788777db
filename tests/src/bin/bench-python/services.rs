//! The service of `service.py`.

use memleak_tests::{
    bench::{Outcome, Table, in_parallel, percent},
    python,
};

/// Each way to leak, with its class and its holder.
const WAYS: [(&str, &str, &str); 8] = [
    ("instance", "billing.Invoice", "billing.UNSENT[...]"),
    ("small", "bytes", "billing.KEPT[...]"),
    ("large", "bytes", "billing.KEPT[...]"),
    ("record", "dict", "billing.LEDGER.entries[...]"),
    ("array", "numpy.ndarray", "billing.KEPT[...]"),
    ("closure", "billing.Invoice", "billing.closure.<closure>.seen[...]"),
    ("cached", "billing.Invoice", "billing.cached.<lru_cache>[...]"),
    ("reference", "billing.Invoice", "billing.Invoice"),
];

fn trace(arguments: &str) -> Outcome {
    Outcome::of(python::script(python::interpreter(), &format!("service.py {arguments}")), 45)
}

/// Each case is a place in `WAYS`, a host, the requests a second, and the leaks.
fn table(title: &str, cases: Vec<(usize, &str, u32, u32)>) {
    let table = Table::start(
        &format!(
            "{title} Goal: one finding at the line within 45 s, with the class, its holder, and its rate within 10%."
        ),
        &[
            "Leak",
            "Host",
            "Leaks a second",
            "Class and holder",
            "Rate error",
            "Named after, s",
            "Others accused",
            "Goal",
        ],
    );
    in_parallel(cases, |(way, host, requests, leaks), _| {
        let (way, name, path) = WAYS[way];
        let outcome = trace(&format!("{way} {host} {requests} {leaks}"));
        let mut types = outcome.process["heap"]["types"].as_array().into_iter().flatten();
        let class = types.find(|it| {
            it["name"] == name && it["verdict"] == "leaking" && it["held_by"][0]["path"] == path
        });
        let error = class
            .and_then(|it| it["growth_objects_per_second"].as_f64())
            .map(|it| it / f64::from(leaks) - 1.0);
        let (own, when, others) = outcome.finding(|it| python::is_marked(it, "billing.py", way));
        let goal =
            outcome.judge(own.is_some() && others == 0 && error.is_some_and(|it| it.abs() <= 0.1));
        let known = if class.is_some() { "yes" } else { "no" };
        table.row(&[
            way,
            host,
            &leaks.to_string(),
            known,
            &percent(error),
            &when,
            &others.to_string(),
            &goal,
        ]);
    });
}

pub fn leaks() {
    let hosts = ["threads", "asyncio"].into_iter().flat_map(|host| [0, 1].map(|way| (way, host)));
    let cases = (0..WAYS.len()).map(|way| (way, "plain")).chain(hosts);
    table("At 200 requests a second.", cases.map(|(way, host)| (way, host, 200, 50)).collect());
}

pub fn busy() {
    let cases = (0..5).flat_map(|way| [10, 200].map(|leaks| (way, "plain", 0, leaks)));
    table("Flat out.", cases.collect());
}

pub fn healthy() {
    let table = Table::start(
        "With no leak. Goal: nothing is `leaking`.",
        &["Twin", "Requests a second", "Verdict", "Goal"],
    );
    let cases = ["bounded", "imports", "cycles"]
        .into_iter()
        .flat_map(|way| [200, 0].map(|pace| (way, pace)));
    in_parallel(cases.collect(), |(way, requests), _| {
        let outcome = trace(&format!("{way} plain {requests} 50"));
        let pace = if requests == 0 { "flat out".into() } else { requests.to_string() };
        table.row(&[way, &pace, outcome.verdict(), &outcome.judge(outcome.verdict() != "leaking")]);
    });
}
