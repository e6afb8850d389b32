//! A column's name in which `*` stands for any text.

use std::fmt;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ColumnPattern {
    /// The text before the first star, and after each.
    first: String,
    rest: Vec<String>,
}

impl ColumnPattern {
    /// `\*` is a star and `\\` a backslash. Any other backslash is itself.
    pub fn new(text: &str) -> ColumnPattern {
        let mut pattern = ColumnPattern { first: String::new(), rest: Vec::new() };
        let mut chars = text.chars().peekable();
        while let Some(c) = chars.next() {
            let part = pattern.rest.last_mut().unwrap_or(&mut pattern.first);
            match c {
                '*' => pattern.rest.push(String::new()),
                '\\' => part.push(chars.next_if(|next| matches!(next, '*' | '\\')).unwrap_or('\\')),
                other => part.push(other),
            }
        }
        pattern
    }

    /// The text of the pattern that matches this name alone.
    pub fn escape(name: &str) -> String {
        name.replace('\\', r"\\").replace('*', r"\*")
    }

    /// The one name that it matches, if it has no star.
    pub fn literal(&self) -> Option<&str> {
        self.rest.is_empty().then_some(&self.first)
    }

    /// Its text between the stars.
    pub fn parts(&self) -> impl Iterator<Item = &str> {
        [&self.first].into_iter().chain(&self.rest).map(String::as_str)
    }

    pub fn begins_with(&self, prefix: &str) -> bool {
        self.first.starts_with(prefix)
    }

    pub fn matches(&self, name: &str) -> bool {
        let Some((last, middle)) = self.rest.split_last() else { return name == self.first };
        let between = name.strip_prefix(&self.first).and_then(|rest| rest.strip_suffix(last));
        middle.iter().fold(between, |rest, part| Some(rest?.split_once(part)?.1)).is_some()
    }
}

impl fmt::Display for ColumnPattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.parts().map(ColumnPattern::escape).collect::<Vec<_>>().join("*"))
    }
}
