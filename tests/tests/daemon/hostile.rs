//! Names and requests that are not what they should be.

use std::{
    fs,
    io::{ErrorKind, Read, Write},
    net::TcpStream,
    os::unix::net::UnixStream,
    process::Command,
};

use memleak_tests::{Child, Daemon, http_get, run, wait_for};

use crate::support::{Home, check_with_promtool, pid_label, report, series, service};

#[test]
fn odd_names_break_no_scrape_log_or_terminal() {
    let (home, mut binary) = (Home::new(), fs::read(service().build()).unwrap());
    for (plain, odd) in [
        (&b"leak_blocks"[..], &b"l\"\\\n\x1b[2J\r}x"[..]),
        (b"hold_text", b"h\xff\xfe\x1b[2J\x80t"),
    ] {
        while let Some(at) = binary.windows(plain.len()).position(|bytes| bytes == plain) {
            binary[at..at + plain.len()].copy_from_slice(odd);
        }
    }
    let program = home.path("x\"\n\x1b[0m");
    fs::write(home.path("patched"), binary).unwrap();
    run(Command::new("install").arg(home.path("patched")).arg(&program)).success();
    let mut target = Child::ready(Command::new(&program).arg("--password=swordfish"));
    target.ask("rename");
    let pid = &*target.pid().to_string();
    let mut daemon = Daemon::start(&["--pid", pid, "--exact", "--interval", "100ms"]);
    target.ask("hold");
    target.ask("leak 10 100");

    let scrape = wait_for("the site's series", || {
        let scrape = daemon.get("/metrics");
        let sites =
            series(&scrape, "memleak_site_outstanding_bytes", &[&pid_label(&target), "[2J"]);
        sites.contains(&1000.0).then_some(scrape)
    });
    check_with_promtool(&scrape);
    let site = report(&daemon, target.pid()).process().sites[0].id.clone();
    let mut outputs = vec![scrape, daemon.get("/api/v1/processes"), daemon.get("/api/v1/report")];
    for command in
        [["list", "--all"], ["report", pid], ["stack", &site], ["baseline", pid], ["detach", pid]]
    {
        outputs.push(daemon.client(&command).stdout);
    }
    daemon.child.wait_for_stderr("stopped tracing");
    let log = daemon.child.stderr();
    assert!(log.lines().all(|line| line.starts_with("20")), "{log}");
    for output in outputs.iter().chain([&log]) {
        assert!(!output.contains(|c: char| c.is_control() && c != '\n'), "{output}");
        assert!(!output.contains("swordfish"), "{output}");
    }
}

/// Sends `request`, and reads until the daemon hangs up. Closing early may reset the connection.
fn exchange(mut stream: impl Read + Write, request: &[u8]) -> String {
    let _ = stream.write_all(request);
    let mut reply = Vec::new();
    if let Err(error) = stream.read_to_end(&mut reply) {
        assert_eq!(error.kind(), ErrorKind::ConnectionReset);
    }
    String::from_utf8_lossy(&reply).into_owned()
}

#[test]
fn bad_requests_are_refused_and_stalled_ones_hold_up_nobody() {
    let daemon = Daemon::start(&[]);
    let patience = Some(std::time::Duration::from_secs(60));
    let web = || {
        TcpStream::connect(daemon.address)
            .inspect(|it| it.set_read_timeout(patience).unwrap())
            .unwrap()
    };
    let control = || {
        UnixStream::connect(daemon.socket())
            .inspect(|it| it.set_read_timeout(patience).unwrap())
            .unwrap()
    };

    // More than the daemon keeps open.
    let mut stalled: Vec<_> = (0..300).map(|_| (web(), control())).collect();
    for (web, control) in &mut stalled {
        let _ = (web.write_all(b"GET /metrics HT"), control.write_all(b"{\"comm"));
    }
    assert_eq!(http_get(daemon.address.port(), "/healthz").text(), "ok\n");
    daemon.client(&["list"]);

    let huge = "x".repeat(100_000);
    for (request, status) in [
        ("\0\x01 nonsense\r\n\r\n".to_owned(), "400"),
        (format!("GET / HTTP/1.1\r\nCookie: {huge}"), "431"),
        ("POST /metrics HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n".to_owned(), "405"),
        ("GET /../../etc/passwd HTTP/1.1\r\n\r\n".to_owned(), "404"),
    ] {
        let reply = exchange(web(), request.as_bytes());
        assert!(reply.starts_with(&format!("HTTP/1.1 {status}")), "{status}: {reply}");
    }
    for (request, reason) in [
        ("nonsense\n", "malformed"),
        ("{\"command\":\"attach\",\"pid\":-1}\n", "malformed"),
        (&format!("{}\n", "[".repeat(50_000)), "malformed"),
        (&huge, "longer than"),
    ] {
        let reply = exchange(control(), request.as_bytes());
        assert!(reply.contains(reason), "{reason}: {reply}");
    }

    let (last_web, last_control) = stalled.pop().unwrap();
    assert!(!exchange(last_web, b"").contains("200"));
    assert!(exchange(last_control, b"").contains("too slowly"));
}
