//! The names of containers and pods, from the files that the kubelet and Docker keep on the node.

use std::{
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use rustc_hash::FxHashMap;

use crate::{model::listing::Listed, patience::errand};

/// A daemon in a container reaches the node's files through process 1.
const ROOTS: [&str; 2] = ["/", "/proc/1/root"];
/// A container's files may come a moment after it, so those with no names are sought again this often.
const RETRY: Duration = Duration::from_secs(15);
const MOST_ENTRIES: usize = 8192;
const MOST_CONFIG_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq)]
struct Named {
    pod: Option<String>,
    namespace: Option<String>,
    container: Option<String>,
}

/// A container's id and a pod's UID, at least one of which is there.
type Key = (Option<String>, Option<String>);

#[derive(Default)]
pub struct Names {
    /// With when each was sought.
    known: FxHashMap<Key, (Named, Instant)>,
    /// The files are on a mount that hangs.
    is_stuck: bool,
}

impl Names {
    /// Names all that run, and forgets the others.
    pub fn fill<'a>(&mut self, all: impl Iterator<Item = &'a mut Listed>) {
        let key = |it: &Listed| (it.container.clone(), it.pod.clone());
        let contained = Vec::from_iter(all.filter(|it| it.container.is_some() || it.pod.is_some()));
        let keys = rustc_hash::FxHashSet::from_iter(contained.iter().map(|it| key(it)));
        self.known.retain(|key, (named, at)| {
            keys.contains(key) && (named.container.is_some() || at.elapsed() < RETRY)
        });
        let new = Vec::from_iter(keys.into_iter().filter(|key| !self.known.contains_key(key)));
        if !new.is_empty() && !self.is_stuck {
            let found = errand(|| seek(&ROOTS.map(PathBuf::from), new));
            self.is_stuck = found.is_err();
            self.known.extend(
                found.into_iter().flatten().map(|(key, named)| (key, (named, Instant::now()))),
            );
        }
        for listed in contained {
            let Named { pod, namespace, container } =
                self.known.get(&key(listed)).map(|it| it.0.clone()).unwrap_or_default();
            (listed.pod_name, listed.pod_namespace, listed.container_name) =
                (pod, namespace, container);
        }
    }
}

fn seek(roots: &[PathBuf], keys: Vec<Key>) -> Vec<(Key, Named)> {
    let list = |folder: &str| {
        let entries =
            roots.iter().flat_map(|root| fs::read_dir(root.join(folder))).flatten().flatten();
        Vec::from_iter(
            entries.take(MOST_ENTRIES).map(|it| it.file_name().to_string_lossy().into_owned()),
        )
    };
    let (logs, pods) = (list("var/log/containers"), list("var/log/pods"));
    let name = |(id, uid): &Key| {
        let by_log = || logs.iter().find_map(|log| of_log(log, id.as_ref()?));
        let by_pod = || pods.iter().find_map(|folder| of_pod(folder, uid.as_ref()?));
        let by_docker = || roots.iter().find_map(|root| of_docker(root, id.as_ref()?));
        by_log().or_else(by_pod).or_else(by_docker).unwrap_or_default()
    };
    keys.into_iter().map(|key| (key.clone(), name(&key))).collect()
}

/// `POD_NAMESPACE_CONTAINER-ID.log`. None of the names can have an underscore.
fn of_log(file: &str, id: &str) -> Option<Named> {
    let mut names = file
        .strip_suffix(".log")?
        .strip_suffix(id)?
        .strip_suffix('-')?
        .split('_')
        .map(str::to_owned);
    Some(Named { pod: names.next(), namespace: names.next(), container: Some(names.next()?) })
}

/// `NAMESPACE_POD_UID`.
fn of_pod(folder: &str, uid: &str) -> Option<Named> {
    let (namespace, pod) = folder.strip_suffix(uid)?.strip_suffix('_')?.split_once('_')?;
    Some(Named {
        pod: Some(pod.to_owned()),
        namespace: Some(namespace.to_owned()),
        container: None,
    })
}

fn of_docker(root: &Path, id: &str) -> Option<Named> {
    let path = root.join("var/lib/docker/containers").join(id).join("config.v2.json");
    let file = std::io::BufReader::new(File::open(path).ok()?.take(MOST_CONFIG_BYTES));
    let config: serde_json::Value = serde_json::from_reader(file).ok()?;
    Some(Named {
        container: Some(config["Name"].as_str()?.trim_start_matches('/').to_owned()),
        ..Named::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_kubelets_and_dockers_files() {
        let root = tempfile::tempdir().unwrap();
        let files = [
            ("var/log/containers/web-7d9f_shop_app-server-aa11.log", ""),
            ("var/log/pods/shop_web-7d9f_12-34/app-server/0.log", ""),
            ("var/lib/docker/containers/cc33/config.v2.json", r#"{"Name": "/cache"}"#),
        ];
        for (path, text) in files.map(|(path, text)| (root.path().join(path), text)) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let names = |id: &str, uid: Option<&str>| {
            let key = (Some(id.to_owned()), uid.map(str::to_owned));
            let Named { pod, namespace, container } =
                seek(&[root.path().to_owned()], vec![key]).remove(0).1;
            [pod, namespace, container].map(Option::unwrap_or_default)
        };
        assert_eq!(names("aa11", Some("12-34")), ["web-7d9f", "shop", "app-server"]);
        assert_eq!(names("bb22", Some("12-34")), ["web-7d9f", "shop", ""]);
        assert_eq!(names("cc33", None), ["", "", "cache"]);
        assert_eq!(names("a11", None), ["", "", ""]);
    }
}
