//! Where the socket and the state folder are when no option says.

use std::{
    env,
    fs::DirBuilder,
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use nix::unistd::geteuid;

const MAX_DAEMONS: u32 = 64;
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

/// [`socket`], with its folder made. Anyone could have made one under /tmp first.
pub fn private_socket() -> Result<PathBuf> {
    let socket = socket();
    let dir = socket.parent().unwrap_or(&socket);
    let remedy = || format!("cannot use {}; choose a path with --socket", dir.display());
    DirBuilder::new().recursive(true).mode(0o700).create(dir).with_context(remedy)?;
    ensure!(
        dir.symlink_metadata()?.uid() == geteuid().as_raw(),
        "another user owns it: {}",
        remedy()
    );
    Ok(socket)
}

pub fn state_dir() -> Result<PathBuf> {
    if geteuid().is_root() {
        return Ok("/var/lib/memleak".into());
    }
    let state = folder("XDG_STATE_HOME").or_else(|| Some(folder("HOME")?.join(".local/state")));
    Ok(state.context("this user has no home folder")?.join("memleak"))
}

/// Claims `default` or, where other daemons have it, `memleak-2`, `memleak-3` and so on beside it.
pub fn first_free<T>(default: &Path, claim: impl Fn(&Path) -> io::Result<T>) -> Result<T> {
    let (mut path, mut number) = (default.to_owned(), 1);
    loop {
        match claim(&path) {
            Err(error) if error.kind() == ErrorKind::AddrInUse && number < MAX_DAEMONS => {}
            Ok(claimed) if number > 1 => {
                let (default, path) = (default.display(), path.display());
                tracing::warn!("another daemon has {default}, so this one uses {path}");
                return Ok(claimed);
            }
            result => return result.with_context(|| format!("cannot use {}", path.display())),
        }
        number += 1;
        path.set_file_name(format!("memleak-{number}"));
        path.set_extension(default.extension().unwrap_or_default());
    }
}

/// The folder that a variable names, if it is this user's: `su` and `setpriv` keep another's.
fn folder(variable: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env::var_os(variable)?);
    let ours = path.metadata().is_ok_and(|folder| folder.uid() == geteuid().as_raw());
    (path.is_absolute() && ours).then_some(path)
}
