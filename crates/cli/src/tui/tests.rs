//! Screens as snapshots, from a real agent with a scripted model. `INSTA_UPDATE=always` rewrites them.

use std::time::Instant;

use codeauto_autodev::{ItemRow, RunView, Standing};
use codeauto_core::internal::overview::Overview;
use codeauto_core::{Agent, CancellationToken, Event};
use codeauto_llm::Scripted;
use crossterm::event::{Event as Input, KeyCode, KeyEvent, KeyModifiers};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use super::app::{App, Goal, Wish};
use super::dialog::QUIET_TIME;
use super::draw::draw;

const ANSWER: &str = "## 完成\n\nThe port is **81** now, as [the docs](https://docs.example) say, and this line is long enough to wrap.\n\n\
    - one\n- 둘\n\n| File | 行 |\n|--|--|\n| a.toml | 1 |\n\n```toml\nport = 81\n```";

fn app() -> App {
    let mut app = App::new(env!("CARGO_MANIFEST_DIR").into(), Default::default());
    app.overview = Overview::default();
    let overview = &mut app.overview;
    (overview.workspace, overview.branch, overview.model) =
        ("~/app".into(), Some("main".into()), "some-model".into());
    (overview.context_tokens, overview.window) = (62, 200);
    let done = serde_json::json!([{"id": "1", "content": "Read", "status": "completed"}]);
    overview.todos = serde_json::from_value(done).unwrap();
    app
}

/// The screen's text, and the cursor's column and row.
fn screen(app: &mut App, width: u16, height: u16) -> (String, (u16, u16)) {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| draw(frame, app)).unwrap();
    let row_text = |cells: &[ratatui::buffer::Cell]| {
        let starts = std::iter::successors(Some(0), |column: &usize| {
            Some(column + cells[*column].symbol().width().max(1)).filter(|next| *next < cells.len())
        });
        format!("{}\n", starts.map(|column| cells[column].symbol()).collect::<String>().trim_end())
    };
    let text = terminal.backend().buffer().content().chunks(width.into()).map(row_text).collect();
    (text, terminal.get_cursor_position().unwrap().into())
}

fn press(app: &mut App, code: KeyCode, when: Instant) {
    app.take_burst(vec![Input::Key(code.into())], when);
}

fn burst(app: &mut App, text: &str) {
    let key = |c| match c {
        '\r' => KeyCode::Enter.into(),
        '\n' => KeyEvent::new(KeyCode::Char('j'), KeyModifiers::CONTROL),
        c => KeyCode::Char(c).into(),
    };
    app.take_burst(text.chars().map(key).map(Input::Key).collect(), Instant::now());
}

#[tokio::test]
async fn a_turn_with_an_approval() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.toml"), "[server]\nport = 80\n").unwrap();
    let edit =
        json!({"name": "edit_file", "input": {"path": "a.toml", "oldText": "80", "newText": "81"}});
    let script = json!([{"text": "Changing it.", "calls": [{"name": "read_file", "input": {"path": "a.toml"}}, edit]}, {"text": ANSWER}]);
    let (sender, mut events) = tokio::sync::mpsc::unbounded_channel();
    let builder =
        Agent::builder(folder.path(), [("HOME".into(), folder.path().join("home").into())])
            .setting("checkpoints", false);
    let mut agent = builder
        .provider(Scripted::new(serde_json::from_value(script).unwrap()))
        .on_event(move |event| drop(sender.send(event)))
        .build()
        .unwrap();

    let (mut app, cancel) = (app(), CancellationToken::new());
    app.show_request("Use port 81");
    let on_event = async |event| {
        let is_approval = matches!(event, Event::Approval(_));
        // What a reply costs depends on the temporary folder's name.
        let overview = app.overview.clone();
        app.apply_event(event);
        app.overview = overview;
        if is_approval {
            insta::assert_snapshot!("approval", screen(&mut app, 80, 24).0);
            insta::assert_snapshot!("approval_small", screen(&mut app, 40, 12).0);
            press(&mut app, KeyCode::Char('n'), Instant::now());
            assert_eq!(
                (app.dialogs.len(), app.draft.take().as_str()),
                (1, "n"),
                "a key typed ahead answered it"
            );
            press(&mut app, KeyCode::Char('y'), Instant::now() + 2 * QUIET_TIME);
            app.pass_time(Instant::now() + 3 * QUIET_TIME);
        }
        Ok(())
    };
    crate::drive::drive(agent.run("Use port 81", &cancel), &cancel, &mut events, on_event)
        .await
        .unwrap();
    let live = screen(&mut app, 80, 36).0;
    insta::assert_snapshot!("answer", live);
    app.take_burst(
        vec![Input::Key(KeyEvent::new(KeyCode::Char('y'), KeyModifiers::ALT))],
        Instant::now(),
    );
    assert_eq!(app.wishes.pop_back(), Some(Wish::Copy("port = 81".to_owned())));

    app.hint = None;
    app.replay(agent.messages());
    assert_eq!(screen(&mut app, 80, 36).0, live, "a resumed session looks different");
}

