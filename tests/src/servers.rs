//! Servers of many processes, under load. Start the real ones in a PID namespace, which ends their workers.

use std::{
    fs,
    io::{Read, Write},
    os::unix::{fs::chown, net::UnixStream, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use tempfile::TempDir;

use crate::{Child, NOBODY, Program, programs_dir, run, wait_until};

/// The arguments of `programs/services/prefork.c`.
#[derive(Clone, Copy, Debug)]
pub struct Prefork {
    pub workers: u64,
    pub life_ms: u64,
    pub rate: u64,
    pub leaks: u64,
    pub size: u64,
    pub preload_mib: u64,
}

impl Default for Prefork {
    fn default() -> Self {
        Self { workers: 4, life_ms: 8000, rate: 1000, leaks: 50, size: 200, preload_mib: 0 }
    }
}

impl Prefork {
    pub fn command(self) -> Command {
        let Self { workers, life_ms, rate, leaks, size, preload_mib } = self;
        let mut command = Program::new("services/prefork.c").command();
        command.args([workers, life_ms, rate, leaks, size, preload_mib].map(|it| it.to_string()));
        command
    }

    #[track_caller]
    pub fn start(self) -> Child {
        Child::ready(&mut self.command())
    }

    /// The bytes that its workers ask for and keep in a second.
    pub fn leak_rate(self) -> f64 {
        (self.workers * self.leaks * self.size) as f64
    }
}

/// Whether a finding's frame is the line of a file under `programs/services` that ends in "leak".
pub fn is_the_leak(frame: &serde_json::Value, file: &str) -> bool {
    let text = fs::read_to_string(programs_dir().join("services").join(file)).expect("the source");
    let line = text.lines().position(|line| line.ends_with(" leak")).expect("a marked line") + 1;
    frame["line"] == line && frame["file"].as_str().is_some_and(|path| path.ends_with(file))
}

pub struct Server {
    clients: Vec<Child>,
    /// The HTTP requests that have been answered. The clients stop when it is dropped.
    answered: Arc<AtomicU64>,
    pub parent: Child,
    _folder: TempDir,
}

impl Server {
    /// Two workers, each of which is replaced after about eight seconds.
    pub fn gunicorn(leaks: bool) -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let mut command = Command::new("gunicorn");
        command.args(["--workers=2", "--max-requests=360", "--max-requests-jitter=80", "app:app"]);
        command.arg(format!("--bind=unix:{}/socket", folder.path().display()));
        command.current_dir(programs_dir().join("services"));
        command.envs([("LEAK", if leaks { "1" } else { "0" }), ("PYTHONDONTWRITEBYTECODE", "1")]);
        Self::of_http(&mut command, folder, 100)
    }

    /// Four workers, which proxy each request to themselves and compress the answer.
    pub fn nginx() -> Self {
        let folder = of_nobody();
        let home = folder.path().display();
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {kind};"))
            .concat();
        let config = format!(
            "daemon off; worker_processes 4; pid pid; error_log stderr;
             events {{ accept_mutex on; }}
             http {{
               {temporary} access_log log; gzip on; gzip_http_version 1.0; open_file_cache max=100;
               server {{ listen unix:{home}/socket; location / {{ proxy_pass http://unix:{home}/back; }} }}
               server {{ listen unix:{home}/back; root .; location / {{ try_files /page.html =404; }} }}
             }}"
        );
        fs::write(folder.path().join("nginx.conf"), &config).expect("a writable folder");
        fs::write(folder.path().join("page.html"), config.repeat(8)).expect("a writable folder");
        let mut command = Command::new("/usr/sbin/nginx");
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path());
        Self::of_http(command.uid(NOBODY).gid(NOBODY), folder, 500)
    }

    /// pgbench on four lasting connections, and on others that are made anew every eight seconds.
    pub fn postgres() -> Self {
        let folder = of_nobody();
        let versions =
            fs::read_dir("/usr/lib/postgresql").expect("PostgreSQL; try `cargo xtask setup`");
        let tools = versions.flatten().map(|it| it.path()).max().expect("a version").join("bin");
        let command = |program: PathBuf, words: &str| {
            let mut command = Command::new(program);
            command.args(words.split_terminator(' ')).current_dir(&folder).uid(NOBODY).gid(NOBODY);
            command.envs([("PGHOST", folder.path()), ("PGDATABASE", Path::new("postgres"))]);
            command.env("LC_ALL", "C");
            command
        };
        run(&mut command(tools.join("initdb"), "--no-sync data")).success();
        let mut server = command(tools.join("postgres"), "-D data -F -c listen_addresses= -k");
        let mut parent = Child::spawn(server.arg(folder.path()));
        parent.wait_for_stderr("ready to accept connections");
        let pgbench = tools.join("pgbench");
        run(&mut command(pgbench.clone(), "--initialize")).success();
        let mut brief = command("sh".into(), "-c");
        brief.arg(r#"while "$0" -n -c 2 -R 50 -T 8; do :; done"#).arg(&pgbench);
        let lasting = Child::spawn(&mut command(pgbench, "-n -c 4 -R 200 -T 900 -M prepared"));
        let clients = vec![lasting, Child::spawn(&mut brief)];
        Self { clients, answered: Arc::default(), parent, _folder: folder }
    }

    fn of_http(command: &mut Command, folder: TempDir, rate: u32) -> Self {
        let (parent, socket) = (Child::spawn(command), folder.path().join("socket"));
        wait_until("the server's first answer", || get(&socket, 0).is_some());
        let answered = Arc::<AtomicU64>::default();
        let count = Arc::downgrade(&answered);
        thread::spawn(move || {
            let mut due = Instant::now();
            while let Some(count) = count.upgrade() {
                get(&socket, fastrand::u32(..20)).map(|()| count.fetch_add(1, Ordering::Relaxed));
                due = Instant::now().max(due + Duration::from_secs(1) / rate);
                thread::sleep(due.saturating_duration_since(Instant::now()));
            }
        });
        Self { clients: Vec::new(), answered, parent, _folder: folder }
    }

    /// Asserts that it still serves its load.
    #[track_caller]
    pub fn check(&mut self) {
        assert!(self.parent.is_running() && self.clients.iter_mut().all(Child::is_running));
        let answered = || self.answered.load(Ordering::Relaxed);
        let before = answered();
        wait_until("more answers", || !self.clients.is_empty() || answered() > before + 10);
        assert!(!self.parent.stderr().contains("on signal"), "{}", self.parent.stderr());
    }
}

impl Drop for Server {
    /// Each of them then ends its workers.
    fn drop(&mut self) {
        self.clients.clear();
        self.parent.signal(libc::SIGQUIT);
        self.parent.finish();
    }
}

fn of_nobody() -> TempDir {
    let folder = tempfile::tempdir().expect("a temporary folder");
    chown(&folder, Some(NOBODY), Some(NOBODY)).expect("root's privileges");
    folder
}

fn get(socket: &Path, page: u32) -> Option<()> {
    let mut stream = UnixStream::connect(socket).ok()?;
    let request = format!("GET /{page}.html HTTP/1.0\r\nAccept-Encoding: gzip\r\n\r\n");
    stream.write_all(request.as_bytes()).ok()?;
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).ok()?;
    answer.get(8..).is_some_and(|rest| rest.starts_with(b" 200")).then_some(())
}
