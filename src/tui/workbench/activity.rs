//! Sending, probing and running: starting one, hearing from it, cancelling it, and saying how it ended.

use std::sync::Arc;
use std::time::Duration;

use reqwest::StatusCode;

use super::Workbench;
use crate::event::{Event, Kind, Progress, Status, Summary};
use crate::job::Job;
use crate::stop::Stop;
use crate::text::{counted, span};
use crate::tui::action::Action;
use crate::tui::dialogs::{Choice, Question};
use crate::tui::job_state::{Activity, ActivityKind, Tone};
use crate::tui::layout::{Pane, PaneLayout};
use crate::tui::message::Effect;
use crate::tui::panes::response::RecordsOrigin;
use crate::tui::work::network::{ActivityRequest, ActivityResult};
use crate::tui::work::table::ScratchFile;

impl Workbench {
    /// The job, if it has no mistakes. Otherwise the user is taken to the first.
    pub(super) fn checked(&mut self) -> Option<Arc<Job>> {
        let job = &self.state.job;
        if job.is_blank() {
            self.act(Action::FocusUrl);
            self.state.tell(Tone::Warning, "There is no URL yet. Type or paste one here, or a curl command.");
            return None;
        }
        let Some(first) = job.mistakes().first().cloned() else { return job.checked() };
        if first.key.as_deref() == Some("request.url") {
            self.act(Action::FocusUrl);
        } else {
            self.focus(Pane::Request);
            self.request.show_mistake(&first, &self.state.job);
        }
        self.state.tell(Tone::Bad, self.state.job.describe(&first));
        None
    }

    pub(super) fn begin(&mut self, kind: ActivityKind, agreed_to_write: bool) {
        match (&mut self.state.activity, kind) {
            (None, _) => {}
            (Some(Activity { kind: ActivityKind::Send, patient: false, .. }), ActivityKind::Send) => self.abandon(),
            // The steps of the trip can be typed ahead of a slow server.
            (Some(activity), _) if activity.kind < kind => return activity.then.push(kind),
            _ => return self.lacks("Something is running already", Action::Cancel),
        }
        if self.at_url {
            self.url.settle(&mut self.state);
        }
        let Some(job) = self.checked() else { return };
        // "It is ready to send" would be stale now, and hide the suggestion.
        self.state.notice.take_if(|notice| kind == ActivityKind::Send && notice.tone == Tone::Good);
        if job.input.source.is_none()
            && let Some(column) = job.needed_columns().first()
        {
            self.choose(Choice::ShowField("input.path"));
            self.request.begin_typing(&self.state.job);
            let text = format!("The request takes `{column}` from an input row. Name the file with the rows here.");
            return self.state.tell(Tone::Warning, text);
        }
        if let Some(doubt) = job.unused_rows() {
            self.state.tell(Tone::Warning, doubt.message());
        }
        let writes = self.state.job.writes();
        if writes && kind == ActivityKind::Probe {
            return self.take_records_alone();
        }
        if writes && kind == ActivityKind::Run && !agreed_to_write {
            let rows =
                self.request.row_count().map(|rows| format!(", for {}", counted(rows, "row"))).unwrap_or_default();
            let text = format!(
                "This job writes to the API, and the run really sends its {} requests{rows}. Go on?",
                self.state.job.method()
            );
            let answers = vec![('y', "Send the writes", Choice::RunWrites), ('n', "Send nothing", Choice::Nothing)];
            self.state.dialog = Question::ask("Run all", text, answers);
            return;
        }
        let (id, started) = (self.state.ticket(), self.state.now);
        let activity = Activity {
            id,
            kind,
            started,
            stop: Stop::default(),
            abandon: Stop::default(),
            patient: writes,
            then: Vec::new(),
        };
        self.state.effects.push(Effect::Start(ActivityRequest {
            activity: activity.clone(),
            job,
            row: self.state.job.row,
            secrets: self.state.job.secrets(),
        }));
        self.state.activity = Some(activity);
        self.last_exchange = None;
        self.log.follow();
        // Someone in the middle of a field, with the response in sight, is trying values.
        let stays = !self.at_url
            && self.field().is_some()
            && (self.shape == PaneLayout::Spread || self.front == Pane::Selector);
        match kind {
            ActivityKind::Send if !stays => self.focus(Pane::Response),
            ActivityKind::Run => {
                self.log.progress = Some(Progress::default());
                self.focus(Pane::Log);
            }
            ActivityKind::Send | ActivityKind::Probe => {}
        }
    }

