//! Drives a real Chromium, for the model's tool and for the walks that autodev plays.
//!
//! [`launch`] starts the program, [`session`] talks to it, [`tree`] turns a page into lines, and a
//! [`Browser`] takes [`Step`]s as a person would.

mod launch;
mod session;
mod step;
mod tree;

use std::path::Path;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chromiumoxide::cdp::browser_protocol::input::{
    DispatchKeyEventParams, DispatchKeyEventType, DispatchMouseEventParams, DispatchMouseEventType,
    InsertTextParams, MouseButton,
};
use chromiumoxide::cdp::browser_protocol::{accessibility, dom, emulation, page};
use chromiumoxide::cdp::js_protocol::runtime;
use reqwest::Url;
use serde_json::Value;
use tokio::time::Instant;

use self::launch::Process;
pub use self::launch::{HOW_TO_GET, find};
pub(crate) use self::session::Filter;
use self::session::Session;
pub use self::step::{Step, WrittenStep};
pub use self::tree::Tree;
use crate::shell::Shell;

/// The variable with the address from which a path such as `/login` starts.
pub const APP_VARIABLE: &str = "CODEAUTO_APP_URL";
pub const DESKTOP_WIDTH: u32 = 1280;
pub const PHONE_WIDTH: u32 = 390;
const WINDOW_HEIGHT: u32 = 800;
const MAX_PICTURE_HEIGHT: f64 = 2400.0;
const JPEG_QUALITY: i64 = 75;
/// How long a step waits for what it names.
const PATIENCE: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

const WATCH_SCRIPT: &str = include_str!("browser/watch.js");
const FILL_SCRIPT: &str = include_str!("browser/fill.js");

/// Each text is a sentence for whoever has asked for the step.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The page is not as the step needs it.
    #[error("{0}")]
    Step(String),
    /// The page or the browser has stopped answering, so this [`Browser`] is of no more use.
    #[error("{0}")]
    Stuck(String),
}

/// What became of a click.
#[derive(Debug, Clone)]
pub struct Click {
    /// The name of what was clicked.
    pub name: String,
    /// The page has changed, or has sent a request that succeeded, opened a dialog or the like.
    pub has_effect: bool,
}

/// One tab, with a profile that is thrown away. Dropping it ends the browser.
pub struct Browser {
    session: Session,
    process: Process,
    shell: Shell,
    /// Where a path starts, before any page is open.
    base: Option<Url>,
    width: u32,
}

impl Browser {
    /// Starts `program`, which in a run reaches only what the seal allows. The error is a sentence.
    pub async fn start(program: &Path, shell: &Shell, base: Option<Url>) -> Result<Self, String> {
        let (process, address) = Process::start(program, shell).await?;
        let opening = async {
            let mut session = Session::open(&address, launch::proxy(shell)).await?;
            session.call(page::AddScriptToEvaluateOnNewDocumentParams::new(WATCH_SCRIPT)).await?;
            let mut browser = Self { session, process, shell: shell.clone(), base, width: 0 };
            browser.resize(DESKTOP_WIDTH).await?;
            Ok(browser)
        };
        opening
            .await
            .map_err(|error: Failure| format!("{} does not work. {error}", program.display()))
    }

    pub(crate) fn is_running(&mut self) -> bool {
        self.process.is_running()
    }

    /// From now on, only the requests that it allows are sent.
    pub(crate) async fn filter(&mut self, filter: Filter) -> Result<(), Failure> {
        self.session.filter(filter).await
    }

    /// Where a path starts.
    pub(crate) fn address(&self) -> Option<&Url> {
        self.session.address.as_ref().or(self.base.as_ref())
    }

    pub async fn take(&mut self, step: &Step) -> Result<Option<Click>, Failure> {
        match step {
            Step::Open(address) => self.open(address).await?,
            Step::Click(target) => return self.click(target).await.map(Some),
            Step::Type { text, into } => self.fill(into, text).await?,
            Step::Press(key) => self.press(key).await?,
            Step::Expect(text) => self.expect(text, true).await?,
            Step::ExpectNo(text) => self.expect(text, false).await?,
            Step::Width(width) => self.resize(*width).await?,
        }
        Ok(None)
    }

