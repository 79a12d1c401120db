//! The report as one page that needs nothing else. `maud` escapes all text, and the page forbids
//! scripts and requests besides.

use std::fs;

use codeauto_core::text::{clip, count};
use codeauto_sys::fs::if_exists;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Report, Row, Standing, time};
use crate::error::{At, Result};
use crate::git::Git;
use crate::proof::Evidence;
use crate::state::State;
use crate::store::Store;

/// For each diff and each log, in bytes.
const LONGEST_TEXT: usize = 200_000;
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

impl Report {
    pub(crate) fn page(&self, state: &State, git: &Git, store: &Store) -> Result<String> {
        let mut sections = Vec::new();
        for (index, row) in self.items.iter().enumerate() {
            let change = row.commit.as_ref().or(row.kept_at.as_ref());
            let diff =
                change.map(|commit| git.patch(commit).unwrap_or_else(|error| error.to_string()));
            let path = store.log_of(state, &row.text);
            let log = if_exists(fs::read(&path)).at(&path)?;
            sections.push(row.section(
                index,
                diff,
                log.map(|log| String::from_utf8_lossy(&log).into_owned()),
            ));
        }
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    title { "autodev " (self.status) ": " (self.branch) }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    (self.overview())
                    @for (title, remarks) in [("For a person", &self.for_person), ("Passed over", &self.passed_over)] {
                        @if !remarks.is_empty() {
                            h2 { (title) }
                            ul { @for remark in remarks { li { (remark) } } }
                        }
                    }
                    (self.timeline())
                    h2 { "Items" }
                    @for section in sections { (section) }
                }
            }
        };
        Ok(page.into_string())
    }

    fn overview(&self) -> Markup {
        let graded = |grade| self.items.iter().filter(|row| row.evidence == Some(grade)).count();
        let parked = self.items.iter().filter(|row| row.status == Standing::Parked).count();
        html! {
            h1 { "autodev " (self.status) ": " (self.done) " of " (count(self.total, "item")) " done" }
            p {
                @for grade in [Evidence::Proven, Evidence::Checked, Evidence::Unverified] {
                    @if graded(grade) > 0 { span.badge.(grade) { (graded(grade)) " " (grade) } " " }
                }
                @if parked > 0 { span.badge.parked { (parked) " parked" } }
            }
            dl {
                dt { "Goal" } dd { (self.goal) }
                @if let Some(reason) = &self.reason { dt { "Why" } dd { (reason) } }
                @if let Some(judgement) = &self.judgement { dt { "Judged done" } dd { (judgement) } }
                dt { "Branch" } dd { code { (self.branch) } }
                dt { "Verify" } dd { code { (self.verify_command.as_deref().unwrap_or("none")) } }
                dt { "Used" } dd { (self.spend) ", " (time(self.seconds)) }
            }
        }
    }

    /// A bar for each item, from its start to its end.
    fn timeline(&self) -> Markup {
        let spans = self.items.iter().enumerate();
        let spans: Vec<_> = spans
            .filter_map(|(index, row)| Some((index, row, row.started_at?, row.ended_at?)))
            .collect();
        let (first, last) =
            (spans.iter().map(|span| span.2).min(), spans.iter().map(|span| span.3).max());
        let Some((first, last)) = first.zip(last) else { return html! {} };
        let seconds = |from: Timestamp, to: Timestamp| to.duration_since(from).as_secs_f64();
        let percent = |from, to| 100.0 * seconds(from, to) / seconds(first, last).max(0.001);
        let clock = |moment: Timestamp| {
            moment.to_zoned(TimeZone::system()).strftime("%F %T %Z").to_string()
        };
        html! {
            h2 { "Timeline" }
            p.dim { (clock(first)) " to " (clock(last)) }
            .timeline {
                @for (index, row, start, end) in spans {
                    a href={ "#item-" (index) } { (row.text) }
                    .track {
                        .bar.(row.grade()) style=(format!("margin-left:{:.2}%;width:{:.2}%", percent(first, start), percent(start, end))) {}
                    }
                    span.dim { (time(seconds(start, end))) }
                }
            }
        }
    }
}

impl Row {
    fn grade(&self) -> String {
        self.evidence.map_or(self.status.to_string(), |evidence| evidence.to_string())
    }

    fn section(&self, index: usize, diff: Option<String>, log: Option<String>) -> Markup {
        let class_of = |line: &str| match line.chars().next() {
            Some('+') => "added",
            Some('-') => "removed",
            Some(' ') => "same",
            _ => "dim",
        };
        html! {
            section id={ "item-" (index) } {
                h3 { span.badge.(self.grade()) { (self.grade()) } " " (self.text) }
                p.dim { (self.facts().join(" · ")) }
                @for comment in self.comments() { p { (comment) } }
                @if let Some(diff) = diff {
                    details {
                        summary { "Diff" }
                        pre {
                            @for line in clip(&diff, LONGEST_TEXT).lines() {
                                span.(class_of(line)) { (line) "\n" }
                            }
                        }
                    }
                }
                @if let Some(log) = log {
                    details open[self.status == Standing::Parked] {
                        summary { "Log" }
                        pre { (clip(log.trim_end(), LONGEST_TEXT)) }
                    }
                }
            }
        }
    }
}
