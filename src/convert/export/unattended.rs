//! A saved job as a crontab line, or as a systemd service and timer.

use std::path::Path;

use super::schedule::Cron;
use super::shell::quoted;
use super::{ExportError, Exported, calendar};
use crate::job::Job;

/// What a scheduler is to start.
pub struct ScheduledRun {
    /// The program and its arguments. Paths are absolute: a scheduler has another folder and `PATH`.
    words: [String; 4],
    /// Fit for a unit's name.
    name: String,
    warnings: Vec<String>,
}

impl ScheduledRun {
    pub fn of(job: &Job) -> Result<ScheduledRun, ExportError> {
        let file = job.file.as_deref().ok_or(ExportError::Unsaved)?;
        let text = |path: &Path| {
            let text = std::path::absolute(path)?.into_os_string().into_string().ok();
            text.filter(|text| !text.contains(char::is_control)).ok_or(ExportError::Path)
        };
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let name = format!("tapwire-{}", stem.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-"));

        let mut warnings = Vec::new();
        let env =
            job.needs("").env.into_iter().filter(|(_, required)| *required).map(|(name, _)| name).collect::<Vec<_>>();
        if !env.is_empty() && !job.folder.join(".env").is_file() {
            warnings.push(format!(
                "a scheduled run has none of your environment; put {} in `.env` beside the job",
                env.join(", ")
            ));
        }
        if job.output.path.is_none() && job.request.read_only {
            warnings.push(
                "the job has no `output.path`, so its records would go to cron's mail or to the journal".to_owned(),
            );
        }
        Ok(ScheduledRun {
            words: [text(&std::env::current_exe()?)?, "run".into(), "-q".into(), text(file)?],
            name,
            warnings,
        })
    }

    pub fn crontab(self, schedule: &str) -> Result<Exported, ExportError> {
        let cron = Cron::parse(schedule).ok_or(ExportError::Schedule(""))?;
        // Cron ends a command at a bare `%`. Outside the quotes, `\%` is a percent sign to cron and to a shell alike.
        let word = |word: &String| word.split('%').map(quoted).collect::<Vec<_>>().join(r"\%");
        let command = self.words.each_ref().map(word).join(" ");
        Ok(Exported { text: format!("{} {command}\n", cron.text), warnings: self.warnings })
    }

    pub fn systemd(self, schedule: &str) -> Result<Exported, ExportError> {
        let calendars = match Cron::parse(schedule) {
            Some(cron) => cron.calendars(),
            None if calendar::is_valid(schedule.trim()) => vec![schedule.trim().to_owned()],
            None => return Err(ExportError::Schedule(", or a systemd calendar time such as `Mon 03:00`")),
        };
        let calendars: String = calendars.iter().map(|calendar| format!("OnCalendar={calendar}\n")).collect();
        let [program, arguments @ ..] = self.words.map(|word| {
            let escaped = word.replace('\\', r"\\").replace('"', r#"\""#).replace('%', "%%");
            if word.contains([' ', '\\', '"', '\'', ';']) { format!("\"{escaped}\"") } else { escaped }
        });
        // Variables are expanded in the arguments only.
        let (name, arguments) = (self.name, arguments.join(" ").replace('$', "$$"));
        let text = format!(
            "# {name}.service\n\
             [Unit]\nDescription=Run {name}\nWants=network-online.target\nAfter=network-online.target\n\n\
             [Service]\nType=oneshot\nExecStart={program} {arguments}\n\n\
             # {name}.timer\n\
             [Unit]\nDescription=Schedule of {name}\n\n\
             [Timer]\n{calendars}Persistent=true\n\n\
             [Install]\nWantedBy=timers.target\n"
        );
        Ok(Exported { text, warnings: self.warnings })
    }
}
