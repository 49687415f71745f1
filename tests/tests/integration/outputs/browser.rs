//! Headless Chromium, driven through its debugging pipe, so that no port is opened.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --remote-debugging-pipe --window-size=1280,900";
const LIMIT: Duration = Duration::from_secs(120);

pub struct Browser {
    child: Child,
    pipe: BufReader<UnixStream>,
    session: Option<Value>,
    calls: u64,
    events: Vec<Value>,
    folder: TempDir,
}

impl Browser {
    pub fn open(page: &Path) -> Browser {
        let folder = tempfile::tempdir().unwrap();
        let (ours, theirs) = UnixStream::pair().unwrap();
        ours.set_read_timeout(Some(LIMIT)).unwrap();
        // It reads descriptor 3, and writes 4.
        let mut command = Command::new("sh");
        command
            .args(["-c", r#"exec "$@" 3<&0 4<&0 </dev/null"#, "sh"])
            .arg(env!("CHROMIUM"))
            .args(FLAGS.split(' '));
        command.arg(format!("--user-data-dir={}", folder.path().join("profile").display()));
        command.env("TMPDIR", folder.path());
        // SAFETY: `geteuid` takes nothing and can't fail.
        if unsafe { libc::geteuid() } == 0 {
            command.arg("--no-sandbox");
        }
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        let child = command.spawn().unwrap();
        drop(command);
        let mut browser = Browser {
            child,
            pipe: BufReader::new(ours),
            session: None,
            calls: 0,
            events: Vec::new(),
            folder,
        };

        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let mut attached =
            browser.call("Target.attachToTarget", json!({ "targetId": target["targetId"], "flatten": true }));
        browser.session = Some(attached["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        let copy = browser.folder.path().join("page.html");
        std::fs::copy(page, &copy).unwrap();
        browser.call("Page.navigate", json!({ "url": format!("file://{}", copy.display()) }));
        browser.eval("new Promise((done) => document.readyState === 'complete' ? done() : addEventListener('load', () => done()))");
        browser
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({ "id": self.calls, "method": method, "params": params });
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        self.pipe.get_mut().write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            self.pipe.read_until(0, &mut bytes).expect("an answer from the browser");
            assert_eq!(bytes.pop(), Some(0), "the browser ended");
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    pub fn eval(&mut self, expression: &str) -> Value {
        let params = json!({ "expression": expression, "returnByValue": true, "awaitPromise": true });
        let mut answer = self.call("Runtime.evaluate", params);
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {answer}");
        answer["result"]["value"].take()
    }

    pub fn text(&mut self, selector: &str) -> String {
        self.eval(&format!("document.querySelector('{selector}').textContent")).as_str().unwrap().into()
    }

    pub fn focus(&mut self, selector: &str) {
        self.eval(&format!("document.querySelector('{selector}').focus()"));
    }

    /// At a part of the element's width, and so many pixels from its top.
    pub fn click(&mut self, selector: &str, across: f64, down: u32) {
        let point = self.eval(&format!(
            "{{ const it = document.querySelector('{selector}'); it.scrollIntoView({{ block: 'center' }});
               const box = it.getBoundingClientRect(); [box.left + box.width * {across}, box.top + {down}] }}"
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            let event =
                json!({ "type": kind, "x": point[0], "y": point[1], "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// Such as `Enter` or `Shift+ArrowRight`.
    pub fn press(&mut self, keys: &str) {
        let (modifiers, key) = keys.strip_prefix("Shift+").map_or((0, keys), |key| (8, key));
        for kind in ["keyDown", "keyUp"] {
            self.call("Input.dispatchKeyEvent", json!({ "type": kind, "key": key, "modifiers": modifiers }));
        }
    }

    /// Replaces what the focused field has.
    pub fn fill(&mut self, text: &str) {
        self.eval("document.activeElement.select()");
        self.call("Input.insertText", json!({ "text": text }));
    }

    pub fn choose(&mut self, selector: &str, value: &str) {
        self.eval(&format!(
            "{{ const it = document.querySelector('{selector}'); it.value = '{value}'; it.dispatchEvent(new Event('change')) }}"
        ));
    }

    /// Errors in scripts, breaches of the page's policy, dialogs, and requests for anything but the page.
    pub fn complaints(&mut self) -> Vec<&Value> {
        self.eval("0");
        let complains = |event: &&Value| match event["method"].as_str().unwrap_or_default() {
            "Runtime.exceptionThrown" | "Log.entryAdded" | "Page.javascriptDialogOpening" => true,
            "Network.requestWillBeSent" => {
                let url = event["params"]["request"]["url"].as_str().unwrap();
                !(url.starts_with("file://") && url.ends_with("/page.html") || url.starts_with("data:"))
            }
            _ => false,
        };
        self.events.iter().filter(complains).collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // SAFETY: takes no pointer. The child is not reaped, so the id is still its group's.
        unsafe { libc::killpg(self.child.id() as libc::pid_t, libc::SIGKILL) };
        let _ = self.child.wait();
    }
}
