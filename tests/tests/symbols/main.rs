//! Naming a stripped program's frames afterwards, from a folder or from a debuginfod server.

mod server;

use std::{fs, net::TcpListener, path::PathBuf, process::Command};

use memleak_tests::{Child, Program, Report, Trace, memleak, run};
use server::Server;
use tempfile::TempDir;

/// The saved trace of a stripped program that is no longer there.
struct Stripped {
    folder: TempDir,
    build_id: String,
    debug_file: Vec<u8>,
    report: Report,
}

impl Stripped {
    fn trace() -> Self {
        let (folder, built) =
            (tempfile::tempdir().unwrap(), Program::new("ui/two_sites.c").build());
        let [program, debug] = ["app", "app.debug"].map(|name| folder.path().join(name));
        run(Command::new("objcopy").arg("--strip-all").arg(&built).arg(&program)).success();
        run(Command::new("objcopy")
            .args(["--only-keep-debug", "--compress-debug-sections"])
            .arg(&built)
            .arg(&debug))
        .success();
        let debug_file = fs::read(&debug).unwrap();
        fs::remove_file(debug).unwrap();

        let mut target = Child::ready(&mut Command::new(&program));
        let mut trace = Trace::attach(target.pid(), &["--exact"]);
        target.ask("allocate");
        trace.child.signal(libc::SIGINT);
        trace.child.finish().success();
        fs::copy(trace.report_path(), folder.path().join("report.json")).unwrap();
        fs::remove_file(&program).unwrap();

        let report = trace.report();
        assert!(report.process().sites_in("add_user").is_empty());
        let mut modules = report.process()["modules"].as_array().unwrap().iter();
        let module = modules.find(|module| module["path"] == program.to_str().unwrap()).unwrap();
        Self { folder, build_id: module["build_id"].as_str().unwrap().into(), debug_file, report }
    }

    fn put(&self, path: &str, contents: &[u8]) -> PathBuf {
        let path = self.folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Whether the frames got their names, and what memleak said.
    #[track_caller]
    fn show(&self, options: &[&str], env: &[(&str, &str)]) -> (bool, String) {
        let mut show = memleak(&["show", "report.json", "--format", "json"]);
        show.args(options).current_dir(&self.folder).env_clear().env("HOME", self.folder.path());
        let finished = run(show.envs(env.iter().copied())).success();
        let report = Report::parse(&finished.stdout);
        let Some(site) = report.process().sites_in("add_user").pop() else {
            return (false, finished.stderr);
        };
        assert_eq!(site.functions()[..3], ["copy_name", "add_user", "main"]);
        assert_eq!((site.frames[0].line, site.frames[0].inlined), (Some(4), true));
        let before = self.report.process().sites.iter().find(|old| old.id == site.id).unwrap();
        assert_eq!((before.live_bytes, before.frames[0].offset), (1000, site.frames[1].offset));
        assert!(report.process()["groups"].to_string().contains("copy_name"));
        (true, finished.stderr)
    }
}

fn another_build() -> Vec<u8> {
    fs::read(Program::new("ui/two_sites.c").flags(&["-O1"]).build()).unwrap()
}

#[test]
fn a_debug_dir_names_frames_by_build_id_in_any_layout() {
    let stripped = Stripped::trace();
    let (start, rest) = stripped.build_id.split_at(2);
    stripped.put(&format!("standard/.build-id/{start}/{rest}.debug"), &stripped.debug_file);
    let loose = stripped.put("loose/deep/down/any name", &stripped.debug_file);
    std::os::unix::fs::symlink("..", loose.with_file_name("loop")).unwrap();
    stripped.put("loose/app", &another_build());
    stripped.put("loose/cut", &stripped.debug_file[..900]);
    for place in ["standard", "loose", loose.to_str().unwrap()] {
        assert!(stripped.show(&["--debug-dir", place], &[]).0, "{place}");
    }

    stripped.put(&format!("wrong/.build-id/{start}/{rest}.debug"), &another_build());
    let (named, said) = stripped.show(&["--debug-dir", "wrong"], &[]);
    assert!(!named && said.contains(&stripped.build_id), "{said}");
    let mut typo = memleak(&["show", "report.json", "--debug-dir", "typo"]);
    assert!(run(typo.current_dir(&stripped.folder)).code(1).stderr.contains("--debug-dir typo"));
}

#[test]
fn debuginfod_is_asked_once_and_its_answer_is_checked() {
    let stripped = Stripped::trace();
    let id = &stripped.build_id;
    let (good, wrong) =
        (Server::start(id, stripped.debug_file.clone()), Server::start(id, another_build()));
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = format!("http://{}", silent.local_addr().unwrap());
    assert_eq!(stripped.show(&[], &[]), (false, String::new()));

    for (url, setting, complaint) in [
        (&wrong.url, ("DEBUGINFOD_TIMEOUT", "0"), "no ELF file with build id"),
        (&good.url, ("DEBUGINFOD_MAXSIZE", "100"), "raise DEBUGINFOD_MAXSIZE"),
        (&silent, ("DEBUGINFOD_TIMEOUT", "100ms"), "timeout"),
    ] {
        let (named, said) = stripped.show(&[], &[("DEBUGINFOD_URLS", url), setting]);
        assert!(!named && said.matches(complaint).count() == 1, "{said}");
    }

    let (both, before) = (format!("{} {}", wrong.url, good.url), good.requests_for(id));
    for _ in 0..2 {
        assert!(stripped.show(&[], &[("DEBUGINFOD_URLS", &both)]).0);
    }
    assert_eq!(good.requests_for(id), before + 1);
}

#[test]
fn https_trusts_a_private_authority_only_once_it_is_named() {
    let (stripped, keys) = (Stripped::trace(), tempfile::tempdir().unwrap());
    let server = Server::secure(&stripped.build_id, stripped.debug_file.clone(), keys.path());
    let urls = ("DEBUGINFOD_URLS", &*server.url);
    let (named, said) = stripped.show(&[], &[urls]);
    assert!(!named && said.contains("not trusted") && said.contains("SSL_CERT_FILE"), "{said}");
    let (named, said) = stripped.show(&[], &[urls, ("SSL_CERT_FILE", "typo.pem")]);
    assert!(!named && said.contains("typo.pem"), "{said}");

    stripped.put("trusted/ca.pem", &fs::read(keys.path().join("ca.pem")).unwrap());
    for trust in [("SSL_CERT_FILE", "trusted/ca.pem"), ("SSL_CERT_DIR", "trusted")] {
        let (named, said) = stripped.show(&[], &[urls, trust, ("DEBUGINFOD_CACHE_PATH", trust.0)]);
        assert!(named, "{said}");
    }
    assert_eq!(server.requests_for(&stripped.build_id), 2);
}