    pub async fn tree(&mut self) -> Result<Tree, Failure> {
        let nodes = self.session.call(accessibility::GetFullAxTreeParams::default()).await?;
        let text = self.evaluate("document.body?.innerText").await?;
        let address = self.session.address.as_ref().map(Url::as_str).unwrap_or_default();
        Ok(Tree::new(address, &nodes, text.as_str().unwrap_or_default()))
    }

    /// The console's errors, the failed requests and the dialogs since the last call.
    pub fn take_remarks(&mut self) -> Vec<String> {
        std::mem::take(&mut self.session.remarks)
    }

    /// A JPEG of the page, at the window's width or at another.
    pub async fn picture(&mut self, width: Option<u32>) -> Result<Vec<u8>, Failure> {
        // No mask works on pixels.
        let text = self.tree().await?.to_string();
        if self.shell.redact(text.clone()) != text {
            return Err(Failure::Step(
                "The page shows a secret, so no picture is taken.".to_owned(),
            ));
        }
        let usual = self.width;
        self.resize(width.unwrap_or(usual)).await?;
        let metrics = self.session.call(page::GetLayoutMetricsParams::default()).await?;
        let height = metrics["cssContentSize"]["height"].as_f64().unwrap_or(WINDOW_HEIGHT.into());
        let height = height.min(MAX_PICTURE_HEIGHT);
        let clip = page::Viewport { x: 0.0, y: 0.0, width: self.width.into(), height, scale: 1.0 };
        let capture = page::CaptureScreenshotParams::builder()
            .format(page::CaptureScreenshotFormat::Jpeg)
            .quality(JPEG_QUALITY)
            .clip(clip)
            .capture_beyond_viewport(true);
        let picture = self.session.call(capture.build()).await?;
        self.resize(usual).await?;
        let bytes = STANDARD.decode(picture["data"].as_str().unwrap_or_default());
        bytes.map_err(|error| Failure::Step(format!("The picture is damaged: {error}.")))
    }

    async fn open(&mut self, address: &str) -> Result<(), Failure> {
        let url = step::resolve(address, self.address()).map_err(Failure::Step)?;
        let answer = self.session.call(page::NavigateParams::new(url.as_str())).await?;
        self.session.settle().await?;
        match answer["errorText"].as_str() {
            // The server has answered, and a page with an error's status is still a page.
            None | Some("" | "net::ERR_HTTP_RESPONSE_CODE_FAILURE") => Ok(()),
            Some(error) => Err(Failure::Step(format!("{url} cannot be opened: {error}."))),
        }
    }

    async fn click(&mut self, target: &str) -> Result<Click, Failure> {
        let (name, node) = self.wait_for(target, tree::CLICKABLE).await?;
        let scroll = dom::ScrollIntoViewIfNeededParams::builder().backend_node_id(node);
        self.session.call(scroll.build()).await?;
        let quads = dom::GetContentQuadsParams::builder().backend_node_id(node);
        let quads = self.session.call(quads.build()).await?;
        let corner = |index: usize| quads["quads"][0][index].as_f64();
        let (Some(left), Some(top), Some(right), Some(bottom)) =
            (corner(0), corner(1), corner(4), corner(5))
        else {
            return Err(Failure::Step(format!("{target} takes no room on the page.")));
        };
        let mouse =
            |kind| DispatchMouseEventParams::new(kind, left.midpoint(right), top.midpoint(bottom));
        self.session.call(mouse(DispatchMouseEventType::MouseMoved)).await?;
        let before = self.fingerprint().await?;
        for kind in [DispatchMouseEventType::MousePressed, DispatchMouseEventType::MouseReleased] {
            let button = Some(MouseButton::Left);
            self.session
                .call(DispatchMouseEventParams { button, click_count: Some(1), ..mouse(kind) })
                .await?;
        }
        self.session.settle().await?;
        let mut has_effect = self.fingerprint().await? != before;
        if !has_effect {
            // A page may answer only after a timer.
            self.session.listen(PATIENCE / 5).await?;
            has_effect = self.fingerprint().await? != before;
        }
        Ok(Click { name, has_effect })
    }

    /// It differs once the page has done anything.
    async fn fingerprint(&mut self) -> Result<(Value, usize), Failure> {
        Ok((self.evaluate("window.codeautoFingerprint?.()").await?, self.session.activity))
    }