#[test]
fn the_menu_the_thinking_and_the_goal() {
    let mut app = app();
    burst(&mut app, "/re");
    insta::assert_snapshot!("menu", screen(&mut app, 80, 24).0);

    app.draft.take();
    burst(&mut app, "see @inputdraft");
    press(&mut app, KeyCode::Tab, Instant::now());
    app.show_request("/goal Ship it");
    app.apply_event(Event::Thinking("one\ntwo\n\nthree\nfour \x1b[2J".to_owned()));
    let item = |text: &str, status, brief: &str| {
        let mut row = ItemRow::default();
        (row.text, row.status, row.brief) = (text.into(), status, brief.into());
        row.is_current = text == "Add login";
        row
    };
    let items = vec![
        item("Add schema", Standing::Done, "1a2b3c4 · 900 tokens, $0.0120"),
        item("Try a phone", Standing::Parked, ""),
        item("Add login", Standing::Open, ""),
        item("计费", Standing::Open, ""),
    ];
    let mut run = RunView::default();
    (run.done, run.total, run.live_phase, run.items) = (1, 4, "verify".into(), items);
    app.goal = Some(Goal {
        run,
        spend: "2100 tokens, $0.0300".into(),
        output: "running 3 tests\ntest login ... ok".into(),
    });
    insta::assert_snapshot!("goal", screen(&mut app, 80, 24).0);
}

#[test]
fn the_view_stays_put_while_text_streams_and_a_resize_loses_no_line() {
    let mut app = app();
    let stream = |app: &mut App, numbers: std::ops::Range<u32>| {
        numbers.for_each(|number| {
            app.apply_event(Event::Text(format!("line <{number}> {}\n", "word ".repeat(12))))
        })
    };
    stream(&mut app, 0..50);
    screen(&mut app, 100, 30);
    press(&mut app, KeyCode::PageUp, Instant::now());
    let scrolled = screen(&mut app, 100, 30).0;
    stream(&mut app, 50..100);
    screen(&mut app, 45, 12);
    stream(&mut app, 100..150);
    assert_eq!(screen(&mut app, 100, 30).0, scrolled);

    let all = screen(&mut app, 45, 400).0;
    assert!((0..150).all(|number| all.matches(&format!("<{number}>")).count() == 1));
    app.take_burst(
        vec![Input::Key(KeyEvent::new(KeyCode::Char('f'), KeyModifiers::CONTROL))],
        Instant::now(),
    );
    burst(&mut app, "LINE <77");
    assert!(screen(&mut app, 45, 12).0.contains("<77>"));
}

#[test]
fn a_paste_is_one_draft_and_committed_ime_text_is_no_paste() {
    let mut app = app();
    burst(&mut app, "one\r\ntwo\r\nthree\r\n");
    assert_eq!((app.draft.take().as_str(), app.queue.len()), ("one\ntwo\nthree\n", 0));
    app.pastes = Default::default();
    burst(&mut app, "a你好\r");
    assert_eq!(app.queue, ["a你好"]);
}

#[test]
fn the_draft_is_edited_by_what_looks_like_one_character() {
    let mut app = app();
    burst(&mut app, &format!("{}a漢字👩‍👩‍👧", "x".repeat(30)));
    assert_eq!(screen(&mut app, 40, 12).1, (8, 9));
    press(&mut app, KeyCode::Left, Instant::now());
    press(&mut app, KeyCode::Backspace, Instant::now());
    assert!(app.draft.text().ends_with("a漢👩‍👩‍👧"));
    press(&mut app, KeyCode::Delete, Instant::now());
    assert!(app.draft.text().ends_with("xa漢"));
    assert_eq!(screen(&mut app, 40, 12).1, (37, 9));
    for (width, height) in [(0, 0), (1, 1), (3, 40), (200, 2)] {
        Terminal::new(TestBackend::new(width, height))
            .unwrap()
            .draw(|frame| draw(frame, &mut app))
            .unwrap();
    }
}
