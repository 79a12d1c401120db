//! The report as one page that needs nothing else. `maud` escapes all text, and the page forbids
//! scripts and requests besides.

use codeauto_core::internal::text::{clip, count};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::pictures::Gallery;
use super::row::{ItemRow, Standing};
use super::view::RunView;
use super::{text, time};
use crate::error::Result;
use crate::git::Git;
use crate::plan::Evidence;
use crate::state::{Run, Status, log};

/// For each diff and each log.
const MAX_TEXT_CHARS: usize = 200_000;
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

pub(crate) fn page(run: &Run, view: &RunView, git: &Git) -> Result<String> {
    let logs = log::by_item(&run.store.log_file(), &run.state)?;
    let plan = run.state.plan_path();
    let mut gallery = Gallery::new(&run.store);
    let mut sections = Vec::new();
    for (title, rows) in text::groups(view) {
        sections.push(html! { h2 { (title) } });
        for row in rows {
            let diff = row
                .change()
                .map(|commit| git.patch(commit, &plan).unwrap_or_else(|error| error.to_string()));
            let log = logs.get(&row.id).map_or("", String::as_str);
            let pictures = html! { @for walk in &row.walks { (gallery.of_walk(walk)) } };
            sections.push(section(row, &view.selector, &pictures, diff, log));
        }
    }
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                @if view.status == Status::Running { meta http-equiv="refresh" content="5"; }
                title { "autodev " (view.status) ": " (view.branch) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                (overview(view))
                @for section in sections { (section) }
                @for (title, remarks) in view.rest_of_plan() {
                    @if !remarks.is_empty() {
                        h2 { (title) }
                        ul { @for remark in remarks { li { (remark) } } }
                    }
                }
                @if !view.refused.is_empty() {
                    h2 { "Refused by the sandbox" }
                    ul { @for refusal in &view.refused { li { (refusal) ": " code { (refusal.line()) } } } }
                }
                (timeline(view))
            }
        }
    };
    Ok(page.into_string())
}

fn overview(view: &RunView) -> Markup {
    let graded = |grade| view.items.iter().filter(|row| row.evidence == Some(grade)).count();
    let waiting = view.items.iter().filter(|row| row.status == Standing::Parked).count();
    html! {
        h1 { "autodev " (view.status) ": " (view.done) " of " (count(view.total, "item")) " done" }
        p {
            @for grade in [Evidence::Confirmed, Evidence::Proven, Evidence::Checked, Evidence::Unverified] {
                @if graded(grade) > 0 { span.badge.(grade) { (graded(grade)) " " (grade) } " " }
            }
            @if waiting > 0 { span.badge.needs { "needs you: " (waiting) } }
        }
        @if let Some(sentence) = view.unchecked() { p { strong { (sentence) } } }
        dl {
            dt { "Goal" } dd { (view.goal) }
            @if let Some(reason) = &view.reason { dt { "Why" } dd { (reason) } }
            @if let Some(judgement) = &view.judgement { dt { "Judged done" } dd { (judgement) } }
            dt { "Branch" } dd { code { (view.branch) } }
            dt { "Verify" } dd { code { (view.verify_command.as_deref().unwrap_or("none")) } }
            @for check in &view.checks { dt { "Check" } dd { (check) } }
            @if !view.reviews { dt { "Review" } dd { "none (--no-review)" } }
            @if !view.known_failures.is_empty() { dt { "Known failures" } dd { (view.known_failures.join("\n")) } }
            dt { "Used" } dd { (view.spend) ", " (time(view.seconds)) }
            @for rung in &view.rungs { dt { "Model" } dd { (rung) } }
        }
    }
}

/// A bar for each item, from its start to its end.
fn timeline(view: &RunView) -> Markup {
    let spans = view.items.iter().filter_map(|row| Some((row, row.started_at?, row.ended_at?)));
    let spans = Vec::from_iter(spans);
    let first = spans.iter().map(|span| span.1).min();
    let last = spans.iter().map(|span| span.2).max();
    let Some((first, last)) = first.zip(last) else { return html! {} };
    let seconds = |from: Timestamp, to: Timestamp| to.duration_since(from).as_secs_f64();
    let percent = |from, to| 100.0 * seconds(from, to) / seconds(first, last).max(0.001);
    let clock =
        |moment: Timestamp| moment.to_zoned(TimeZone::system()).strftime("%F %T %Z").to_string();
    html! {
        h2 { "Timeline" }
        p.dim { (clock(first)) " to " (clock(last)) }
        .timeline {
            @for (row, start, end) in spans {
                a href={ "#item-" (row.id) } { (row.text) }
                .track {
                    .bar.(colour(row)) style=(format!("margin-left:{:.2}%;width:{:.2}%", percent(first, start), percent(start, end))) {}
                }
                span.dim { (time(seconds(start, end))) }
            }
        }
    }
}

/// The class in `page.css`.
fn colour(row: &ItemRow) -> String {
    if row.status == Standing::Parked { "needs".to_owned() } else { row.grade() }
}

fn section(
    row: &ItemRow,
    selector: &str,
    pictures: &Markup,
    diff: Option<String>,
    log: &str,
) -> Markup {
    let class_of = |line: &str| match line.chars().next() {
        Some('+') => "added",
        Some('-') => "removed",
        Some(' ') => "same",
        _ => "dim",
    };
    html! {
        section id={ "item-" (row.id) } {
            h3 { span.badge.(colour(row)) { (row.grade()) } " " (row.number) ". " (row.text) }
            p.dim { (row.facts().join(" · ")) @if let Some(stat) = &row.stat { " · " (stat) } }
            @for comment in row.comments().iter().map(ToString::to_string) {
                @if comment.contains('\n') { pre { (comment) } } @else { p { (comment) } }
            }
            @for edit in row.held.iter().flat_map(|held| &held.edits) {
                p.dim { (edit.path) ":" (edit.line) }
                .sides { pre.removed { (edit.old) } pre.added { (edit.new) } }
            }
            (pictures)
            @for command in row.commands(selector) { p { code { (command) } } }
            @if let Some(diff) = diff {
                details {
                    summary { "Diff" }
                    pre {
                        @for line in clip(&diff, MAX_TEXT_CHARS).lines() {
                            span.(class_of(line)) { (line) "\n" }
                        }
                    }
                }
            }
            @if !log.is_empty() {
                details open[row.status == Standing::Parked] {
                    summary { "Log" }
                    pre { (clip(log.trim_end(), MAX_TEXT_CHARS)) }
                }
            }
        }
    }
}
