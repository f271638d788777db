//! Headless Chromium, driven by the DevTools protocol over a pair of pipes.

use std::{
    io::{BufRead, BufReader, Write},
    os::{fd::OwnedFd, unix::net::UnixStream},
    process::{Child, Command, Stdio},
    time::Duration,
};

use memleak_tests::wait_for;
use serde_json::{Value, json};
use tempfile::TempDir;

/// Chromium reads descriptor 3 and writes descriptor 4.
const LAUNCH: &str = r#"exec chromium "$@" 3<&0 4>&0 </dev/null"#;

const FLAGS: &[&str] = &[
    "--headless",
    "--remote-debugging-pipe",
    // Chromium refuses to run as root with its sandbox, and it opens only our own pages here.
    "--no-sandbox",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--disable-extensions",
    "--disable-gpu",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1400,1000",
];

pub struct Browser {
    child: Child,
    pipe: BufReader<UnixStream>,
    page: Option<Value>,
    last_id: u64,
    /// Console errors, uncaught exceptions and dialogs.
    pub errors: Vec<String>,
    /// The URL of every request that the page made.
    pub requests: Vec<String>,
    /// Whether a request that fails is no error, as while the daemon is away.
    pub requests_may_fail: bool,
    _profile: TempDir,
}

impl Browser {
    pub fn open(url: &str) -> Self {
        let profile = tempfile::tempdir().unwrap();
        let (ours, theirs) = UnixStream::pair().unwrap();
        ours.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
        let child = Command::new("sh")
            .args(["-c", LAUNCH, "sh"])
            .args(FLAGS)
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .env("HOME", profile.path())
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let (pipe, errors, requests) = (BufReader::new(ours), Vec::new(), Vec::new());
        let mut browser = Self {
            child,
            pipe,
            page: None,
            last_id: 0,
            errors,
            requests,
            requests_may_fail: false,
            _profile: profile,
        };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": target["targetId"], "flatten": true});
        browser.page = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Log", "Network", "Page", "Runtime"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.go(url);
        browser
    }

    pub fn go(&mut self, url: &str) {
        self.call("Page.navigate", json!({"url": url}));
    }

    pub fn address(&mut self) -> String {
        self.eval("location.href").as_str().unwrap().to_owned()
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", size);
    }

    fn send(&mut self, method: &str, params: Value) -> std::io::Result<()> {
        self.last_id += 1;
        let mut request = json!({"id": self.last_id, "method": method, "params": params});
        if let Some(page) = &self.page {
            request["sessionId"] = page.clone();
        }
        self.pipe.get_mut().write_all(format!("{request}\0").as_bytes())
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params).expect("chromium runs; try `cargo xtask setup`");
        loop {
            let mut bytes = Vec::new();
            self.pipe.read_until(0, &mut bytes).expect("chromium answers");
            assert_eq!(bytes.pop(), Some(0), "chromium ended; try `cargo xtask setup`");
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            if message["id"] == self.last_id {
                return message["result"].take();
            }
            self.note(message["method"].as_str().unwrap_or_default(), &message["params"]);
        }
    }

    fn note(&mut self, event: &str, details: &Value) {
        match event {
            "Network.requestWillBeSent" => {
                self.requests.push(details["request"]["url"].as_str().unwrap().into())
            }
            "Log.entryAdded" if details["entry"]["level"] != "error" => {}
            "Log.entryAdded"
                if self.requests_may_fail && details["entry"]["source"] == "network" => {}
            "Log.entryAdded"
            | "Runtime.consoleAPICalled"
            | "Runtime.exceptionThrown"
            | "Page.javascriptDialogOpening" => {
                self.errors.push(details.to_string());
            }
            _ => {}
        }
    }

    /// The value of a JavaScript expression; null if it throws.
    pub fn eval(&mut self, expression: &str) -> Value {
        let params = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        self.call("Runtime.evaluate", params)["result"]["value"].take()
    }

    /// Waits for a visible element that matches `selector` and contains `text`, and returns `result` of
    /// it, a JavaScript expression in `e`.
    #[track_caller]
    fn with(&mut self, selector: &str, text: &str, result: &str) -> Value {
        let (selector, text) = (json!(selector), json!(text));
        let find = format!(
            "[...document.querySelectorAll({selector})]\
             .find(e => e.checkVisibility() && e.textContent.includes({text}))"
        );
        let expression = format!("(e => e && {result})({find})");
        wait_for(&format!("{text} in {selector}"), || {
            let value = self.eval(&expression);
            assert!(self.errors.is_empty(), "{:#?}", self.errors);
            (!value.is_null()).then_some(value)
        })
    }

    /// Waits for such an element, and returns all of its text.
    #[track_caller]
    pub fn see(&mut self, selector: &str, text: &str) -> String {
        self.with(selector, text, "e.innerText").as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn width(&mut self, selector: &str, text: &str) -> f64 {
        self.with(selector, text, "e.getBoundingClientRect().width").as_f64().unwrap()
    }

    pub fn count(&mut self, selector: &str) -> u64 {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        self.eval(&format!("{all}.filter(e => e.checkVisibility()).length")).as_u64().unwrap()
    }

    pub fn shows(&mut self, selector: &str) -> bool {
        self.count(selector) > 0
    }

    /// Types over whatever a table's search holds.
    #[track_caller]
    pub fn search(&mut self, table: &str, words: &str) {
        self.with(&format!("#{table}-search"), "", "(e.focus(), e.select(), true)");
        self.call("Input.insertText", json!({"text": words}));
    }

    /// Clicks with the mouse, so the element must really be on top.
    #[track_caller]
    pub fn click(&mut self, selector: &str, text: &str) {
        let note = format!(
            "window.hit = false; window.addEventListener('click', event => window.hit = \
             event.target.closest({})?.textContent.includes({}), {{capture: true, once: true}})",
            json!(selector),
            json!(text)
        );
        // A live page may be redrawn between aiming and pressing.
        wait_for("a click to land", || {
            self.eval(&note);
            self.aim_and_press(selector, text);
            (self.eval("window.hit") == true).then_some(())
        });
    }

    #[track_caller]
    fn aim_and_press(&mut self, selector: &str, text: &str) {
        let place = "(e.scrollIntoView({block: 'center'}), e.getBoundingClientRect().toJSON())";
        let place = self.with(selector, text, place);
        let middle = |start: &str, size: &str| {
            place[start].as_f64().unwrap() + place[size].as_f64().unwrap() / 2.0
        };
        let (x, y) = (middle("x", "width"), middle("y", "height"));
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// Presses a key, named as in `KeyboardEvent.key`.
    pub fn press(&mut self, key: &str) {
        let (code, text) = match key {
            "Tab" => (9, ""),
            "Enter" => (13, "\r"),
            _ => (0, if key.len() == 1 { key } else { "" }),
        };
        for kind in ["keyDown", "keyUp"] {
            let event =
                json!({"type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code});
            self.call("Input.dispatchKeyEvent", event);
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() && self.child.try_wait().is_ok_and(|it| it.is_none()) {
            let text = self.eval("document.body.innerText.slice(0, 3000)");
            eprintln!("The page says:\n{}", text.as_str().unwrap_or_default());
        }
        // Unlike a kill, this also ends its other processes before the profile is removed.
        self.page = None;
        if self.send("Browser.close", json!({})).is_err() || std::thread::panicking() {
            let _ = self.child.kill();
        }
        let _ = self.child.wait();
    }
}
