//! The connection to one tab: sends commands, and follows what the page does meanwhile.
//!
//! Commands have the types of `chromiumoxide`. Answers and events are read as JSON, because each version of
//! Chromium adds values to them that a fixed type would refuse.

use std::collections::HashMap;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::{browser, fetch, network, page, target};
use chromiumoxide::cdp::js_protocol::runtime;
use chromiumoxide::conn::Connection;
use chromiumoxide::types::{CallId, CdpJsonEventMessage, Command, Message, Response};
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use reqwest::Url;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::Failure;
use crate::base::text::one_line;

/// For the answer to a command, and for a page to load.
const TIMEOUT: Duration = Duration::from_secs(20);
/// A page has settled once it has sent no request for this long.
const QUIET: Duration = Duration::from_millis(120);
/// Some pages always have a request open.
const MAX_SETTLING: Duration = Duration::from_secs(2);
const MAX_REMARKS: usize = 20;
const MAX_REMARK_CHARS: usize = 300;
const FIRST_ERROR_STATUS: u64 = 400;

/// Decides about a request, given its address and whether it is for a whole page. The error is the reason.
pub(crate) type Filter =
    Box<dyn Fn(Url, bool) -> BoxFuture<'static, Result<(), String>> + Send + Sync>;

pub(super) struct Session {
    connection: Connection<CdpJsonEventMessage>,
    /// `None` while commands go to the browser, and not to the tab.
    id: Option<target::SessionId>,
    /// The tab's main frame.
    frame: String,
    filter: Option<Filter>,
    is_loading: bool,
    /// The method and the address of each that is under way.
    requests: HashMap<String, String>,
    pub(super) address: Option<Url>,
    pub(super) remarks: Vec<String>,
    /// Counts what the page has done outside its document.
    pub(super) activity: usize,
}

impl Session {
    pub(super) async fn open(address: &Url, proxy: String) -> Result<Self, Failure> {
        let connection = Connection::connect(address.as_str()).await;
        let mut session = Self {
            connection: connection.map_err(|error| Failure::Stuck(error.to_string()))?,
            id: None,
            frame: String::new(),
            filter: None,
            is_loading: false,
            requests: HashMap::new(),
            address: None,
            remarks: Vec::new(),
            activity: 0,
        };
        let context = target::CreateBrowserContextParams::builder().proxy_server(proxy);
        let context = session.call(context.build()).await?;
        let context = Some(browser::BrowserContextId::new(text(&context["browserContextId"])));
        let mut downloads =
            browser::SetDownloadBehaviorParams::new(browser::SetDownloadBehaviorBehavior::Deny);
        downloads.browser_context_id.clone_from(&context);
        session.call(downloads).await?;
        let mut tab = target::CreateTargetParams::new("about:blank");
        tab.browser_context_id = context;
        session.frame = text(&session.call(tab).await?["targetId"]).to_owned();
        let mut attach = target::AttachToTargetParams::new(session.frame.clone());
        attach.flatten = Some(true);
        session.id = Some(target::SessionId::new(text(&session.call(attach).await?["sessionId"])));
        session.call(page::EnableParams::default()).await?;
        session.call(page::SetInterceptFileChooserDialogParams::new(true)).await?;
        session.call(runtime::EnableParams::default()).await?;
        session.call(network::EnableParams::default()).await?;
        Ok(session)
    }

    /// It holds for the whole browser, and so for the frames and windows that a page opens.
    pub(super) async fn filter(&mut self, filter: Filter) -> Result<(), Failure> {
        if self.filter.replace(filter).is_some() {
            return Ok(());
        }
        let call = self.send(fetch::EnableParams::default(), None)?;
        self.answer_to(call).await.map(drop)
    }

    pub(super) async fn call(&mut self, command: impl Command) -> Result<Value, Failure> {
        let call = self.send(command, self.id.clone())?;
        self.answer_to(call).await
    }

    /// Follows the page for this long.
    pub(super) async fn listen(&mut self, time: Duration) -> Result<(), Failure> {
        let deadline = Instant::now() + time;
        while Instant::now() < deadline {
            self.receive(deadline).await?;
        }
        Ok(())
    }

    /// Waits until the page has loaded, and its requests have ended.
    pub(super) async fn settle(&mut self) -> Result<(), Failure> {
        let started = Instant::now();
        loop {
            let before = self.activity;
            self.listen(QUIET).await?;
            let is_busy = !self.requests.is_empty() || self.activity != before;
            if !self.is_loading && (!is_busy || started.elapsed() > MAX_SETTLING) {
                return Ok(());
            }
            if started.elapsed() > TIMEOUT {
                return Err(self.hang());
            }
        }
    }

    fn hang(&self) -> Failure {
        let mut message = format!("The page hangs: it has not loaded or answered in {TIMEOUT:?}.");
        message
            .extend(self.requests.values().min().map(|request| format!(" It waits for {request}")));
        Failure::Stuck(message)
    }

    fn send(
        &mut self,
        command: impl Command,
        to: Option<target::SessionId>,
    ) -> Result<CallId, Failure> {
        let sent = serde_json::to_value(&command).and_then(|parameters| {
            self.connection.submit_command(command.identifier(), to, parameters)
        });
        sent.map_err(|error| Failure::Stuck(error.to_string()))
    }

