//! Leaks that were reported against packages on PyPI, as `published.py` drives them.

use std::process::Command;

use memleak_tests::{
    bench::{Outcome, Table, in_parallel, percent},
    python, run,
};

use crate::packages::python_with;

/// The driver, the releases that leak, the version of the first that mends it, and the report.
const CASES: [(&str, &str, Option<&str>, &str); 11] = [
    ("multidict", "multidict==6.3.2", Some("6.4.4"), "aio-libs/multidict#1131"),
    ("pandas", "pandas==2.2.0 numpy==1.26.4", Some("2.2.1"), "pandas-dev/pandas#57039"),
    ("pandas_small", "pandas==2.2.0 numpy==1.26.4", Some("2.2.1"), "The same, with smaller files"),
    ("protobuf", "protobuf==4.22.1", None, "protocolbuffers/protobuf#10294"),
    ("msgspec_tuples", "msgspec==0.14.1", Some("0.14.2"), "msgspec/msgspec#379"),
    ("msgspec_structs", "msgspec==0.13.0", Some("0.13.1"), "msgspec/msgspec#311"),
    ("cryptography", "cryptography==41.0.2", Some("41.0.3"), "pyca/cryptography#9255"),
    ("ujson_dump", "ujson==5.12.0", Some("5.12.1"), "CVE-2026-44660"),
    ("ujson_integers", "ujson==5.11.0", Some("5.12.0"), "CVE-2026-32874"),
    ("pycryptodome", "pycryptodome==3.13.0", Some("3.14.1"), "Legrandin/pycryptodome#595"),
    ("openapi", "openapi-spec-validator==0.9.0", None, "python-openapi/openapi-spec-validator#523"),
];

fn first(releases: &str) -> &str {
    releases.split(' ').next().unwrap_or(releases)
}

fn service(driver: &str, releases: &str) -> Command {
    python::script(python_with(releases), &format!("published.py {driver}"))
}

/// In bytes a second.
fn true_rate(driver: &str, releases: &str) -> f64 {
    run(service(driver, releases).arg("measure")).success().stdout.trim().parse().expect("a rate")
}

pub fn leaks() {
    let table = Table::start(
        "Published leaks. The true rate is that of resident memory in an untraced run. Goal: one \
         finding, at the line, within 30% of the rate.",
        &[
            "Release",
            "Report",
            "KiB/s",
            "Rate error",
            "Named after, s",
            "Native code",
            "Others accused",
            "Goal",
        ],
    );
    let measure = |case: (_, _, _, _)| (case, true_rate(case.0, case.1));
    // Those runs are flat out, and would disturb the traces.
    in_parallel(CASES.map(measure).into(), |((driver, releases, _, report), truth), _| {
        let outcome = Outcome::of(service(driver, releases), 45);
        let (own, when, others) = outcome
            .finding(|it| python::is_marked(it, "published.py", driver.trim_end_matches("_small")));
        let error = own.as_ref().map(|it| it.growth_bytes_per_second / truth - 1.0);
        let native = own.as_ref().map(|it| &it["extension"]);
        let native = native.and_then(|it| it["function"].as_str().or(it["package"].as_str()));
        let goal = outcome.judge(others == 0 && error.is_some_and(|it| it.abs() <= 0.3));
        let (rate, others) = (format!("{:.0}", truth / 1024.0), others.to_string());
        table.row(&[
            first(releases),
            report,
            &rate,
            &percent(error),
            &when,
            native.unwrap_or(""),
            &others,
            &goal,
        ]);
    });
}

pub fn fixed() {
    let table = Table::start(
        "The releases that mend them. Goal: nothing is `leaking`.",
        &["Release", "Driver", "True B/s", "Verdict", "B/s found", "Goal"],
    );
    let mended = CASES.into_iter().filter_map(|(driver, releases, version, _)| {
        let (name, _) = releases.split_once("==")?;
        Some((driver, releases.replace(first(releases), &format!("{name}=={}", version?))))
    });
    let measured =
        mended.map(|(driver, releases)| (true_rate(driver, &releases), driver, releases));
    in_parallel(measured.collect(), |(truth, driver, releases), _| {
        let outcome = Outcome::of(service(driver, &releases), 45);
        let (verdict, rate) =
            (outcome.verdict(), outcome.process["growth_bytes_per_second"].as_f64());
        let found =
            rate.filter(|_| verdict == "leaking").map_or(String::new(), |it| format!("{it:.0}"));
        let goal = outcome.judge(verdict != "leaking");
        table.row(&[first(&releases), driver, &truth.to_string(), verdict, &found, &goal]);
    });
}