    async fn fill(&mut self, target: &str, text: &str) -> Result<(), Failure> {
        let (_, node) = self.wait_for(target, tree::FIELDS).await?;
        let element = dom::ResolveNodeParams::builder().backend_node_id(node);
        let element = self.session.call(element.build()).await?;
        let mut call = runtime::CallFunctionOnParams::new(FILL_SCRIPT);
        call.object_id = element["object"]["objectId"].as_str().map(runtime::RemoteObjectId::new);
        call.arguments = Some(vec![runtime::CallArgument::builder().value(text).build()]);
        match self.session.call(call).await?["result"]["value"].as_str() {
            Some("filled") => {}
            Some("selected") if text.is_empty() => self.press("Delete").await?,
            Some("selected") => drop(self.session.call(InsertTextParams::new(text)).await?),
            _ => return Err(Failure::Step(format!("{target} does not take \"{text}\"."))),
        }
        self.session.settle().await
    }

    async fn press(&mut self, name: &str) -> Result<(), Failure> {
        let Some(key) = chromiumoxide::keys::get_key_definition(name) else {
            return Err(Failure::Step(format!(
                "There is no key {name}. Enter, Tab and ArrowDown are keys."
            )));
        };
        let text = key.text.or((key.key.len() == 1).then_some(key.key));
        for (kind, text) in
            [(DispatchKeyEventType::KeyDown, text), (DispatchKeyEventType::KeyUp, None)]
        {
            let mut event = DispatchKeyEventParams::new(kind);
            event.key = Some(key.key.to_owned());
            event.code = Some(key.code.to_owned());
            event.windows_virtual_key_code = Some(key.key_code);
            event.text = text.map(str::to_owned);
            self.session.call(event).await?;
        }
        self.session.settle().await
    }

    async fn expect(&mut self, text: &str, is_wanted: bool) -> Result<(), Failure> {
        let found = self.poll(|tree| (tree.shows(text) == is_wanted).then_some(())).await?;
        let state = if is_wanted { "does not show" } else { "still shows" };
        found.ok_or_else(|| Failure::Step(format!("After {PATIENCE:?} the page {state}: {text}")))
    }

    /// Returns its name and its node. One with one of these `roles` goes before any other.
    async fn wait_for(
        &mut self,
        target: &str,
        roles: &[&str],
    ) -> Result<(String, dom::BackendNodeId), Failure> {
        let found =
            self.poll(|tree| tree.find(target, roles).map(|it| (it.name.clone(), it.node))).await?;
        let missing = || Failure::Step(format!("After {PATIENCE:?} the page has no {target}."));
        found.map(|(name, node)| (name, dom::BackendNodeId::new(node))).ok_or_else(missing)
    }

    async fn poll<T>(&mut self, look: impl Fn(&Tree) -> Option<T>) -> Result<Option<T>, Failure> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let found = match self.tree().await {
                Ok(tree) => look(&tree),
                // The page is being replaced by the next.
                Err(Failure::Step(_)) => None,
                Err(stuck) => return Err(stuck),
            };
            if found.is_some() || Instant::now() > deadline {
                return Ok(found);
            }
            self.session.listen(POLL_INTERVAL).await?;
        }
    }

    async fn resize(&mut self, width: u32) -> Result<(), Failure> {
        if std::mem::replace(&mut self.width, width) == width {
            return Ok(());
        }
        let is_phone = width <= PHONE_WIDTH;
        let metrics =
            emulation::SetDeviceMetricsOverrideParams::new(width, WINDOW_HEIGHT, 1.0, is_phone);
        self.session.call(metrics).await?;
        self.session.listen(POLL_INTERVAL).await
    }

    async fn evaluate(&mut self, script: &str) -> Result<Value, Failure> {
        let mut answer = self.session.call(runtime::EvaluateParams::new(script)).await?;
        Ok(answer["result"]["value"].take())
    }
}

/// The address that `step` opens, if it opens one.
pub(crate) fn destination(step: &Step, base: Option<&Url>) -> Option<Url> {
    let Step::Open(address) = step else { return None };
    step::resolve(address, base).ok()
}
