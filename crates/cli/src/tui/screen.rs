//! The terminal: taking it over and giving it back, its input, and when to draw.

use std::io::{self, IsTerminal, Stdout, Write, stdout};
use std::pin::{Pin, pin};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use codeauto_autodev::{Progress, Reporter};
use codeauto_core::CancellationToken;
use codeauto_core::internal::host::Host;
use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::terminal::{
    self, BeginSynchronizedUpdate, EndSynchronizedUpdate, EnterAlternateScreen,
    LeaveAlternateScreen,
};
use crossterm::{cursor, execute, queue};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use tokio::sync::{mpsc, oneshot};

use super::app::{App, Busy, Wish};
use super::dialog::{Dialog, Picker};
use super::draw;
use crate::console;
use crate::failure::Failure;
use crate::input::clipboard::paste_picture;
use crate::input::history::History;
use crate::input::keyboard::Keyboard;
use crate::render::style;

/// Buttons and the wheel. Reports of every movement would keep us awake.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1000l\x1b[?1006l";
const MIN_FRAME_TIME: Duration = Duration::from_millis(16);
const SPINNER_FRAME: Duration = Duration::from_millis(100);

pub(super) enum Update {
    Agent(Box<codeauto_core::Event>),
    Goal(Progress),
}

pub(super) enum Closed {
    ByUser,
    BySignal,
    Broken(io::Error),
}

impl From<io::Error> for Closed {
    fn from(error: io::Error) -> Self {
        Self::Broken(error)
    }
}

pub(super) struct Screen {
    pub(super) app: App,
    terminal: Terminal<CrosstermBackend<io::BufWriter<Stdout>>>,
    keyboard: Keyboard,
    updates: (mpsc::UnboundedSender<Update>, mpsc::UnboundedReceiver<Update>),
    termination: Pin<Box<dyn Future<Output = ()>>>,
    host: Host,
    drawn: Instant,
}

