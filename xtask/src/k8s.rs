//! Has a real kube-apiserver, started here on loopback, judge the Kubernetes manifests.

use std::{
    fs::{self, File},
    net::TcpListener,
    path::Path,
    process::{Child, Command, Stdio},
    thread::sleep,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::shell::{on_path, read, run, step};

const MANIFESTS: &str = "deploy/kubernetes/memleak.yaml";

struct Server(Child);

impl Server {
    fn start(program: &str, dir: &Path, args: &[String]) -> Result<Self> {
        let log = File::create(dir.join(format!("{program}.log")))?;
        let mut command = Command::new(program);
        command.current_dir(dir).args(args).stdout(Stdio::null()).stderr(log);
        Ok(Self(command.spawn().with_context(|| format!("cannot start {program}"))?))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

pub fn check() -> Result<()> {
    for program in ["etcd", "kube-apiserver", "kubectl", "openssl"] {
        ensure!(
            on_path(program),
            "{program} is not on PATH; conda-forge has etcd, kubernetes-server, kubernetes-client and openssl"
        );
    }
    let folder = tempfile::tempdir()?;
    let dir = folder.path();
    let token = fs::read_to_string("/proc/sys/kernel/random/uuid")?.trim().to_owned();
    fs::write(dir.join("tokens.csv"), format!("{token},admin,1,system:masters\n"))?;
    read(Command::new("openssl").args(["genrsa", "-out"]).arg(dir.join("accounts.key")))?;

    step("starting etcd and kube-apiserver on loopback");
    let (port, _servers) = start(dir)?;
    let kubectl = |args: &[&str]| {
        let mut command = Command::new("kubectl");
        command.args(["--kubeconfig=/dev/null", "--warnings-as-errors", "--token", &token]);
        command.arg(format!("--server=https://127.0.0.1:{port}")).arg("--cache-dir").arg(dir);
        command.arg("--certificate-authority").arg(dir.join("apiserver.crt")).args(args);
        command
    };
    let ready = |_: &u32| {
        sleep(Duration::from_millis(500));
        kubectl(&["get", "--raw=/readyz"]).output().is_ok_and(|output| output.status.success())
    };
    (0..240).find(ready).with_context(|| {
        let log = fs::read_to_string(dir.join("kube-apiserver.log")).unwrap_or_default();
        format!("kube-apiserver did not become ready:\n{log}")
    })?;
    run(&mut kubectl(&["version"]))?;

    // A dry run cannot see a namespace that it only pretended to make.
    let apply = ["apply", "--validate=strict", "--filename", MANIFESTS];
    run(kubectl(&apply).arg("--selector=pod-security.kubernetes.io/enforce"))?;
    run(&mut kubectl(&["create", "serviceaccount", "default", "--namespace=memleak"]))?;
    step("the manifests, in a server-side dry run");
    let accepted = read(kubectl(&apply).args(["--dry-run=server", "--output=json"]))?;

    // Pod security is enforced on pods, not on what makes them.
    step("the DaemonSet's pod, likewise");
    let accepted: Value = serde_json::from_str(&accepted)?;
    let mut items = accepted["items"].as_array().into_iter().flatten();
    let set = items.find(|item| item["kind"] == "DaemonSet").context("there is no DaemonSet")?;
    let pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "memleak", "namespace": set["metadata"]["namespace"]},
        "spec": set["spec"]["template"]["spec"],
    });
    fs::write(dir.join("pod.json"), pod.to_string())?;
    run(kubectl(&["create", "--dry-run=server", "--filename"]).arg(dir.join("pod.json")))
}

fn start(dir: &Path) -> Result<(u16, [Server; 2])> {
    let [client, peer, api] = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0"));
    let port = |listener: std::io::Result<TcpListener>| listener?.local_addr().map(|it| it.port());
    let (client, peer, api) = (port(client)?, port(peer)?, port(api)?);
    let words = |text: String| text.split_whitespace().map(String::from).collect::<Vec<_>>();
    let etcd = words(format!(
        "--data-dir=etcd --listen-client-urls=http://127.0.0.1:{client}
         --advertise-client-urls=http://127.0.0.1:{client} --listen-peer-urls=http://127.0.0.1:{peer}
         --initial-advertise-peer-urls=http://127.0.0.1:{peer}
         --initial-cluster=default=http://127.0.0.1:{peer}"
    ));
    let apiserver = words(format!(
        "--etcd-servers=http://127.0.0.1:{client} --bind-address=127.0.0.1 --secure-port={api}
         --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --cert-dir=.
         --token-auth-file=tokens.csv --authorization-mode=RBAC --service-cluster-ip-range=10.0.0.0/24
         --service-account-issuer=https://localhost --service-account-key-file=accounts.key
         --service-account-signing-key-file=accounts.key"
    ));
    let etcd = Server::start("etcd", dir, &etcd)?;
    Ok((api, [Server::start("kube-apiserver", dir, &apiserver)?, etcd]))
}
