//! The program in a pseudo-terminal, with an emulator that says what is on the screen.

use std::io::{Read, Write};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::{PATIENCE, wait_until};

const CURSOR_QUERY: &[u8] = b"\x1b[6n";

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    screen: Arc<Mutex<vt100::Parser>>,
    keyboard: Arc<Mutex<Box<dyn Write + Send>>>,
    pty: Box<dyn MasterPty + Send>,
    is_hung_up: Arc<AtomicBool>,
}

impl Terminal {
    pub fn start(command: &Command, rows: u16, cols: u16) -> Self {
        let pty =
            native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.cwd(command.get_current_dir().unwrap());
        builder.env_clear();
        builder.env("TERM", "xterm-256color");
        command.get_envs().for_each(|(name, value)| builder.env(name, value.unwrap_or_default()));
        let child = pty.slave.spawn_command(builder).unwrap();

        let screen = Arc::new(Mutex::new(vt100::Parser::new(rows, cols, 0)));
        let keyboard = Arc::new(Mutex::new(pty.master.take_writer().unwrap()));
        let mut output = pty.master.try_clone_reader().unwrap();
        let is_hung_up = Arc::new(AtomicBool::new(false));
        let terminal = Self {
            child,
            screen: screen.clone(),
            keyboard: keyboard.clone(),
            pty: pty.master,
            is_hung_up: is_hung_up.clone(),
        };
        std::thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            while let Ok(length @ 1..) = output.read(&mut buffer)
                && !is_hung_up.load(Ordering::Relaxed)
            {
                let mut screen = screen.lock().unwrap();
                screen.process(&buffer[..length]);
                if buffer[..length].windows(CURSOR_QUERY.len()).any(|window| window == CURSOR_QUERY)
                {
                    let (row, column) = screen.screen().cursor_position();
                    let _ = keyboard
                        .lock()
                        .unwrap()
                        .write_all(format!("\x1b[{};{}R", row + 1, column + 1).as_bytes());
                }
            }
        });
        terminal
    }

    pub fn press(&self, keys: &str) -> &Self {
        self.keyboard.lock().unwrap().write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn resize(&self, rows: u16, cols: u16) -> &Self {
        self.screen.lock().unwrap().screen_mut().set_size(rows, cols);
        self.pty.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        self
    }

    /// Closes the terminal as its window would, once the program has next drawn on it.
    pub fn hang_up(self) {
        self.is_hung_up.store(true, Ordering::Relaxed);
        wait_until("nothing reads the terminal", || Arc::strong_count(&self.is_hung_up) == 1);
    }

    pub fn process_id(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    /// Whether the terminal is in none of the modes of a full-screen program.
    pub fn is_restored(&self) -> bool {
        let parser = self.screen.lock().unwrap();
        let screen = parser.screen();
        !screen.alternate_screen()
            && !screen.hide_cursor()
            && !screen.bracketed_paste()
            && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
    }

    pub fn text(&self) -> String {
        self.screen.lock().unwrap().screen().contents()
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) -> &Self {
        self.wait(text, |screen| screen.contains(text))
    }

    /// Waits until `prompt` stands alone on the last line.
    #[track_caller]
    pub fn wait_for_prompt(&self, prompt: &str) -> &Self {
        self.wait(prompt, |screen| screen.trim_end().lines().last() == Some(prompt))
    }

    #[track_caller]
    fn wait(&self, what: &str, is_there: impl Fn(&str) -> bool) -> &Self {
        let deadline = Instant::now() + PATIENCE;
        while !is_there(&self.text()) {
            assert!(Instant::now() < deadline, "{what:?} never came. The screen:\n{}", self.text());
            std::thread::sleep(Duration::from_millis(5));
        }
        self
    }

    pub fn exit_code(&mut self) -> u32 {
        wait_until("the program exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if self.is_hung_up.load(Ordering::Relaxed) {
            return;
        }
        if let Ok(None) = self.child.try_wait() {
            let _ = self.child.kill();
        }
    }
}
