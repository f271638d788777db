//! Where a report goes. It is checked first, and changed only once there is a report to put there.

use std::{
    fs::{self, File, Metadata, OpenOptions, Permissions},
    io::{self, ErrorKind, IsTerminal, Write},
    os::{
        fd::AsFd,
        unix::{
            ffi::OsStrExt,
            fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown},
        },
    },
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

pub enum Destination {
    /// A terminal, pipe, device or inherited descriptor.
    Stream(File),
    /// A file that is created or replaced in one step. The path is no symbolic link.
    Replace(PathBuf),
    /// A file that cannot be replaced: it has other names, or its directory is closed to us.
    Overwrite(File),
}

impl Destination {
    pub fn stdout() -> io::Result<Self> {
        Ok(Self::Stream(io::stdout().as_fd().try_clone_to_owned()?.into()))
    }

    /// Fails now where writing to `path` would fail later, and leaves nothing behind.
    pub fn open(path: &Path) -> io::Result<Self> {
        // Opening it again would lose the shell's place in it, and a socket cannot be opened.
        let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let identity = |file: Metadata| (file.dev(), file.ino());
        if fs::metadata(path).map(identity).ok() == Some(identity(stdout.metadata()?)) {
            return Ok(Self::Stream(stdout));
        }
        let file = match OpenOptions::new().append(true).custom_flags(libc::O_NOCTTY).open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Self::absent(path),
            other => other?,
        };
        let (metadata, target) = (file.metadata()?, follow(path));
        Ok(if !metadata.is_file() || is_descriptor(&target) {
            Self::Stream(file)
        } else if metadata.nlink() == 1 && beside(&target).is_ok() {
            Self::Replace(target)
        } else {
            Self::Overwrite(file)
        })
    }

    fn absent(path: &Path) -> io::Result<Self> {
        if path.as_os_str().as_bytes().ends_with(b"/") {
            return Err(ErrorKind::IsADirectory.into());
        }
        let target = follow(path);
        File::create_new(&target)?;
        fs::remove_file(&target)?;
        Ok(Self::Replace(target))
    }

    pub fn is_terminal(&self) -> bool {
        matches!(self, Self::Stream(file) if file.is_terminal())
    }

    pub fn write(self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Stream(mut file) => file.write_all(bytes),
            Self::Overwrite(file) => overwrite(file, bytes),
            Self::Replace(path) => replace(&path, bytes),
        }
    }
}

fn overwrite(mut file: File, bytes: &[u8]) -> io::Result<()> {
    file.set_len(0)?;
    file.write_all(bytes)
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut new = beside(path)?;
    if let Ok(old) = fs::metadata(path) {
        // Only root can give a file away; anyone else becomes its owner, as with an editor.
        let _ = fchown(new.as_file(), Some(old.uid()), Some(old.gid()));
        new.as_file().set_permissions(old.permissions())?;
    }
    new.as_file_mut().write_all(bytes)?;
    new.as_file().sync_all()?;
    match new.persist(path) {
        Ok(_) => Ok(()),
        // A file that is mounted into a container, or another user's in a sticky directory.
        Err(failure) if matches!(failure.error.raw_os_error(), Some(libc::EBUSY | libc::EPERM)) => {
            overwrite(OpenOptions::new().write(true).open(path)?, bytes)
        }
        Err(failure) => Err(failure.error),
    }
}

fn directory(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn beside(path: &Path) -> io::Result<NamedTempFile> {
    let usual = Permissions::from_mode(0o666);
    tempfile::Builder::new().prefix(".memleak").permissions(usual).tempfile_in(directory(path))
}

/// Whether `path` is one of the links in `/proc/PID/fd`, under any name.
fn is_descriptor(path: &Path) -> bool {
    directory(path)
        .canonicalize()
        .is_ok_and(|real| real.starts_with("/proc") && real.ends_with("fd"))
}

/// Follows symbolic links, also to a file that is not there yet, but not through a descriptor.
fn follow(path: &Path) -> PathBuf {
    const MOST_LINKS: usize = 40;
    let next = |link: &PathBuf| {
        let target = fs::read_link(link).ok().filter(|_| !is_descriptor(link))?;
        Some(directory(link).join(target))
    };
    std::iter::successors(Some(path.to_owned()), next).take(MOST_LINKS).last().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::os::{fd::AsRawFd, unix::fs::symlink};

    use super::*;

    fn save(path: &Path, text: &str) {
        Destination::open(path).unwrap().write(text.as_bytes()).unwrap();
    }

    #[test]
    fn opening_changes_nothing() {
        let dir = tempfile::tempdir().unwrap();
        let old = dir.path().join("old");
        fs::write(&old, "kept").unwrap();
        let _open = [&old, &dir.path().join("new")].map(|path| Destination::open(path).unwrap());
        assert_eq!(fs::read_to_string(&old).unwrap(), "kept");
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 1);
    }

    #[test]
    fn refuses_what_could_not_be_written() {
        let dir = tempfile::tempdir().unwrap();
        for path in ["", "missing/report", "missing/", &"x".repeat(300), "/proc/report"] {
            assert!(Destination::open(&dir.path().join(path)).is_err(), "{path}");
        }
    }

    #[test]
    fn keeps_links_and_permissions() {
        let dir = tempfile::tempdir().unwrap();
        let [file, soft, hard] = ["file", "soft", "hard"].map(|name| dir.path().join(name));
        symlink("file", &soft).unwrap();
        save(&soft, "created");
        fs::set_permissions(&file, Permissions::from_mode(0o600)).unwrap();
        save(&soft, "replaced");
        assert_eq!(fs::read_to_string(&file).unwrap(), "replaced");
        assert_eq!(fs::metadata(&file).unwrap().mode() & 0o777, 0o600);
        fs::hard_link(&file, &hard).unwrap();
        save(&hard, "both");
        assert_eq!(fs::read_to_string(&file).unwrap(), "both");
    }

    #[test]
    fn adds_to_an_inherited_descriptor() {
        let mut log = NamedTempFile::new().unwrap();
        log.write_all(b"before ").unwrap();
        save(Path::new(&format!("/dev/fd/{}", log.as_raw_fd())), "after");
        assert_eq!(fs::read_to_string(&log).unwrap(), "before after");
    }
}
