use serde_json::Value;

use super::*;
use crate::model::policy::Policy;
use crate::render::report::overview::Overview;
use crate::render::report::record;
use crate::render::report::summary::SummaryLayout;
use crate::rules::machine::steering::Order;
use crate::rules::machine::tests::{PASS, R1, Sim};

/// A saved loop that is not registered in the user's state folder.
fn saved(root: &Path, id: &str, change: impl FnOnce(&mut Loop)) -> Store {
    let mut state = Sim::fixing(Policy::default()).state;
    state.rename(id);
    (state.setup_mut().root, state.setup_mut().artifacts) = (root.into(), root.join("out"));
    change(&mut state);
    fs::create_dir_all(root.join(".git")).unwrap();
    catalog::reserve(root).unwrap();
    let store = Store::prepare(&Repo::open(root).unwrap(), id).unwrap();
    store.save(&state).unwrap();
    store.publish(&state);
    store
}

fn fixture(version: u32, name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/state/v{version}/{name}"))
}

fn note() -> [Input; 1] {
    [Input::Order(Order::Note("Hello.".into()))]
}

#[test]
fn a_running_loop_of_version_1_goes_on() {
    let mut sim = Sim::reviewing(Policy::default());
    sim.state = Store::at(fixture(1, "review")).load().unwrap();
    (sim.now, sim.offset) = (sim.state.now(), 1000);
    assert_eq!([sim.status(1), sim.status(2)], ["waived", "fixed"]);
    assert!(Overview::of(&sim.state).summary(SummaryLayout::FOLDED).unwrap().contains("The list is never empty."));
    sim.state.policy_mut().fingerprint = false;
    assert!(sim.prompt(R1).contains("Out of scope"));
    sim.answer(R1, PASS);
    assert!(sim.is_clean());
}

/// A later version may add keys, but loses and changes nothing that a fixture holds.
#[test]
fn the_states_of_every_version_open_whole() {
    fn keeps(old: &Value, new: &Value) -> bool {
        match (old, new) {
            (Value::Object(old), _) => old.iter().all(|(key, old)| {
                // That key only repeated the tree of `snapshot`.
                key == "panelTree" || new.get(key).is_some_and(|new| keeps(old, new))
            }),
            (Value::Array(old), Value::Array(new)) => {
                old.len() == new.len() && old.iter().zip(new).all(|(a, b)| keeps(a, b))
            }
            _ => old == new,
        }
    }
    for version in 1..=VERSION {
        let folders = files::entries(&fixture(version, ""));
        let states: Vec<_> = folders.into_iter().filter(|folder| folder.join(STATE).exists()).collect();
        assert!(!states.is_empty(), "version {version} has no fixture");
        for folder in states {
            let saved: Value = serde_json::from_slice(&fs::read(folder.join(STATE)).unwrap()).unwrap();
            let opened = serde_json::to_value(Store::at(folder.clone()).load().unwrap()).unwrap();
            assert!(saved["version"] == version && keeps(&saved["loop"], &opened), "{}", folder.display());
        }
    }
}

#[test]
fn a_newer_or_damaged_state_is_named_as_such() {
    let root = tempfile::tempdir().unwrap();
    let store = saved(root.path(), "a", |_| {});
    for (content, cause) in [(r#"{"version":99,"loop":{}}"#, "newer"), (r#"{"version":1,"lo"#, "damaged")] {
        fs::write(store.folder().join(STATE), content).unwrap();
        assert!(store.load().unwrap_err().to_string().contains(cause));
    }
}

#[test]
fn a_torn_line_in_the_log_spoils_no_other() {
    let root = tempfile::tempdir().unwrap();
    let store = saved(root.path(), "a", |_| {});
    fs::write(store.folder().join("events.jsonl"), br#"{"at":"2026-01-01T0"#).unwrap();
    store.apply(note()).unwrap().unwrap();
    assert_eq!(store.events().read().iter().map(|event| event.message.as_str()).collect::<Vec<_>>(), ["note: Hello."]);
}

#[test]
fn a_refused_order_undoes_those_before_it() {
    let root = tempfile::tempdir().unwrap();
    let store = saved(root.path(), "a", |_| {});
    let before = store.load().unwrap();
    assert!(store.apply([Order::Stop, Order::Pause].map(Input::Order)).unwrap().is_err());
    assert_eq!(store.load().unwrap(), before);
}

#[test]
fn another_loops_record_is_kept() {
    let root = tempfile::tempdir().unwrap();
    let first = saved(root.path(), "a", |state| state.setup_mut().task = Some("FIRST".into()));
    first.apply(note()).unwrap().unwrap();
    saved(root.path(), "b", |state| *state.started_at_mut() += std::time::Duration::from_secs(1));
    let files: Vec<_> = fs::read_dir(root.path().join("out"))
        .unwrap()
        .map(|file| fs::read_to_string(file.unwrap().path()).unwrap())
        .collect();
    assert_eq!((files.len(), files.iter().filter(|text| text.contains("FIRST")).count()), (5, 2));
}

#[test]
fn a_record_that_cannot_be_written_is_logged_and_loses_no_state() {
    let root = tempfile::tempdir().unwrap();
    let store = saved(root.path(), "a", |state| state.setup_mut().artifacts = "/dev/null/out".into());
    store.apply([Input::Order(Order::Pause)]).unwrap().unwrap();
    assert!(
        store.load().unwrap().paused() && store.events().read().iter().any(|event| event.kind == EventKind::Warning)
    );
}

#[test]
fn the_lease_has_one_holder_and_ends_with_it() {
    let root = tempfile::tempdir().unwrap();
    let store = saved(root.path(), "a", |_| {});
    let mut lease = store.take_lease().unwrap().unwrap();
    lease.sign(42).unwrap();
    assert!(store.take_lease().unwrap().is_none() && store.router() == Some(42));
    lease.0.unlock().unwrap();
    assert_eq!(store.router(), None);
}

#[test]
fn the_schema_refuses_an_extra_key_a_missing_one_and_a_verdict_of_ours() {
    let valid = Sim::fixing(Policy::default()).record();
    let changes: [fn(&mut Value); 3] = [
        |record| record["worker"] = "%3".into(),
        |record| drop(record["cycleRecords"][0].as_object_mut().unwrap().remove("completedAt")),
        |record| record["cycleRecords"][0]["reviewerVerdicts"][0]["verdict"] = "BLOCKED".into(),
    ];
    for change in changes {
        let mut record = valid.clone();
        change(&mut record);
        assert!(record::validate(&record).is_err());
    }
}
