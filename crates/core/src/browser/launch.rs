//! Finds an installed Chromium, and starts it without a window.

use std::io;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use codeauto_sys::process::{ProcessTree, find_program};
use reqwest::Url;
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::Instant;

use crate::base::Host;
use crate::base::text::both_ends;
use crate::shell::{Capture, Shell};

pub const HOW_TO_GET: &str = "Install Chromium or Chrome, as with `apt install chromium` or `brew install --cask google-chrome`, or name one in CHROME_PATH.";
const NAMES: [&str; 6] = [
    "google-chrome-stable",
    "google-chrome",
    "chromium",
    "chromium-browser",
    "chrome",
    "microsoft-edge",
];
const PLACES: [&str; 4] = [
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
];
/// Chromium calls its makers whatever it is told. So its own proxy leads nowhere, and only our tab gets a real one.
const OPTIONS: &str = "--headless --remote-debugging-port=0 --proxy-server=127.0.0.1:9 --no-first-run --disable-gpu --disable-quic \
    --disable-background-networking --disable-component-update --disable-sync --disable-breakpad --disable-dev-shm-usage \
    --disable-features=AutofillServerCommunication,OptimizationHints,PasswordLeakDetection,Translate \
    --password-store=basic --use-mock-keychain --hide-scrollbars --mute-audio --lang=en-US";
const START_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(20);
const MAX_LOG_CHARS: usize = 600;

/// One that the project has brought does not count, because it could report whatever it likes.
pub fn find(host: &Host) -> Option<PathBuf> {
    if let Some(named) = host.variable("CHROME_PATH") {
        return Some(host.absolute(named)).filter(|program| program.is_file());
    }
    let path = host.variable("PATH").unwrap_or_default();
    let installed = NAMES.iter().filter_map(|name| find_program(name, path.as_ref()));
    let mut all = installed.chain(PLACES.map(PathBuf::from));
    all.find(|program| program.is_file() && !program.starts_with(host.checkout()))
}

/// The proxy for pages, as Chromium wants it named.
pub(super) fn proxy(shell: &Shell) -> String {
    let variables = shell.variables(&[]);
    let named = ["HTTPS_PROXY", "https_proxy"]
        .iter()
        .find_map(|name| variables.get(std::ffi::OsStr::new(name)));
    let url = named.and_then(|value| Url::parse(value.to_str()?).ok()).filter(Url::has_host);
    let address = |url: Url| {
        Some(format!("{}://{}:{}", url.scheme(), url.host_str()?, url.port_or_known_default()?))
    };
    url.and_then(address).unwrap_or("direct://".to_owned())
}

pub(super) struct Process {
    tree: ProcessTree,
    /// It is removed after the program has been ended.
    _profile: TempDir,
}

impl Process {
    /// Also returns the address at which it takes commands. The error is a sentence.
    pub(super) async fn start(program: &Path, shell: &Shell) -> Result<(Self, Url), String> {
        let started = Self::try_start(program, shell).await;
        started.map_err(|error| format!("{} cannot be started: {error}", program.display()))
    }

    async fn try_start(program: &Path, shell: &Shell) -> io::Result<(Self, Url)> {
        let profile = tempfile::tempdir()?;
        let is_sealed = shell.sandbox.seal().is_some() && shell.sandbox.is_enforced();
        // Its own sandbox cannot start inside ours. Outside a run it keeps its own, which is the stronger.
        let shell = if is_sealed { shell.writing(profile.path()) } else { shell.without_sandbox() };
        let mut command = std::process::Command::new(program);
        command
            .args(OPTIONS.split(' '))
            .arg(format!("--user-data-dir={}", profile.path().display()));
        if is_sealed || codeauto_sys::is_root() {
            command.arg("--no-sandbox");
        }
        let mut command = shell.prepare(command, profile.path())?;
        // It makes a socket there, whose path has to be short.
        command.env("TMPDIR", profile.path());
        let log = Capture::new(profile.path().join("log"));
        let sink = log.clone();
        let tree = ProcessTree::spawn(command, move |bytes| sink.push(bytes))?;
        let mut process = Self { tree, _profile: profile };

        let deadline = Instant::now() + START_TIMEOUT;
        loop {
            let text = log.text();
            let line = text
                .split_once("DevTools listening on ")
                .and_then(|(_, rest)| rest.split_once('\n'));
            if let Some(address) = line.and_then(|(address, _)| Url::parse(address).ok()) {
                return Ok((process, reachable(address, &shell).await?));
            }
            if !process.is_running() || Instant::now() > deadline {
                let log = both_ends(&text, MAX_LOG_CHARS);
                return Err(io::Error::other(format!(
                    "it has ended, or is not ready after {START_TIMEOUT:?}. It says: {log}"
                )));
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    pub(super) fn is_running(&mut self) -> bool {
        matches!(self.tree.exit_status(), Ok(None)) || self.tree.has_survivors()
    }
}

/// `address` may be on a workspace's own loopback. Returns one on ours, which leads there for one connection.
async fn reachable(mut address: Url, shell: &Shell) -> io::Result<Url> {
    let inside = shell.sandbox.connect(address.port().unwrap_or_default())?;
    inside.set_nonblocking(true)?;
    inside.set_nodelay(true)?;
    let mut inside = TcpStream::from_std(inside)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let port = listener.local_addr()?.port();
    address.set_port(Some(port)).map_err(|()| io::Error::other("its address has no port"))?;
    tokio::spawn(async move {
        let (mut outside, _) = listener.accept().await?;
        outside.set_nodelay(true)?;
        tokio::io::copy_bidirectional(&mut outside, &mut inside).await
    });
    Ok(address)
}
