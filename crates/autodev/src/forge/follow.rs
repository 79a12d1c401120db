//! `autodev pr --watch`: follows a pull request until it is green, or needs a person.

use std::time::{Duration, Instant};

use codeauto_core::{AgentBuilder, CancellationToken};

use super::api::{Job, JobState, Request};
use super::feedback::{self, Reviews};
use super::publish::{Published, Publisher};
use crate::error::{Error, Result};
use crate::git::CommitId;
use crate::options::{Mode, Options};
use crate::report::{RunView, outcome_of};
use crate::reporter::Reporter;
use crate::state::Decision;
use crate::thread::on_own_thread;

/// A review bot always finds more.
const MAX_FOLLOW_UPS: usize = 20;
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const TIME_FOR_CI_TO_BEGIN: Duration = Duration::from_secs(10 * 60);
const TIME_FOR_CI_TO_END: Duration = Duration::from_secs(6 * 60 * 60);

pub struct Ending {
    pub is_green: bool,
    pub sentence: String,
}

enum Next {
    /// Each new item, with its title.
    Work(Vec<(String, Decision)>),
    Wait {
        reason: String,
        limit: Duration,
    },
    /// A job that waits for the others is listed only once they have ended, so this has to be seen twice.
    Green,
    NeedsPerson(String),
}

struct Follower<'a> {
    publisher: &'a Publisher,
    reporter: &'a Reporter,
    reviews: Reviews,
    /// The request's address, once that is known.
    name: String,
}

pub async fn follow(
    agents: AgentBuilder,
    branch: Option<String>,
    reporter: Reporter,
    interrupt: &CancellationToken,
) -> Result<Ending> {
    let work =
        async move |reporter, interrupt| follow_here(agents, branch, reporter, &interrupt).await;
    on_own_thread(reporter, interrupt, work).await
}

async fn follow_here(
    agents: AgentBuilder,
    branch: Option<String>,
    reporter: Reporter,
    interrupt: &CancellationToken,
) -> Result<Ending> {
    let publisher = Publisher::open(&agents, branch.as_deref())?;
    let mut follower = Follower {
        publisher: &publisher,
        reporter: &reporter,
        reviews: Reviews::default(),
        name: publisher.branch.clone(),
    };
    loop {
        let items = match follower.next(interrupt).await? {
            Next::Work(items) => items,
            Next::Green => return Ok(follower.ending(true, "is green.")),
            Next::NeedsPerson(reason) | Next::Wait { reason, .. } => {
                return Ok(follower.ending(false, &format!("is not green: {reason}")));
            }
        };
        publisher.check_settings()?;
        let options = Options {
            mode: Mode::Resume,
            branch: Some(publisher.branch.clone()),
            decisions: items.clone(),
            yes: true,
            ..Options::default()
        };
        let report = crate::run::run(agents.clone(), options, reporter.clone(), interrupt).await?;
        let view = RunView::new(&publisher.state()?);
        if items.iter().all(|(title, _)| outcome_of(&view, title).is_none()) {
            return Ok(Ending { is_green: false, sentence: report.summary() });
        }
    }
}

