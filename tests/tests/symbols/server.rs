//! A debuginfod server on loopback, which gives every request for one build id the same answer.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    path::Path,
    process::Command,
    sync::{Arc, Mutex},
};

use memleak_tests::run;
use rustls::{
    ServerConfig, ServerConnection, StreamOwned,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

pub struct Server {
    pub url: String,
    paths: Arc<Mutex<Vec<String>>>,
}

impl Server {
    pub fn start(build_id: &str, file: Vec<u8>) -> Self {
        Self::with(build_id, file, None)
    }

    /// Over TLS, certified by a new authority, whose own certificate becomes `ca.pem` in `folder`.
    pub fn secure(build_id: &str, file: Vec<u8>, folder: &Path) -> Self {
        let certify = |name: &str, options: &str| {
            let words = format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -config /dev/null \
                 -subj /CN={name} -keyout {name}.key -out {name}.pem {options}"
            );
            run(Command::new("openssl").args(words.split(' ')).current_dir(folder)).success();
        };
        certify("ca", "-addext basicConstraints=critical,CA:TRUE");
        certify("server", "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1");
        let chain = vec![CertificateDer::from_pem_file(folder.join("server.pem")).unwrap()];
        let key = PrivateKeyDer::from_pem_file(folder.join("server.key")).unwrap();
        #[allow(deprecated, reason = "it lacks post-quantum key exchange, as memleak's does")]
        let config = ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key);
        Self::with(build_id, file, Some(config.unwrap().into()))
    }

    fn with(build_id: &str, file: Vec<u8>, tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}/", listener.local_addr().unwrap());
        let paths = Arc::<Mutex<Vec<String>>>::default();
        let (known, log) = (format!("/buildid/{build_id}/debuginfo"), paths.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                match tls.clone().map(|tls| ServerConnection::new(tls).unwrap()) {
                    Some(tls) => answer(StreamOwned::new(tls, stream), &known, &file, &log),
                    None => answer(stream, &known, &file, &log),
                }
            }
        });
        Self { url, paths }
    }

    pub fn requests_for(&self, build_id: &str) -> usize {
        self.paths.lock().unwrap().iter().filter(|path| path.contains(build_id)).count()
    }
}

fn answer(mut stream: impl Read + Write, known: &str, file: &[u8], log: &Mutex<Vec<String>>) {
    let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    // A client that does not trust the server leaves without asking.
    let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { return };
    let (status, body) = if path == known { ("200 OK", file) } else { ("404 Not Found", &[][..]) };
    log.lock().unwrap().push(path.to_owned());
    let head =
        format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
    let _ = stream.write_all(&[head.as_bytes(), body].concat()).and_then(|()| stream.flush());
}
