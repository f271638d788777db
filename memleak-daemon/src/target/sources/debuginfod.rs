//! Fetches debug files from the servers in `DEBUGINFOD_URLS`, into the cache that other tools share.

use std::{
    env,
    fs::{DirBuilder, File},
    io::{self, Read},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use tempfile::{NamedTempFile, TempDir};
use ureq::{Agent, tls::TlsConfig};

use super::{roots, search::identify};
use crate::units;

const ANSWER_TIME: Duration = Duration::from_secs(30);
const DOWNLOAD_TIME: Duration = Duration::from_secs(300);
const LARGEST_FILE: u64 = 2 << 30;

pub struct Debuginfod {
    /// Those that have not failed to answer.
    servers: Vec<String>,
    agent: Agent,
    /// What to do about a server that is not trusted.
    untrusted: String,
    largest_file: u64,
    cache: PathBuf,
    /// Holds the files where there is no cache that we can write.
    _scratch: Option<TempDir>,
}

impl Debuginfod {
    /// None unless the user has named a server.
    pub fn from_env() -> Result<Option<Self>> {
        let urls = env::var("DEBUGINFOD_URLS").unwrap_or_default();
        // Words such as `ima:ignore` are options for elfutils' own client.
        let servers = urls.split_whitespace().filter(|word| !word.starts_with("ima:"));
        let servers: Vec<_> = servers.map(|url| url.trim_end_matches('/').to_owned()).collect();
        if servers.is_empty() {
            return Ok(None);
        }
        let answer = setting("DEBUGINFOD_TIMEOUT", units::parse_duration)?.unwrap_or(ANSWER_TIME);
        let download =
            setting("DEBUGINFOD_MAXTIME", units::parse_duration)?.unwrap_or(DOWNLOAD_TIME);
        let largest_file =
            setting("DEBUGINFOD_MAXSIZE", units::parse_size)?.unwrap_or(LARGEST_FILE);
        #[allow(deprecated, reason = "it lacks post-quantum key exchange; only build ids are sent")]
        let crypto = Arc::new(rustls::crypto::ring::default_provider());
        let (roots, untrusted) = roots::load();
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(crypto).root_certs(roots);
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("memleak/", env!("CARGO_PKG_VERSION")))
            .timeout_connect(Some(answer))
            .timeout_recv_response(Some(answer))
            .timeout_global(Some(download));
        let usable = |cache: &PathBuf| {
            make_folder(cache).and_then(|()| NamedTempFile::new_in(cache)).is_ok()
        };
        let (cache, _scratch) = match cache_path().filter(usable) {
            Some(cache) => (cache, None),
            None => tempfile::tempdir().map(|dir| (dir.path().to_owned(), Some(dir)))?,
        };
        let agent = config.build().new_agent();
        Ok(Some(Self { servers, agent, untrusted, largest_file, cache, _scratch }))
    }

    /// The debug file with this build id, which must be hex. `say` hears of progress and failures.
    pub fn find(&mut self, id: &str, module: &str, say: &mut dyn FnMut(String)) -> Option<PathBuf> {
        let path = self.cache.join(id).join("debuginfo");
        if has_id(&path, id) {
            return Some(path);
        }
        for server in self.servers.clone() {
            // What comes before an `@` is a password.
            let name = server.rsplit('@').next().unwrap_or(&server);
            say(format!("asking {name} for the symbols of {module}"));
            let failure = match self.request(&server, id) {
                Ok(None) => continue,
                Ok(Some(body)) => match self.store(body, id, &path) {
                    Ok(()) => return Some(path),
                    Err(error) => error,
                },
                Err(error) => {
                    self.servers.retain(|other| *other != server);
                    error
                }
            };
            say(format!("warning: no symbols for {module} from {name}: {failure:#}"));
        }
        None
    }

    /// None if the server answers that it has no such file.
    fn request(&self, server: &str, id: &str) -> Result<Option<Box<dyn Read>>> {
        let url = format!("{server}/buildid/{id}/debuginfo");
        if let Some(path) = url.strip_prefix("file://") {
            return Ok(File::open(path).ok().map(|file| Box::new(file) as _));
        }
        let url = if url.contains("://") { url } else { format!("http://{url}") };
        match self.agent.get(url).call() {
            Err(ureq::Error::StatusCode(404)) => Ok(None),
            Err(error) if error.to_string().contains("UnknownIssuer") => {
                Err(anyhow!("its certificate is not trusted; {}", self.untrusted))
            }
            response => Ok(Some(Box::new(response?.into_body().into_reader()))),
        }
    }

    fn store(&self, body: impl Read, id: &str, path: &Path) -> Result<()> {
        let mut file = NamedTempFile::new_in(&self.cache)?;
        let size = io::copy(&mut body.take(self.largest_file + 1), &mut file)?;
        let limit = units::bytes(self.largest_file as f64);
        ensure!(size <= self.largest_file, "the file is over {limit}; raise DEBUGINFOD_MAXSIZE");
        ensure!(has_id(file.path(), id), "what it sent is no ELF file with build id {id}");
        make_folder(&self.cache.join(id))?;
        file.persist(path).map(drop).context("cannot keep the file")
    }
}

fn has_id(path: &Path, id: &str) -> bool {
    identify(path).is_some_and(|(found, _)| found == id)
}

fn make_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

fn cache_path() -> Option<PathBuf> {
    let path = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user = path("XDG_CACHE_HOME").or_else(|| Some(path("HOME")?.join(".cache")));
    path("DEBUGINFOD_CACHE_PATH").or_else(|| Some(user?.join("debuginfod_client")))
}

/// Other clients take zero or less for no limit. Here it leaves the default, so there is always one.
fn setting<T>(name: &str, parse: fn(&str) -> Result<T, String>) -> Result<Option<T>> {
    let unset =
        |text: &String| text.is_empty() || text.parse::<i64>().is_ok_and(|number| number <= 0);
    let text = env::var(name).ok().filter(|text| !unset(text));
    text.map(|text| parse(&text).map_err(|why| anyhow!("{name} is {text:?}: {why}"))).transpose()
}
