//! The settings that must stay as they are for a run to go on from an earlier one.

use super::Job;
use super::fields::{self, Field};
use crate::document::Value;

impl Job {
    /// Each key that is set and that `--resume` does not let change, with its value as written.
    pub fn fixed_settings(&self) -> impl Iterator<Item = (&'static Field, Value)> {
        let fixed = fields::all().iter().filter(|field| !field.is_resumable);
        fixed.filter_map(|field| Some((field, self.body_file(&field.key).or(self.written(&field.key))?)))
    }

    /// The texts whose digests a checkpoint of version 1 holds, but for the input's rows and the variables.
    pub fn fixed_settings_v1(&self) -> [(&'static str, String); 5] {
        let text = |key: &str| {
            let mut value = self.written(key);
            if let Some(Value::Object(table)) = &mut value {
                table.retain(|name, _| !self.is_newer_in_preset(&format!("{key}.{name}")));
                table.sort_keys();
            }
            value.map(|value| value.to_string()).unwrap_or_default()
        };
        let body_file = self.body_file("request.body.file").unwrap_or("".into());
        [
            ("request", text("request") + &body_file.to_text()),
            ("pagination", text("pagination")),
            ("response.select", text("response.select")),
            ("records", text("records")),
            ("input", ["input.rows_per_call", "input.group_by", "input.merge", "input.shift"].map(text).join("\n")),
        ]
    }

    /// Whether the key comes from the job's preset, which did not have it when checkpoints were of version 1.
    fn is_newer_in_preset(&self, key: &str) -> bool {
        const NEWER: [(&str, &str); 3] =
            [("github", "pagination.total"), ("github", "pagination.total_optional"), ("box", "pagination.has_more")];
        let source = self.tree.get(key).map(|entry| entry.place.source.name.as_str());
        NEWER.iter().any(|(preset, newer)| key == *newer && source == Some(&format!("the preset `{preset}`")))
    }

    fn written(&self, key: &str) -> Option<Value> {
        self.tree.get(key).map(super::Entry::to_value)
    }

    /// What counts of a body in a file is its template, wherever the file lies.
    fn body_file(&self, key: &str) -> Option<Value> {
        let template = self.uses.iter().rfind(|used| used.key == key && key == "request.body.file");
        template.map(|used| used.template.source().into())
    }
}