impl Screen {
    pub(super) fn open(host: &Host) -> Result<Self, Failure> {
        if !io::stdin().is_terminal() || !stdout().is_terminal() {
            return Err(Failure::Usage(
                "--tui needs a terminal. For scripts, use -p or pipe lines to codeauto.".to_owned(),
            ));
        }
        let report_panic = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            give_back();
            report_panic(panic);
        }));
        let mut app = App::new(host.workspace.clone(), History::open(host));
        app.completion.host = Some(host.clone());
        app.has_colour = host.variable("NO_COLOR").is_none();
        let screen = Self {
            app,
            terminal: Terminal::new(CrosstermBackend::new(io::BufWriter::with_capacity(
                1 << 16,
                stdout(),
            )))?,
            keyboard: Keyboard::default(),
            updates: mpsc::unbounded_channel(),
            termination: Box::pin(codeauto_sys::signals::termination()),
            host: host.clone(),
            drawn: Instant::now(),
        };
        take_over(true)?;
        Ok(screen)
    }

    pub(super) fn sender(&self) -> mpsc::UnboundedSender<Update> {
        self.updates.0.clone()
    }

    pub(super) fn reporter(&self) -> Reporter {
        let updates = self.sender();
        Reporter::new(move |progress| drop(updates.send(Update::Goal(progress))))
    }

    /// The next thing that the user has sent.
    pub(super) async fn next_line(&mut self) -> Result<String, Closed> {
        loop {
            if let Some(line) = self.app.queue.pop_front() {
                return Ok(line);
            }
            self.draw()?;
            self.wait(&mut pin!(std::future::pending::<()>()), Duration::MAX).await?;
        }
    }

    /// Keeps the screen alive while `work` runs. If the screen closes, the work is cancelled and ends first.
    pub(super) async fn during<T>(
        &mut self,
        activity: &str,
        cancel: &CancellationToken,
        work: impl Future<Output = T>,
    ) -> Result<T, Closed> {
        self.during_or_closed(activity, [cancel, cancel], work).await
    }

    /// The same, but only the user cancels `cancel`, and a screen that closes cancels `closed`.
    pub(super) async fn during_or_closed<T>(
        &mut self,
        activity: &str,
        [cancel, closed]: [&CancellationToken; 2],
        work: impl Future<Output = T>,
    ) -> Result<T, Closed> {
        self.app.busy = Some(Busy {
            activity: activity.to_owned(),
            since: Instant::now(),
            cancel: cancel.clone(),
        });
        let mut work = pin!(work);
        let done = self.until(&mut work).await;
        if done.is_err() {
            closed.cancel();
            self.app.dialogs.clear();
            self.updates.1.close();
            work.await;
        }
        self.take_updates();
        self.app.end_work();
        done
    }

    /// `takes_any` lets the user answer with what is not in the list.
    pub(super) async fn pick(
        &mut self,
        title: &str,
        rows: Vec<String>,
        takes_any: bool,
    ) -> Result<Option<String>, Closed> {
        self.ask(Picker::new(title, rows, takes_any)).await
    }

    pub(super) async fn ask(&mut self, mut picker: Picker) -> Result<Option<String>, Closed> {
        let (responder, answer) = oneshot::channel();
        picker.responder = Some(responder);
        self.app.dialogs.push_back(Dialog::Picker(picker));
        Ok(self.until(&mut pin!(answer)).await?.ok())
    }

    async fn until<T>(
        &mut self,
        work: &mut Pin<&mut impl Future<Output = T>>,
    ) -> Result<T, Closed> {
        // Work that is done at once should not flash on the screen.
        let (mut is_stale, mut deadline) = (true, None);
        loop {
            let timeout = match &self.app.busy {
                _ if is_stale => MIN_FRAME_TIME.saturating_sub(self.drawn.elapsed()),
                Some(_) if self.app.dialogs.is_empty() => SPINNER_FRAME,
                _ => Duration::MAX,
            };
            let timeout = deadline
                .map_or(timeout, |deadline: Instant| timeout.min(deadline - Instant::now()));
            if let Some(done) = self.wait(work, timeout).await? {
                return Ok(done);
            }
            deadline = self.app.pass_time(Instant::now());
            is_stale = self.drawn.elapsed() < MIN_FRAME_TIME;
            if !is_stale {
                self.draw()?;
            }
        }
    }

    /// Waits for one thing to happen. Returns what `work` gave, if that was it.
    async fn wait<T>(
        &mut self,
        work: &mut Pin<&mut impl Future<Output = T>>,
        timeout: Duration,
    ) -> Result<Option<T>, Closed> {
        tokio::select! {
            biased;
            () = &mut self.termination => return Err(Closed::BySignal),
            burst = self.keyboard.next_burst() => self.app.take_burst(burst?.ok_or(Closed::BySignal)?, Instant::now()),
            Some(update) = self.updates.1.recv() => {
                self.app.apply(update);
                self.take_updates();
            }
            done = work => return Ok(Some(done)),
            () = tokio::time::sleep(timeout), if timeout != Duration::MAX => {}
        }
        while let Some(wish) = self.app.wishes.pop_front() {
            self.grant(wish).await?;
        }
        Ok(None)
    }

    pub(super) fn take_updates(&mut self) {
        while let Ok(update) = self.updates.1.try_recv() {
            self.app.apply(update);
        }
    }

    async fn grant(&mut self, wish: Wish) -> Result<(), Closed> {
        match wish {
            Wish::Leave => return Err(Closed::ByUser),
            Wish::Notify(news) => console::notify(news)?,
            Wish::PastePicture => match paste_picture(&self.host).await {
                Ok(mention) => self.app.draft.attach_picture(mention),
                Err(problem) => self.app.show_remark(&problem, style::WARNING),
            },
            Wish::Copy(text) => write!(
                self.terminal.backend_mut(),
                "\x1b]52;c;{}\x07",
                BASE64_STANDARD.encode(text)
            )?,
            Wish::Mouse(is_on) => {
                write!(self.terminal.backend_mut(), "{}", if is_on { MOUSE_ON } else { MOUSE_OFF })?
            }
            Wish::Suspend => self.step_aside(codeauto_sys::signals::suspend)??,
            Wish::Editor => {
                let editor = self
                    .host
                    .variable("VISUAL")
                    .or(self.host.variable("EDITOR"))
                    .unwrap_or("vi")
                    .to_owned();
                let draft = self.app.draft.unfolded();
                match self.step_aside(|| edit(&editor, &draft))? {
                    Ok(text) => self.app.draft.set(text.trim_end()),
                    Err(error) => self.app.show_remark(&format!("{editor}: {error}"), style::BAD),
                }
                self.app.completion.follow(&self.app.draft);
            }
        }
        Ok(())
    }

    fn step_aside<T>(&mut self, other: impl FnOnce() -> T) -> io::Result<T> {
        self.keyboard.release();
        give_back();
        let done = other();
        take_over(self.app.has_mouse)?;
        // A resize to the same size is how ratatui is told to draw everything again.
        let (columns, rows) = terminal::size()?;
        self.terminal.resize(ratatui::layout::Rect::new(0, 0, columns, rows)).map(|()| done)
    }

    fn draw(&mut self) -> io::Result<()> {
        queue!(self.terminal.backend_mut(), BeginSynchronizedUpdate)?;
        self.terminal.draw(|frame| draw::draw(frame, &mut self.app))?;
        self.drawn = Instant::now();
        execute!(self.terminal.backend_mut(), EndSynchronizedUpdate)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        give_back();
    }
}

fn take_over(with_mouse: bool) -> io::Result<()> {
    terminal::enable_raw_mode()?;
    write!(stdout(), "{}", if with_mouse { MOUSE_ON } else { "" })?;
    execute!(stdout(), EnterAlternateScreen, EnableBracketedPaste)
}

/// If this fails, the terminal is gone.
fn give_back() {
    let _ = write!(stdout(), "{MOUSE_OFF}");
    let _ = execute!(
        stdout(),
        EndSynchronizedUpdate,
        DisableBracketedPaste,
        LeaveAlternateScreen,
        cursor::Show
    );
    let _ = terminal::disable_raw_mode();
}

fn edit(editor: &str, draft: &str) -> io::Result<String> {
    let file = tempfile::Builder::new().prefix("codeauto-").suffix(".md").tempfile()?;
    std::fs::write(file.path(), draft)?;
    let words = shlex::split(editor).unwrap_or_default();
    let (program, arguments) =
        words.split_first().ok_or_else(|| io::Error::other("EDITOR is no command"))?;
    let status = std::process::Command::new(program).args(arguments).arg(file.path()).status()?;
    if status.success() {
        std::fs::read_to_string(file.path())
    } else {
        Err(io::Error::other(status.to_string()))
    }
}