    async fn answer_to(&mut self, call: CallId) -> Result<Value, Failure> {
        let deadline = Instant::now() + TIMEOUT;
        while Instant::now() < deadline {
            if let Some(response) = self.receive(deadline).await?.filter(|it| it.id == call) {
                return match response.error {
                    Some(error) => {
                        Err(Failure::Step(format!("The browser says: {}.", error.message)))
                    }
                    None => Ok(response.result.unwrap_or_default()),
                };
            }
        }
        Err(self.hang())
    }

    /// Takes in one message, unless the deadline comes first. Returns it if it is an answer.
    async fn receive(&mut self, deadline: Instant) -> Result<Option<Response>, Failure> {
        match timeout_at(deadline, self.connection.next()).await {
            Err(_) => {}
            Ok(Some(Ok(Message::Response(response)))) => return Ok(Some(response)),
            Ok(Some(Ok(Message::Event(event)))) => {
                self.follow(&event.method, &event.params).await?
            }
            // A page may print half of a surrogate pair, which is no JSON to us.
            Ok(Some(Err(chromiumoxide::error::CdpError::InvalidMessage(..)))) => {}
            Ok(Some(Err(_)) | None) => {
                return Err(Failure::Stuck("The browser has ended.".to_owned()));
            }
        }
        Ok(None)
    }

    async fn follow(&mut self, event: &str, details: &Value) -> Result<(), Failure> {
        let is_main = details["frameId"] == self.frame || details["frame"]["id"] == self.frame;
        match event {
            "Fetch.requestPaused" => self.decide(details).await?,
            "Inspector.targetCrashed" => {
                return Err(Failure::Stuck("The page has crashed.".to_owned()));
            }
            "Page.frameStartedLoading" if is_main => self.is_loading = true,
            "Page.domContentEventFired" => self.is_loading = false,
            "Page.frameStoppedLoading" if is_main => self.is_loading = false,
            "Page.frameNavigated" | "Page.navigatedWithinDocument" if is_main => {
                let address = details["url"].as_str().or(details["frame"]["url"].as_str());
                let address = details["frame"]["unreachableUrl"].as_str().or(address);
                self.address = Url::parse(address.unwrap_or_default()).ok().filter(Url::has_host);
            }
            "Page.javascriptDialogOpening" => {
                self.note_activity(format!(
                    "A dialog, which was accepted: {}",
                    text(&details["message"])
                ));
                self.send(page::HandleJavaScriptDialogParams::new(true), self.id.clone())?;
            }
            "Page.windowOpen" => self.note_activity(format!(
                "A new tab, which was not followed: {}",
                text(&details["url"])
            )),
            "Page.downloadWillBegin" => self.note_activity(format!(
                "A download, which was not saved: {}",
                text(&details["suggestedFilename"])
            )),
            "Page.fileChooserOpened" => {
                self.note_activity("A dialog to choose a file, which was closed.".to_owned())
            }
            "Runtime.exceptionThrown" => {
                let exception = &details["exceptionDetails"];
                let description = exception["exception"]["description"].as_str();
                self.remark(format!(
                    "Uncaught: {}",
                    description.unwrap_or(text(&exception["text"]))
                ));
            }
            "Runtime.consoleAPICalled" if details["type"] == "error" => {
                let values = details["args"].as_array().into_iter().flatten();
                let words =
                    values.map(|it| it["value"].as_str().unwrap_or(text(&it["description"])));
                self.remark(format!("Console error: {}", Vec::from_iter(words).join(" ")));
            }
            _ => self.follow_request(event, details),
        }
        Ok(())
    }

    fn follow_request(&mut self, event: &str, details: &Value) {
        let id = text(&details["requestId"]);
        let request = &details["request"];
        let mut failure = None;
        match event {
            // The browser asks for an icon by itself, and a stream of events never ends.
            "Network.requestWillBeSent"
                if !text(&request["url"]).ends_with("/favicon.ico")
                    && details["type"] != "EventSource" =>
            {
                self.requests.insert(
                    id.to_owned(),
                    format!("{} {}", text(&request["method"]), text(&request["url"])),
                );
            }
            "Network.responseReceived" => match details["response"]["status"].as_u64() {
                Some(status @ FIRST_ERROR_STATUS..) => failure = Some(format!("status {status}")),
                _ => self.activity += usize::from(self.requests.contains_key(id)),
            },
            "Network.loadingFailed" if details["canceled"] != true => {
                failure = Some(text(&details["errorText"]).to_owned())
            }
            "Network.loadingFinished" | "Network.loadingFailed" => drop(self.requests.remove(id)),
            _ => {}
        }
        if let Some(failure) = failure
            && let Some(request) = self.requests.remove(id)
        {
            self.remark(format!("Failed request ({failure}): {request}"));
        }
    }

    async fn decide(&mut self, paused: &Value) -> Result<(), Failure> {
        let id = fetch::RequestId::new(text(&paused["requestId"]));
        let mut decision = Ok(());
        if let Some(filter) = &self.filter
            && let Ok(url) = Url::parse(text(&paused["request"]["url"]))
        {
            decision = filter(url, paused["resourceType"] == "Document").await;
        }
        match decision {
            Ok(()) => self.send(fetch::ContinueRequestParams::new(id), None)?,
            Err(reason) => {
                self.remark(reason);
                self.send(
                    fetch::FailRequestParams::new(id, network::ErrorReason::BlockedByClient),
                    None,
                )?
            }
        };
        Ok(())
    }

    fn note_activity(&mut self, remark: String) {
        self.activity += 1;
        self.remark(remark);
    }

    fn remark(&mut self, remark: String) {
        let remark = one_line(&remark, MAX_REMARK_CHARS);
        if self.remarks.len() < MAX_REMARKS && !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
