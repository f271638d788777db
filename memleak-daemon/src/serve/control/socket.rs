//! The control socket's file, which only its owner can open.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, ErrorKind},
    os::{
        fd::AsRawFd,
        unix::{
            fs::{DirBuilderExt, FileTypeExt},
            net::{UnixListener, UnixStream},
        },
    },
    path::{Path, PathBuf},
};

use nix::sys::{
    socket::{self, AddressFamily, Backlog, SockFlag, SockType, UnixAddr},
    stat::{Mode, fchmod},
};

/// Dropping it removes the file.
pub struct Socket {
    path: PathBuf,
    listener: UnixListener,
}

impl Socket {
    /// Replaces a dead daemon's socket. Fails with [`ErrorKind::AddrInUse`] at a live one's.
    pub fn bind(path: &Path) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        let address = UnixAddr::new(&path)
            .map_err(|_| io::Error::other("a socket's path can be at most 107 bytes long"))?;
        let dir = path.parent().unwrap_or(&path);
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        // Two daemons that start at once take turns. The lock may also be a daemon's on its state
        // folder, so the wait is short.
        let _turn = File::open(dir).inspect(|dir| {
            let pause = || std::thread::sleep(std::time::Duration::from_millis(5));
            let _ = (0..20).find(|_| dir.try_lock().inspect_err(|_| pause()).is_ok());
        });
        if let Ok(file) = path.symlink_metadata() {
            if !file.file_type().is_socket() {
                return Err(io::Error::other("a file that is not a socket is there"));
            }
            match UnixStream::connect(&path) {
                Ok(_) => return Err(io::Error::new(ErrorKind::AddrInUse, "another daemon has it")),
                Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
                    fs::remove_file(&path)?;
                }
                Err(error) => return Err(error),
            }
        }
        let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
        let fd = socket::socket(AddressFamily::Unix, SockType::Stream, flags, None)?;
        // Linux gives the file this mode as it makes it, so it is never open to others.
        fchmod(&fd, Mode::S_IRUSR | Mode::S_IWUSR)?;
        socket::bind(fd.as_raw_fd(), &address)?;
        socket::listen(&fd, Backlog::MAXCONN)?;
        Ok(Self { path, listener: fd.into() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn listener(&self) -> io::Result<tokio::net::UnixListener> {
        tokio::net::UnixListener::from_std(self.listener.try_clone()?)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