impl Follower<'_> {
    fn ending(&self, is_green: bool, predicate: &str) -> Ending {
        Ending { is_green, sentence: format!("{} {predicate}", self.name) }
    }

    /// Pushes what is verified, and waits for something to do.
    async fn next(&mut self, interrupt: &CancellationToken) -> Result<Next> {
        let publisher = self.publisher;
        if let Some(theirs) = publisher.diverged_tip()? {
            return Ok(merge(&RunView::new(&publisher.state()?), &theirs, "the pull request"));
        }
        let Published { request, sentence } = publisher.publish(self.reporter)?;
        self.reporter.note(sentence);
        self.name.clone_from(&request.url);
        let next = self.wait(&request, interrupt).await?;
        if matches!(next, Next::Work(_)) {
            publisher.take_their_commits()?;
        }
        Ok(next)
    }

    /// Returns [`Next::Wait`] only if the time is up, or the user has interrupted it.
    async fn wait(&mut self, request: &Request, interrupt: &CancellationToken) -> Result<Next> {
        let started = Instant::now();
        let mut pause = FIRST_PAUSE;
        let mut last_reason = String::new();
        let mut was_green = false;
        loop {
            let next = match self.look(request) {
                // The forge may be down, or limit our rate.
                Err(Error::Failed(problem)) => {
                    let reason = problem.lines().next().unwrap_or_default().to_owned();
                    Next::Wait { reason, limit: TIME_FOR_CI_TO_END }
                }
                other => other?,
            };
            match &next {
                Next::Green if !was_green => {}
                Next::Wait { reason, limit } if started.elapsed() < *limit => {
                    if *reason != last_reason {
                        self.reporter.note(format!("Waiting: {reason}"));
                        last_reason.clone_from(reason);
                    }
                }
                _ => return Ok(next),
            }
            was_green = matches!(next, Next::Green);
            if interrupt.run_until_cancelled(tokio::time::sleep(pause)).await.is_none() {
                return Ok(Next::NeedsPerson("you have interrupted the wait.".to_owned()));
            }
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// It replies to the comments whose items have ended.
    fn look(&mut self, request: &Request) -> Result<Next> {
        let publisher = self.publisher;
        let forge = &*publisher.forge;
        if !forge.requests_from(&publisher.branch)?.iter().any(|it| it.is_open) {
            return Ok(Next::NeedsPerson("it was closed or merged.".to_owned()));
        }
        let view = RunView::new(&publisher.state()?);
        let mut items = Vec::new();
        for unanswered in self.reviews.unanswered(forge, request, self.reporter)? {
            let comment = &unanswered.comment;
            let title = feedback::title_of_comment(comment);
            match outcome_of(&view, &title) {
                Some(outcome) => {
                    let reply = feedback::reply(comment, &publisher.mask.apply(outcome));
                    forge.reply(request, comment, &reply)?;
                }
                None => {
                    let details = feedback::details_of_comment(&unanswered);
                    items.push((title, Decision::FollowUp { details }));
                }
            }
        }
        let next =
            if items.is_empty() { self.look_at_ci(request, &view)? } else { Next::Work(items) };
        let Next::Work(mut items) = next else { return Ok(next) };
        let follow_ups = view.items.iter().filter(|row| row.is_for_request);
        let ended = follow_ups.filter(|row| outcome_of(&view, &row.text).is_some()).count();
        items.truncate(MAX_FOLLOW_UPS.saturating_sub(ended));
        Ok(if items.is_empty() {
            Next::NeedsPerson(format!(
                "it has had {MAX_FOLLOW_UPS} follow-ups, which is the limit. Go on with codeauto autodev retry ITEM --hint TEXT."
            ))
        } else {
            Next::Work(items)
        })
    }

    fn look_at_ci(&self, request: &Request, view: &RunView) -> Result<Next> {
        let forge = &*self.publisher.forge;
        let tip = self.publisher.remote_tip()?;
        if let Some(base) = forge.conflicting_base(request)?
            && let Some(theirs) = self.publisher.unmerged_tip(&base, &tip)?
        {
            return Ok(merge(view, &theirs, &base));
        }
        let jobs = forge.jobs(&tip)?;
        let in_state = |state| Vec::from_iter(jobs.iter().filter(|job| job.state == state));
        let names =
            |jobs: Vec<&Job>| Vec::from_iter(jobs.iter().map(|job| job.name.as_str())).join(", ");
        let [running, failed, stopped, passed] =
            [JobState::Running, JobState::Failed, JobState::Stopped, JobState::Passed]
                .map(in_state);
        let title = feedback::title_of_jobs(&tip);
        Ok(if !running.is_empty() {
            Next::Wait { reason: format!("CI is running on {tip:.7}."), limit: TIME_FOR_CI_TO_END }
        } else if !failed.is_empty() && outcome_of(view, &title).is_none() {
            let details = feedback::details_of_jobs(forge, &failed)?;
            Next::Work(vec![(title, Decision::FollowUp { details })])
        } else if !failed.is_empty() {
            Next::NeedsPerson(format!(
                "no fix has passed the gates for {}. See codeauto autodev report.",
                names(failed)
            ))
        } else if !stopped.is_empty() {
            Next::NeedsPerson(format!(
                "these were cancelled, or wait for a person: {}. Run them, and watch it again.",
                names(stopped)
            ))
        } else if passed.is_empty() {
            Next::Wait {
                reason: format!("no check has run on {tip:.7}."),
                limit: TIME_FOR_CI_TO_BEGIN,
            }
        } else {
            Next::Green
        })
    }
}

fn merge(view: &RunView, commit: &CommitId, source: &str) -> Next {
    let title = feedback::title_of_merge(commit, source);
    match outcome_of(view, &title) {
        None => Next::Work(vec![(title, Decision::Merge { commit: commit.to_string() })]),
        Some(_) => Next::NeedsPerson(format!(
            "no merge of {source} has passed the gates. See codeauto autodev report."
        )),
    }
}