    /// A write can't be repeated to see how it pages.
    fn take_records_alone(&mut self) {
        let Some(records) = self.response.suggestion().and_then(|suggestion| suggestion.records.clone()) else {
            return self.lacks("There is no suggestion yet", Action::Send);
        };
        self.set("response.select", &records.select);
        self.response.taken = true;
        let text = format!(
            "The records are at `{}`. Paging was not tried, since this request is a write; if it only reads, set Read only under Params.",
            records.select
        );
        self.state.tell(Tone::Good, text);
    }

    /// The line that proposes records and paging, while the job lacks them.
    pub(super) fn suggestion(&self) -> Option<String> {
        if let Some(Activity { kind: ActivityKind::Probe, .. }) = self.state.activity {
            return Some("Trying the next page, to be sure of the paging…".into());
        }
        let suggestion = self.response.suggestion().filter(|_| !self.response.taken && !self.is_busy())?;
        let has = |key| self.state.job.effective(key).is_some();
        let pages = suggestion.leads.first().is_some_and(|lead| lead.is_seen());
        // The answer to a lookup is usually the record itself, and a list in it only one of its fields.
        let is_lookup = self.state.job.tree().has("input")
            && suggestion.records.as_ref().is_some_and(|records| records.id.is_none());
        let wanted = !has("pagination.type") && (pages || !(has("response.select") || is_lookup));
        wanted.then(|| format!("{suggestion}. {} takes it.", self.key(Action::TakeSuggestion)))
    }

    pub(super) fn cancel(&mut self) {
        match &mut self.state.activity {
            Some(activity) if activity.patient && !activity.stop.is_requested() => {
                activity.then.clear();
                self.state.effects.push(Effect::Stop(activity.stop.clone()));
                let again = self.key(Action::Cancel);
                self.state.tell(
                    Tone::Warning,
                    format!("Stopping once the writes in flight are answered. {again} again won't wait."),
                );
            }
            Some(Activity { patient, .. }) => {
                let text =
                    if *patient { "Cancelled. The outcome of writes in flight is unknown." } else { "Cancelled." };
                self.abandon();
                self.conclude(Tone::Warning, text.into(), "");
            }
            None => {}
        }
    }

    pub(super) fn abandon(&mut self) {
        if let Some(Activity { stop, abandon, .. }) = self.state.activity.take() {
            self.state.effects.extend([Effect::Stop(stop), Effect::Stop(abandon)]);
        }
        self.log.progress = None;
    }

    pub(super) fn heard(&mut self, id: u64, event: Event) {
        if self.state.activity.as_ref().is_none_or(|activity| activity.id != id) {
            return;
        }
        if let (Kind::Progress(progress), Some(shown)) = (&event.kind, &mut self.log.progress) {
            *shown = *progress;
        }
        let is_send = self.state.activity.as_ref().is_some_and(|activity| activity.kind == ActivityKind::Send);
        // What the server said of a failure should not have to wait for the last retry.
        if is_send
            && matches!(event.kind, Kind::Retry { .. })
            && let Some(exchange) = self.last_exchange.clone().filter(|exchange| exchange.answer.is_ok())
        {
            self.response.open(exchange, &mut self.state);
        }
        if let Some(exchange) = self.log.lines.hear(event) {
            self.last_exchange = Some(exchange);
        }
    }

