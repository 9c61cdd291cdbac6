//! Reads the files in which a project keeps rules for agents: what each imports, and which paths it is for.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser};
use regex::Regex;

/// The keys under which Claude Code, Cursor and Copilot list a rule's paths.
const PATH_KEYS: [&str; 3] = ["paths", "globs", "applyTo"];

/// The globs that the front matter limits a rule to. With none, it is for every change.
pub fn globs(text: &str) -> Vec<String> {
    let mut lines = text.lines().map(str::trim_end);
    if lines.next() != Some("---") {
        return Vec::new();
    }
    let (mut globs, mut is_listing) = (Vec::new(), false);
    for line in lines.take_while(|line| *line != "---") {
        let line = line.split(" #").next().unwrap_or(line);
        let mut value = line.trim_start().trim_start_matches("- ");
        if let Some((key, rest)) = line.split_once(':').filter(|_| !line.starts_with([' ', '\t', '-'])) {
            if (key, rest.trim()) == ("alwaysApply", "true") {
                return Vec::new();
            }
            (is_listing, value) = (PATH_KEYS.contains(&key), rest.trim());
        }
        if is_listing && !value.starts_with('#') {
            globs.extend(items(value));
        }
    }
    globs
}

/// The globs of a list with commas. Cursor's is no valid YAML, and a comma in braces belongs to its glob.
fn items(list: &str) -> Vec<String> {
    static ITEM: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:\{[^}]*\}|[^,])+").expect("constant pattern"));
    let list = list.strip_prefix('[').unwrap_or(list);
    let list = list.strip_suffix(']').unwrap_or(list);
    let items = ITEM.find_iter(list).map(|item| item.as_str().trim_matches([' ', '"', '\'']));
    items.filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

/// The paths from the repository's root that the file at `path` imports with `@`. Code imports nothing.
pub fn imports(path: &str, text: &str) -> Vec<String> {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:^|\s)@((?:\\ |\S)+)").expect("constant pattern"));
    let is_code = |event: &Event<'_>| matches!(event, Event::Code(_) | Event::Start(pulldown_cmark::Tag::CodeBlock(_)));
    let code: Vec<_> =
        Parser::new(text).into_offset_iter().filter(|(event, _)| is_code(event)).map(|it| it.1).collect();
    let written = IMPORT.captures_iter(text).filter_map(|found| found.get(1));
    let written = written.filter(|it| code.iter().all(|range| !range.contains(&it.start())));
    written.filter_map(|it| resolve(path, &it.as_str().replace("\\ ", " "))).collect()
}

/// `None` for a path that leads out of the repository.
fn resolve(from: &str, written: &str) -> Option<String> {
    let written = written.split('#').next()?.trim_end_matches(['.', ',', ';', ':', ')', '!', '?']);
    if written.starts_with(['/', '~']) {
        return None;
    }
    let mut parts: Vec<_> = from.split('/').collect();
    parts.pop();
    for part in written.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tool_lists_paths_its_own_way() {
        for matter in [
            "paths: [\"src/*.{a,b}\", 'x']",
            "description: y\npaths:\n  - src/*.{a,b}  # why\n  - \"x\"\nother:\n  - z",
            "globs: src/*.{a,b},x\nalwaysApply: false",
            "applyTo: \"src/*.{a,b}, x\"",
        ] {
            assert_eq!(globs(&format!("---\r\n{matter}\r\n---\r\npaths: no")), ["src/*.{a,b}", "x"], "{matter}");
        }
        assert!(globs("---\nglobs: x\nalwaysApply: true\n---").is_empty() && globs("paths: x").is_empty());
    }

    #[test]
    fn an_import_is_relative_to_its_file_and_stays_in_the_repository() {
        let text =
            "@a.md, see @../docs/b\\ c.md.\n`x @code.md` me@example.org @~/own.md @../../out.md\n```\n@fenced.md\n```";
        assert_eq!(imports("api/CLAUDE.md", text), ["api/a.md", "docs/b c.md"]);
    }
}
