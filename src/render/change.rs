//! The part of a request that shows the change. No template of a project's can replace it.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::template;
use crate::model::coverage::{Unshown, View};
use crate::model::text::size;

/// How many bytes of a request one list of paths may take.
const LONGEST_LIST: usize = 24 << 10;

/// The variables of `change.md`.
#[derive(Serialize)]
pub struct ChangeSection {
    pub view: View,
    pub base: String,
    /// `3 files`.
    pub count: String,
    /// Holds the whole diff.
    pub file: String,
    /// The sentence that limits the review to some paths, or to what is staged.
    pub scope: Option<&'static str>,
    pub messages: Vec<String>,
    /// `part 2 of 4`, unless the request shows all.
    pub part: Option<String>,
    pub paths: String,
    pub diff: String,
    #[serde(flatten)]
    pub unshown: UnshownLists,
}

/// The variables of `unshown.md`.
#[derive(Serialize)]
pub struct UnshownLists {
    secret: String,
    unread: String,
    withheld: String,
}

fn templates() -> BTreeMap<String, String> {
    template::embedded(&[
        ("change.md", include_str!("../../templates/change.md")),
        ("unshown.md", include_str!("../../templates/unshown.md")),
    ])
}

impl ChangeSection {
    pub fn render(&self) -> Result<String> {
        template::render(&templates(), "change.md", self)
    }
}

impl UnshownLists {
    pub fn of(files: &[Unshown]) -> Self {
        let list = |is_wanted: fn(&Unshown) -> bool| {
            let line = |file: &Unshown| match file.reason.is_secret() {
                true => file.to_string(),
                false => format!("{} ({}, {})", file.path, file.reason, size(file.bytes)),
            };
            names(files.iter().filter(|file| is_wanted(file)).map(line))
        };
        Self {
            secret: list(|file| file.reason.is_secret()),
            unread: list(|file| !file.reason.is_secret() && !file.reason.is_withheld()),
            withheld: list(|file| !file.reason.is_secret() && file.reason.is_withheld()),
        }
    }

    pub fn render(&self) -> Result<String> {
        template::render(&templates(), "unshown.md", self)
    }
}

/// One name a line, as many as fit.
pub fn names(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let (mut text, mut more) = (String::new(), 0);
    for name in names {
        if text.len() < LONGEST_LIST {
            text = text + name.as_ref() + "\n";
        } else {
            more += 1;
        }
    }
    if more == 0 { text } else { format!("{text}and {more} more\n") }
}
