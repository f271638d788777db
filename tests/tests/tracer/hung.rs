//! A target whose files lie on a mount that stops answering costs the others nothing.

use std::{path::Path, process::Command};

use memleak_tests::{Child, Daemon, Program, in_pid_namespace, wait_until};

use crate::support::{copy, freeze, shell};

#[test]
fn names_that_cannot_be_read_hold_up_no_others_and_come_later() {
    in_pid_namespace(|| {
        shell(Path::new("/"), "mount -t tmpfs none /mnt; mkdir /mnt/real /mnt/served");
        // With no DWARF, naming opens the file again, which asks the server whatever is cached.
        let leak = Program::new("example/leak.c").flags(&["-g0"]);
        copy(leak.build(), Path::new("/mnt/real"));
        let server = Child::spawn(Command::new("bindfs").args([
            "-f",
            "-okernel_cache",
            "/mnt/real",
            "/mnt/served",
        ]));
        wait_until("the mount", || Path::new("/mnt/served/leak").exists());

        let (mut far, mut near) =
            (Child::ready(&mut Command::new("/mnt/served/leak")), leak.start());
        // Or it would wait for its own pages.
        far.ask("leak 1 8");
        let pids = [far.pid(), near.pid()].map(|pid| pid.to_string());
        let mut daemon = Daemon::start(&["--exact", "--pid", &pids[0], "--pid", &pids[1]]);
        pids.iter().for_each(|pid| _ = daemon.child.wait_for_stderr(&format!("attached to {pid}")));
        // Dropped first, as whoever has its files open can't exit while it is stopped.
        let mut server = server;
        freeze(&mut server);

        let named =
            |target: &Child| daemon.report(target.pid()).process().live_bytes_in("leak_blocks");
        far.ask("leak 1 100");
        wait_until("a warning", || {
            daemon.report(far.pid()).process().warnings.concat().contains("stopped answering")
        });
        near.ask("leak 1 200");
        wait_until("the other's names", || named(&near) == 200);

        server.signal(libc::SIGCONT);
        wait_until("the late names", || named(&far) == 100);
    });
}