    pub(super) fn finished(&mut self, id: u64, finish: ActivityResult) {
        let Some(activity) = self.state.activity.take_if(|activity| activity.id == id) else { return };
        self.log.progress = None;
        self.request.review_again();
        let last = self.last_exchange.take();
        let status = last.as_ref().and_then(|exchange| exchange.answer.as_ref().ok()).map(|received| received.status);
        // A run leaves the response in hand alone, unless its own last answer is what explains a failure.
        let failed = status.is_some_and(|status| !status.is_success());
        if let Some(exchange) = last.filter(|_| {
            activity.kind == ActivityKind::Send || self.response.body().is_none() || (failed && !finish.succeeded())
        }) {
            self.response.open(exchange, &mut self.state);
        }
        let goes_on = finish.succeeded() && !(failed && activity.kind == ActivityKind::Send);
        match finish {
            ActivityResult::Sent if status == Some(StatusCode::UNAUTHORIZED) => {
                self.request.show_field("auth.type", &self.state.job);
                let text = format!(
                    "The server wants other credentials. Press {} for the Auth form.",
                    self.key(Action::FocusRequest)
                );
                self.state.tell(Tone::Warning, text);
            }
            ActivityResult::Sent => {}
            ActivityResult::Probed(finding) => {
                self.response.taken = true;
                if let Err(cause) = self.state.job.change(None, |draft| finding.apply(draft)) {
                    return self.state.tell(Tone::Bad, cause);
                }
                finding.evidence.iter().for_each(|line| self.log.lines.note(self.state.now, Tone::Plain, line));
                let tone = if finding.warnings.is_empty() { Tone::Good } else { Tone::Warning };
                let text = finding
                    .warnings
                    .iter()
                    .fold(format!("Taken: {finding}."), |text, warning| format!("{text} Note: {warning}."));
                self.state.tell(tone, format!("{text} {} runs it all.", self.key(Action::RunAll)));
            }
            ActivityResult::Ran(summary, scratch) => self.ran(*summary, scratch),
            ActivityResult::Failed(cause) => self.conclude(Tone::Bad, cause, ""),
        }
        if goes_on {
            activity.then.into_iter().for_each(|kind| self.begin(kind, false));
        }
    }

    fn ran(&mut self, summary: Summary, scratch: ScratchFile) {
        let Summary { status, records, requests, retries, rejected, warnings, error, elapsed_ms, closing, .. } =
            summary;
        let mut figures = format!("{} from {}", counted(records, "record"), counted(requests, "request"));
        for (count, noun) in [(retries, "retry"), (rejected, "rejected row"), (warnings.len() as u64, "warning")] {
            if count > 0 {
                figures += &format!(", {}", counted(count, noun));
            }
        }
        figures += &format!(", in {}", span(Duration::from_millis(elapsed_ms)));
        let mut next = format!("Press {} to see them", self.key(Action::FocusResponse));
        if self.state.job.is_unsaved() || self.state.job.file().is_none() {
            next += &format!("; {} saves the job", self.key(Action::Save));
        }
        match status {
            Status::Ok | Status::Partial => {
                self.response.show_run(scratch, RecordsOrigin::Run, &mut self.state);
                let clean = status == Status::Ok && warnings.is_empty();
                self.conclude(
                    if clean { Tone::Good } else { Tone::Warning },
                    format!("Done: {figures}."),
                    &format!(" {next}."),
                );
            }
            Status::Interrupted | Status::Failed => {
                let mut next = String::new();
                if records > 0 {
                    self.response.show_run(scratch, RecordsOrigin::UnfinishedRun, &mut self.state);
                    let (key, records) = (self.key(Action::FocusResponse), counted(records, "record"));
                    next = format!(" Press {key} to see the {records} so far.");
                }
                if closing.ended_by_row {
                    next += " The Input tab can skip failed rows.";
                }
                let cause = error.unwrap_or_default();
                match status {
                    Status::Failed => {
                        self.conclude(Tone::Bad, format!("The run failed: {}.", cause.trim_end_matches('.')), &next)
                    }
                    _ => self.conclude(Tone::Warning, format!("Stopped after {figures}."), &next),
                }
            }
        }
    }

    /// Says how it ended, now and in the log.
    fn conclude(&mut self, tone: Tone, text: String, next: &str) {
        self.state.sum_up(tone, format!("{text}{next}"));
        self.log.lines.note(self.state.now, tone, text);
    }
}
