//! `memleak top` in a real terminal.

use std::process::Command;

use memleak_tests::{
    Child, Daemon, Program, daemon_command, in_pid_namespace, memleak, memleak_path, run,
    wait_until,
};
use tempfile::TempDir;

const RED: &str = "\x1b[38;5;1m";

/// A shell in a tmux server of its own.
struct Terminal(TempDir);

impl Terminal {
    fn open() -> Self {
        let terminal = Self(tempfile::tempdir().unwrap());
        terminal.tmux(&["new-session", "-d", "-x", "120", "-y", "40", "sh"]);
        terminal
    }

    fn tmux(&self, args: &[&str]) -> String {
        let mut tmux = Command::new("tmux");
        tmux.args(["-u", "-f", "/dev/null", "-S"]).arg(self.0.path().join("socket"));
        run(tmux.args(args).env_remove("TMUX").env_remove("NO_COLOR")).success().stdout
    }

    fn press(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat());
    }

    #[track_caller]
    fn see(&self, text: &str) -> String {
        let mut screen = String::new();
        wait_until(text, || {
            let now = self.tmux(&["capture-pane", "-p", "-e"]);
            if now != screen {
                eprintln!("{}", now.trim_end());
            }
            screen = now;
            screen.contains(text)
        });
        screen
    }

    /// Whether the shell has its screen and cursor back, and the settings that it saved.
    #[track_caller]
    fn assert_restored(&self, mark: &str) {
        self.press(&[
            &format!(r#"[ "$(stty -g)" = "$saved" ] && echo "{mark} $status" restored"#),
            "Enter",
        ]);
        self.see(&format!("{mark} 0 restored"));
        assert_eq!(self.tmux(&["display", "-p", "#{alternate_on} #{cursor_flag}"]).trim(), "0 1");
    }
}

#[test]
fn steers_the_daemon_and_survives_resizing_and_its_restart() {
    // Whatever is still running, tmux too, ends with the namespace.
    in_pid_namespace(|| {
        let mut target = Program::new("ui/two_sites.c").start();
        let pid = target.pid();
        let mut daemon = Daemon::start(&["--exact", "--interval", "250ms"]);
        let terminal = Terminal::open();
        let top =
            format!("{} top --socket {}", memleak_path().display(), daemon.socket().display());
        terminal
            .press(&[&format!("saved=$(stty -g); {top}; status=$?; echo first' 'ended"), "Enter"]);

        terminal.see("two_sites");
        terminal.press(&["/", "two_s", "Enter", "Enter"]);
        terminal.see("Press a to attach");
        terminal.press(&["a"]);
        terminal.see(&format!("attached to {pid}"));
        target.ask("allocate");
        terminal.see("copy_name < add_user < main");
        terminal.press(&["b"]);
        terminal.see("VS BASELINE");
        target.ask("allocate");
        terminal.see("+1000 B");

        terminal.press(&["t"]);
        terminal.see("112-byte blocks");
        terminal.press(&["/", "112-", "Enter", "Enter"]);
        terminal.see("of the heap");
        terminal.press(&["t"]);
        terminal.see("FUNCTION");

        terminal.press(&["/", "copy_name", "Enter", "Enter", "s"]);
        terminal.see("two_sites.c:4");
        terminal.see("unreachable");
        for (width, height) in [("5", "2"), ("60", "50")] {
            terminal.tmux(&["resize-window", "-x", width, "-y", height]);
        }
        terminal.see("2000 bytes in 20 blocks");
        terminal.press(&["d"]);
        terminal.see(&format!("detached from {pid}"));

        daemon.child.signal(libc::SIGKILL);
        daemon.child.finish();
        assert!(terminal.see("out of date").contains(RED));
        let _daemon =
            Child::spawn(&mut daemon_command(&daemon.socket(), &terminal.0.path().join("state")));
        terminal.see("no longer has this site");
        terminal.press(&["q"]);
        terminal.see("first ended");
        terminal.assert_restored("quit");

        let file = terminal.0.path().join("pid");
        let top = format!("sh -c 'echo $$ >{}; NO_COLOR=1 exec {top}'", file.display());
        terminal.press(&[&format!("clear; {top}; status=$?; echo second' 'ended"), "Enter"]);
        terminal.see("FINDING");
        terminal.press(&["/", "two_s", "Enter", "d"]);
        assert!(!terminal.see("is not traced").contains(RED));
        run(Command::new("sh").args(["-c", r#"kill "$(cat "$0")""#]).arg(file)).success();
        terminal.see("second ended");
        terminal.assert_restored("killed");
    });
}

#[test]
fn refuses_a_pipe() {
    assert!(run(&mut memleak(&["top"])).code(1).stderr.contains("needs a terminal"));
}
