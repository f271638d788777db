//! Where the socket is when no option says.

use std::{env, path::PathBuf};

use nix::unistd::geteuid;

/// The socket of a daemon that root runs.
pub const SYSTEM_SOCKET: &str = "/run/memleak/memleak.sock";

/// The socket of a daemon that this user runs.
pub fn socket() -> PathBuf {
    let user = geteuid();
    if user.is_root() {
        return SYSTEM_SOCKET.into();
    }
    match folder("XDG_RUNTIME_DIR") {
        Some(runtime) => runtime.join("memleak/memleak.sock"),
        None => format!("/tmp/memleak-{user}/memleak.sock").into(),
    }
}

/// The folder that a variable names, if it is this user's: `su` and `setpriv` keep another's.
fn folder(variable: &str) -> Option<PathBuf> {
    use std::os::unix::fs::MetadataExt;
    let path = PathBuf::from(env::var_os(variable)?);
    let ours = path.metadata().is_ok_and(|folder| folder.uid() == geteuid().as_raw());
    (path.is_absolute() && ours).then_some(path)
}
