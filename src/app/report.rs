//! A loop's report, for `loop report` and the dashboard.

use anyhow::Result;
use serde_json::Value;

use super::branch;
use crate::config;
use crate::render::report::overview::Overview;
use crate::render::report::panel;
use crate::render::report::summary::SummaryLayout;
use crate::store::Store;

/// One report in both of its forms.
pub struct Report {
    pub json: Value,
    pub markdown: String,
}

pub fn of(store: &Store, layout: SummaryLayout<'_>) -> Result<Report> {
    let state = branch::with_open(store, store.load()?);
    // A fault in the config must not keep anyone from the findings. Every command that starts a loop names it.
    let prices = config::user_settings().map(|settings| settings.prices).unwrap_or_default();
    let overview = Overview::of(&state).with(&branch::story(store, &state)).priced(&prices);
    let markdown = match (panel::peer(&state)?, panel::verification(&state)?) {
        (Some((peer, markdown)), _) if state.cycles().is_empty() => {
            return Ok(Report { json: serde_json::to_value(peer)?, markdown });
        }
        (Some((_, peer)), _) => peer + "\n" + &overview.summary(layout)?,
        (None, Some(disposition)) => disposition,
        (None, None) => overview.summary(layout)?,
    };
    Ok(Report { json: serde_json::to_value(&overview)?, markdown })
}
