//! The direction of imports that `docs/architecture.md` describes.

use std::fs;
use std::path::Path;

use regex::Regex;

/// A module may use those of its own layer and of the layers before it.
const LAYERS: [&[&str]; 8] = [
    &["model", "redact"],
    &["agent", "rules"],
    &["render"],
    &["sys"],
    &["config", "notify", "store"],
    &["seat"],
    &["app"],
    &["cli", "demo", "tui"],
];
/// The first layer that may touch a file, a process or a clock.
const FIRST_WITH_IO: usize = 3;

fn layer(module: &str) -> Option<usize> {
    LAYERS.iter().position(|modules| modules.contains(&module))
}

/// What the source of a module uses that it must not. Its tests may use anything.
fn faults(module: &str, source: &str) -> Vec<String> {
    let own = layer(module).unwrap_or_else(|| panic!("`{module}` is in no layer"));
    let source = Regex::new(r"#\[cfg\(test\)\]\n(pub )?mod \w+ \{").unwrap().split(source).next().unwrap();
    let imports = Regex::new(r"\bcrate::(\w+|\{[^;]*)").unwrap();
    let used =
        imports.captures_iter(source).flat_map(|it| it.get(1).unwrap().as_str().split(['{', '}', ',', ' ', '\n']));
    let upward = used.filter_map(|path| path.split("::").next()).filter(|name| layer(name) > Some(own));
    let io =
        Regex::new(r"\bstd::(fs|process|env|net|thread)\b|\btokio::|\b(Utc|Local|Instant|SystemTime)::now").unwrap();
    let impure = io.find_iter(source).map(|it| it.as_str()).filter(|_| own < FIRST_WITH_IO);
    upward.chain(impure).map(str::to_owned).collect()
}

#[test]
fn no_import_points_upward_and_the_first_layers_are_pure() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut found = Vec::new();
    let files = walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "rs")) {
        let path = file.strip_prefix(&root).unwrap().with_extension("");
        let module = path.iter().next().unwrap().to_str().unwrap();
        if !["lib", "main", "invariants"].contains(&module) && path.iter().all(|part| part != "tests") {
            let faults = faults(module, &fs::read_to_string(&file).unwrap());
            found.extend(faults.iter().map(|used| format!("{} uses {used}", file.display())));
        }
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn no_protocol_uses_the_machine() {
    for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src/rules/protocol")).unwrap() {
        let path = file.unwrap().path();
        assert!(!fs::read_to_string(&path).unwrap().contains("machine::"), "{}", path.display());
    }
}

#[test]
fn an_upward_import_and_a_clock_are_noticed() {
    assert_eq!(faults("rules", "use crate::{model, store::Store};\nlet now = Utc::now();"), ["store", "Utc::now"]);
    assert_eq!(faults("app", "use crate::store::Store;\nuse crate::cli::Output;\nuse std::fs;"), ["cli"]);
}
