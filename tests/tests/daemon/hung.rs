//! Mounts that never answer. Each test has a mount namespace of its own.

use std::{
    ffi::CString,
    fs::{self, File},
    os::fd::AsRawFd,
    path::Path,
    process::Command,
};

use memleak_tests::{Child, http_get, in_pid_namespace, run, wait_until};

use crate::support::{Home, pid_label, series, service, text};

/// A FUSE mount with no server. Dropping it fails whatever waits there, and unmounts it.
struct Hung {
    device: Option<File>,
    path: CString,
}

impl Hung {
    fn over(path: &Path) -> Self {
        let device = File::options().read(true).write(true).open("/dev/fuse").unwrap();
        let options = format!("fd={},rootmode=40000,user_id=0,group_id=0", device.as_raw_fd());
        let [path, options] = [text(path), &options].map(|it| CString::new(it).unwrap());
        let fuse = c"fuse".as_ptr();
        // SAFETY: each pointer is to a string that outlives the call.
        let result = unsafe { libc::mount(fuse, path.as_ptr(), fuse, 0, options.as_ptr().cast()) };
        assert_eq!(result, 0, "{}", std::io::Error::last_os_error());
        Self { device: Some(device), path }
    }
}

impl Drop for Hung {
    fn drop(&mut self) {
        self.device = None;
        // SAFETY: the path outlives the call.
        unsafe { libc::umount2(self.path.as_ptr(), libc::MNT_DETACH) };
    }
}

fn wait_for_series(port: u16, name: &str, target: &Child, wanted: impl Fn(f64) -> bool) {
    wait_until(name, || {
        let scrape = http_get(port, "/metrics").text();
        series(&scrape, name, &[&pid_label(target)]).into_iter().any(&wanted)
    });
}

#[test]
fn a_hung_state_folder_stops_nothing_but_saving() {
    in_pid_namespace(|| {
        let home = Home::new();
        let (mut daemon, port) =
            home.start(&["--name", "^service", "--exact", "--interval", "100ms"]);
        let hung = Hung::over(&home.path("state"));
        let [first, second] = [(); 2].map(|()| {
            let mut target = service().start();
            daemon.wait_for_stderr(&format!("attached to {}", target.pid()));
            target.ask("leak 10 100");
            wait_for_series(port, "memleak_outstanding_bytes", &target, |bytes| bytes == 1000.0);
            target
        });
        daemon.wait_for_stderr("stopped answering");
        run(&mut home.client(&["detach", &first.pid().to_string()])).success();

        drop(hung);
        daemon.wait_for_stderr("saving reports in");
        let _hung = Hung::over(&home.path("state"));
        daemon.signal(libc::SIGTERM);
        let log = daemon.finish().success().stderr;
        assert!(log.contains(&format!("the last report of {} is lost", second.pid())), "{log}");
    });
}

#[test]
fn a_hung_mount_on_the_way_to_a_cgroup_does_not_stop_the_watching() {
    in_pid_namespace(|| {
        let home = Home::new();
        // Outside `home`, which is cleared even after a failure.
        let (outer, cgroups) = (Path::new("/mnt"), Path::new("/mnt/cgroups"));
        run(Command::new("mount").args(["-t", "tmpfs", "none"]).arg(outer)).success();
        fs::create_dir(cgroups).unwrap();
        run(Command::new("mount").args(["--rbind", "/sys/fs/cgroup"]).arg(cgroups)).success();
        let (mut daemon, port) = home.start(&["--interval", "100ms"]);
        let _hung = Hung::over(outer);
        for _ in 0..2 {
            wait_for_series(port, "memleak_threads", &service().start(), |threads| threads == 1.0);
        }
        daemon.signal(libc::SIGTERM);
        daemon.finish().success();
    });
}
