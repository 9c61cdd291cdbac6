//! Every file in `schemas/` that is derived from a type, and the test that keeps them current.

use std::fs;
use std::path::Path;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::begin::{DryRun, Started};
use super::consult::Consulted;
use super::init::WrittenFile;
use super::panes::{Explanation, PaneRow};
use super::{add, prune, send, settings, start, verdict, wait, waive};
use crate::app::{consult, doctor, gate, publish};
use crate::config;
use crate::model::event::{Event, Notice};
use crate::render::findings::ReviewResult;
use crate::render::report::overview::Overview;
use crate::render::report::panel::PeerResult;
use crate::render::report::status::Status;
use crate::render::stats::Stats;

/// What a value of the type is written as. No object may have a key that the type lacks.
fn of<T: JsonSchema>() -> Value {
    let close = |schema: &mut Schema| {
        if schema.get("properties").is_some() {
            schema.insert("additionalProperties".to_owned(), false.into());
        }
    };
    let settings = SchemaSettings::draft2020_12().for_serialize().with_transform(RecursiveTransform(close));
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

fn file(name: &str) -> Value {
    json!({"$ref": format!("{name}.schema.json")})
}

fn any<const CHOICES: usize>(choices: [Value; CHOICES]) -> Value {
    json!({"anyOf": choices.to_vec()})
}

/// Each schema, by its path below `schemas/` without `.schema.json`.
fn derived() -> Vec<(String, Value)> {
    let types = [
        ("types/status", of::<Status>()),
        ("types/preview", of::<DryRun<'_>>()),
        ("types/overview", of::<Overview<'_>>()),
        ("types/peer", of::<PeerResult<'_>>()),
        ("types/review", of::<ReviewResult<'_>>()),
        ("types/waivers", of::<Vec<waive::ListedWaiver>>()),
        ("types/started", of::<Started<'_>>()),
        ("types/not-started", of::<start::NotStarted>()),
    ];
    let typed = |name: &str| file(&format!("../types/{name}"));
    let sarif = json!({"description": "With --format sarif.", "type": "object", "required": ["version", "runs"]});
    let outputs = [
        ("check", of::<crate::rules::standing::check::Check>()),
        ("config", of::<settings::ShownConfig>()),
        ("consult-code", of::<Consulted<'_>>()),
        ("consult-design", file("consult-code")),
        ("consult-detect", of::<Vec<consult::Availability>>()),
        ("consult-run", of::<consult::VendorOutput>()),
        ("demo", typed("overview")),
        ("doctor", of::<doctor::Diagnosis>()),
        ("explain", of::<Explanation<'_>>()),
        ("gate", of::<gate::GateReport>()),
        ("init", of::<Vec<WrittenFile>>()),
        ("list", json!({"type": "array", "items": typed("status")})),
        ("panes", of::<Vec<PaneRow>>()),
        ("peer", any([typed("peer"), typed("preview")])),
        ("plan", any([typed("started"), typed("preview"), file("wait")])),
        ("add", of::<add::AddResult>()),
        ("prune", of::<prune::Pruned<'_>>()),
        ("publish", of::<publish::Publication>()),
        ("report", any([typed("overview"), typed("peer"), file("../CROSS-REVIEW-LOOP"), sarif])),
        ("reset", file("send")),
        ("review", any([typed("review"), typed("preview")])),
        ("send", of::<send::SendReport>()),
        ("start", any([file("plan"), typed("not-started")])),
        ("stats", of::<Stats>()),
        ("status", any([typed("status"), json!({"description": "With --short.", "type": "string"})])),
        ("templates", of::<std::collections::BTreeMap<String, String>>()),
        ("verdict", of::<verdict::ReadAnswer>()),
        ("wait", of::<wait::WaitResult<'_>>()),
        ("waive", any([typed("status"), typed("waivers")])),
        ("watch", any([file("list"), typed("status")])),
    ];
    let orders = ["accept", "extend", "finish", "note", "pause", "ready", "resume", "stop", "uphold"];
    let outputs = outputs.into_iter().chain(orders.map(|name| (name, typed("status"))));
    let others = [("config", config::schema()), ("event", of::<Event>()), ("notification", notification())];
    let others = types.into_iter().chain(others).map(|(name, schema)| (name.to_owned(), schema));
    outputs.map(|(name, schema)| (format!("output/{name}"), schema)).chain(others).collect()
}

fn notification() -> Value {
    let mut schema = of::<Notice>();
    for (key, service) in [("text", "Slack"), ("content", "Discord")] {
        let description = format!("Only to a webhook: the message, for {service}.");
        schema["properties"][key] = json!({"description": description, "type": "string"});
    }
    schema
}

#[test]
fn the_committed_schemas_are_current() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("schemas");
    let mut stale = Vec::new();
    for (name, mut schema) in derived() {
        schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
        let (path, text) = (folder.join(format!("{name}.schema.json")), format!("{schema:#}\n"));
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            fs::write(&path, &text).unwrap();
        }
        if fs::read_to_string(&path).ok() != Some(text) {
            stale.push(name);
        }
    }
    assert!(stale.is_empty(), "the schemas {stale:?} are out of date; run scripts/update-schemas");
}
