//! A model server on loopback. It plays scripted replies in all three wire formats, and refuses
//! the histories that the real APIs refuse. A refusal fails the test when the server is dropped.

mod history;
mod stream;
mod vendors;

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Wire {
    Messages,
    Chat,
    Responses,
}

impl Wire {
    pub const ALL: [Self; 3] = [Self::Messages, Self::Chat, Self::Responses];

    /// The `--provider` that speaks it.
    pub fn provider(self) -> &'static str {
        match self {
            Self::Messages => "anthropic",
            Self::Chat => "openai",
            Self::Responses => "openai-responses",
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Reply {
    thinking: Option<String>,
    text: Option<String>,
    /// Names, and arguments as JSON text.
    calls: Vec<(String, String)>,
    hits_output_limit: bool,
    /// Sent as they are, in the place of all the above.
    events: Option<Vec<Value>>,
    prompt_tokens: Option<usize>,
    fault: Option<Fault>,
    delay: Duration,
}

#[derive(Debug, Clone)]
enum Fault {
    Status(u16, Value, String),
    /// The connection closes before the stream's last events.
    Cut,
    /// The last events never come. With `true`, keep-alives do.
    Stall(bool),
}

pub fn say(text: &str) -> Reply {
    Reply { text: Some(text.to_owned()), ..Reply::default() }
}

pub fn call(name: &str, input: Value) -> Reply {
    Reply::default().and(name, input)
}

pub fn verdict(is_met: bool, reason: &str) -> Reply {
    call("verdict", json!({"met": is_met, "reason": reason}))
}

/// It only refuses failing tests for an item whose title does not mention tests.
fn trusting_reviewer(request: &Request) -> Reply {
    let text = request.text();
    let title = text.split("# The item\n").nth(1).and_then(|item| item.lines().next());
    if text.contains("only adds tests that fail") && !title.unwrap_or_default().contains("tests") {
        return verdict(false, "The item asks for code.");
    }
    verdict(true, "It does what the item asks.")
}

impl Reply {
    pub fn error(status: u16, kind: &str, message: &str) -> Self {
        Self::refusal(status, json!({"type": "error", "error": {"type": kind, "message": message}}))
    }

    pub fn refusal(status: u16, body: Value) -> Self {
        Self { fault: Some(Fault::Status(status, body, "0".to_owned())), ..Self::default() }
    }

    /// A stream as one vendor writes it.
    pub fn of_events(events: impl IntoIterator<Item = Value>) -> Self {
        Self { events: Some(events.into_iter().collect()), ..Self::default() }
    }

    /// The server counts so many tokens in the prompt, as it does if it has left out a part.
    pub fn counting(self, prompt_tokens: usize) -> Self {
        Self { prompt_tokens: Some(prompt_tokens), ..self }
    }

    pub fn retry_after(mut self, seconds: &str) -> Self {
        if let Some(Fault::Status(_, _, wait)) = &mut self.fault {
            seconds.clone_into(wait);
        }
        self
    }

    pub fn and(self, name: &str, input: Value) -> Self {
        self.and_raw(name, &input.to_string())
    }

    pub fn and_raw(mut self, name: &str, arguments: &str) -> Self {
        self.calls.push((name.to_owned(), arguments.to_owned()));
        self
    }

    pub fn thinking(self, thinking: &str) -> Self {
        Self { thinking: Some(thinking.to_owned()), ..self }
    }

    pub fn at_output_limit(self) -> Self {
        Self { hits_output_limit: true, ..self }
    }

    /// Other requests are served meanwhile.
    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    pub fn cut(self) -> Self {
        Self { fault: Some(Fault::Cut), ..self }
    }

    pub fn stalled(self, with_keep_alives: bool) -> Self {
        Self { fault: Some(Fault::Stall(with_keep_alives)), ..self }
    }
}

/// A request as it arrived.
#[derive(Debug, Clone)]
pub struct Request {
    pub wire: Wire,
    pub path: String,
    /// One a line, with their names in lower case.
    pub headers: String,
    pub body: Value,
}

impl Request {
    pub fn history(&self) -> &[Value] {
        self.body[if self.wire == Wire::Responses { "input" } else { "messages" }]
            .as_array()
            .map_or(&[], Vec::as_slice)
    }

    /// A summary or a reflection, for which the model has no tools.
    pub fn is_aside(&self) -> bool {
        self.body["tools"].as_array().is_none_or(Vec::is_empty)
    }

    /// Vertex has it in the path.
    pub fn model(&self) -> Option<&str> {
        match self.path.strip_suffix(":streamRawPredict") {
            Some(path) => path.rsplit('/').next(),
            None => self.body["model"].as_str(),
        }
    }

    pub fn tool_names(&self) -> Vec<&str> {
        let tools = self.body["tools"].as_array().into_iter().flatten();
        tools.filter_map(|tool| tool.get("function").unwrap_or(tool)["name"].as_str()).collect()
    }

    /// The size that the server reports.
    pub fn tokens(&self) -> usize {
        self.body.to_string().len() / 4
    }

    /// The text of every tool result, in order.
    pub fn results(&self) -> Vec<String> {
        history::items(self).into_iter().filter_map(history::Item::into_result_text).collect()
    }

    pub fn last_result(&self) -> String {
        self.results().pop().expect("the request holds no tool result")
    }

    /// Every string in the body, one a line.
    pub fn text(&self) -> String {
        history::strings(&self.body)
    }
}

type Script = dyn FnMut(&Request) -> Reply + Send;

pub struct Server {
    address: SocketAddr,
    state: Arc<State>,
}

struct State {
    script: Mutex<Box<Script>>,
    /// Answers the reviews of autodev's items, which are kept apart from the other requests.
    reviewer: Mutex<Box<Script>>,
    requests: Mutex<Vec<Request>>,
    reviews: Mutex<Vec<Request>>,
    complaints: Mutex<Vec<String>>,
    /// What a GET of each path returns.
    pages: Mutex<BTreeMap<String, Value>>,
    is_closed: AtomicBool,
    is_forgetful: AtomicBool,
}

impl Server {
    pub fn playing(replies: impl IntoIterator<Item = Reply>) -> Self {
        let mut replies = replies.into_iter().collect::<Vec<_>>().into_iter();
        Self::answering(move |_| {
            replies.next().unwrap_or_else(|| {
                Reply::error(400, "invalid_request_error", "the script has run out")
            })
        })
    }

    pub fn answering(script: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let script: Mutex<Box<Script>> = Mutex::new(Box::new(script));
        let state = Arc::new(State {
            script,
            reviewer: Mutex::new(Box::new(trusting_reviewer)),
            requests: Mutex::default(),
            reviews: Mutex::default(),
            complaints: Mutex::default(),
            pages: Mutex::default(),
            is_closed: AtomicBool::new(false),
            is_forgetful: AtomicBool::new(false),
        });
        let server = Self { address: listener.local_addr().unwrap(), state: state.clone() };
        thread::spawn(move || {
            for connection in listener
                .incoming()
                .flatten()
                .take_while(|_| !state.is_closed.load(Ordering::Relaxed))
            {
                let state = state.clone();
                thread::spawn(move || state.serve(connection));
            }
        });
        server
    }

    /// Remembers only the last request, for very long runs.
    pub fn forgetful(script: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let server = Self::answering(script);
        server.state.is_forgetful.store(true, Ordering::Relaxed);
        server
    }

    /// In the place of one that believes the coder.
    pub fn with_reviewer(self, script: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        *self.state.reviewer.lock().unwrap() = Box::new(script);
        self
    }

    pub fn reviews(&self) -> Vec<Request> {
        self.state.reviews.lock().unwrap().clone()
    }

    /// Any other GET gets a 404. None counts as a request.
    pub fn with_page(self, path: &str, body: Value) -> Self {
        self.state.pages.lock().unwrap().insert(path.to_owned(), body);
        self
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.requests.lock().unwrap().clone()
    }

    pub fn request_count(&self) -> usize {
        self.state.requests.lock().unwrap().len()
    }

    pub fn last_request(&self) -> Request {
        self.state.requests.lock().unwrap().last().expect("no request arrived").clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.state.is_closed.store(true, Ordering::Relaxed);
        drop(TcpStream::connect(self.address));
        let complaints = self.state.complaints.lock().unwrap();
        assert!(complaints.is_empty() || thread::panicking(), "invalid requests: {complaints:#?}");
    }
}

impl State {
    fn serve(&self, mut connection: TcpStream) -> io::Result<()> {
        connection.set_nodelay(true)?;
        let request = read_request(&mut connection)?;
        if request.body.is_null() {
            let path = request.path.split('?').next().unwrap();
            return match self.pages.lock().unwrap().get(path) {
                Some(page) => send_json(connection, 200, page, "0"),
                None => send_json(connection, 404, &json!({"error": "no such page"}), "0"),
            };
        }
        let tools = request.tool_names();
        let is_review = tools.contains(&"verdict") && !tools.contains(&"run_command");
        let script = if is_review { &self.reviewer } else { &self.script };
        let reply = match history::check(&request).and_then(|()| vendors::check(&request)) {
            Ok(()) => (script.lock().unwrap())(&request),
            Err(complaint) => {
                self.complaints
                    .lock()
                    .unwrap()
                    .push(format!("{complaint}: {}", json!(request.history())));
                Reply::error(400, "invalid_request_error", &complaint)
            }
        };
        let mut requests = if is_review { &self.reviews } else { &self.requests }.lock().unwrap();
        let (opening, closing) = stream::events(&request, &reply, requests.len());
        if let Some(earlier) =
            requests.last_mut().filter(|_| self.is_forgetful.load(Ordering::Relaxed))
        {
            earlier.body = Value::Null;
        }
        requests.push(request);
        drop(requests);
        thread::sleep(reply.delay);

        if let Some(Fault::Status(status, body, wait)) = &reply.fault {
            return send_json(connection, *status, body, wait);
        }
        connection.write_all(format!("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n{opening}").as_bytes())?;
        match reply.fault {
            Some(Fault::Stall(true)) => loop {
                connection.write_all(b": keep-alive\n\n")?;
                thread::sleep(Duration::from_millis(20));
            },
            Some(Fault::Stall(false)) => connection.read(&mut [0]).map(drop),
            Some(_) => Ok(()),
            None => connection.write_all(closing.as_bytes()),
        }
    }
}

fn send_json(mut connection: TcpStream, status: u16, body: &Value, wait: &str) -> io::Result<()> {
    write!(
        connection,
        "HTTP/1.1 {status} Scripted\r\ncontent-type: application/json\r\nretry-after: {wait}\r\nconnection: close\r\n\r\n{body}"
    )
}

/// The body of a GET is null.
fn read_request(connection: &mut TcpStream) -> io::Result<Request> {
    let mut bytes = Vec::new();
    loop {
        let mut buffer = [0; 1 << 16];
        match connection.read(&mut buffer)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            length => bytes.extend(&buffer[..length]),
        }
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut head = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(head_length) = head.parse(&bytes).unwrap() else { continue };
        let headers: Vec<_> = head
            .headers
            .iter()
            .map(|header| {
                format!("{}: {}", header.name.to_lowercase(), String::from_utf8_lossy(header.value))
            })
            .collect();
        let length: usize = headers
            .iter()
            .find_map(|header| header.strip_prefix("content-length: "))
            .map_or(0, |length| length.parse().unwrap());
        if let Some(body) = bytes.get(head_length..head_length + length) {
            let path = head.path.unwrap().to_owned();
            let wire = match path.split('?').next().unwrap().rsplit('/').next() {
                Some("completions") => Wire::Chat,
                Some("responses") => Wire::Responses,
                _ => Wire::Messages,
            };
            return Ok(Request {
                wire,
                path,
                headers: headers.join("\n"),
                body: if body.is_empty() { Value::Null } else { serde_json::from_slice(body)? },
            });
        }
    }
}
