//! Lets a resumed loop's reviewers sign in as they did at its start, though no secret is stored.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use crate::model::seat::{Account, REVIEWER_VARIABLE, Seat};

/// Names and values of environment variables.
pub type Variables = BTreeMap<String, String>;

/// These differ between a user's terminals, and say nothing about an account.
const INCIDENTAL: [&str; 8] =
    ["TERM", "LANG", "LC_ALL", "TMPDIR", "USER", "LOGNAME", "DBUS_SESSION_BUS_ADDRESS", REVIEWER_VARIABLE];

/// What to store about the variables that a reviewer is `given`.
pub fn describe(mut given: Variables, workers: Option<&Variables>) -> Account {
    given.retain(|name, value| !value.is_empty() && !INCIDENTAL.contains(&name.as_str()));
    let is_folder = |(name, value): &(String, String)| {
        name == "PATH" || (value.starts_with('/') && ["HOME", "_DIR", "_FILE"].iter().any(|end| name.ends_with(end)))
    };
    let (folders, others): (Variables, Variables) = given.into_iter().partition(is_folder);
    let shared_with_worker =
        workers.is_some_and(|workers| others.iter().all(|(name, it)| workers.get(name) == Some(it)));
    Account { variables: others.into_keys().collect(), folders, shared_with_worker }
}

/// Adds to `own` the variables that the seat lacks. With `as_started`, the values from the loop's start also replace
/// values that differ.
pub fn restore(seat: &Seat, own: &mut Variables, workers: Option<&Variables>, as_started: bool) -> Result<()> {
    let Account { variables, folders, shared_with_worker } = &seat.account;
    for (name, folder) in folders {
        let value = match own.get(name) {
            Some(path) if name == "PATH" && as_started => format!("{folder}:{path}"),
            Some(path) if name == "PATH" => format!("{path}:{folder}"),
            Some(value) if !as_started => value.clone(),
            _ => folder.clone(),
        };
        own.insert(name.clone(), value);
    }
    let missing: Vec<_> = variables.iter().filter(|&name| !own.contains_key(name)).cloned().collect();
    let source =
        workers.filter(|workers| *shared_with_worker && variables.iter().all(|name| workers.contains_key(name)));
    match source.filter(|_| as_started || !missing.is_empty()) {
        // Takes all of the worker's variables or none, so that one account's key cannot go to another account's
        // endpoint.
        Some(workers) => own.extend(workers.clone().into_iter().filter(|(name, _)| variables.contains(name))),
        None => ensure!(
            missing.is_empty(),
            "{seat} was started with {}, which is not set here; run the command in a shell that has that, or add \
             `--reviewer {}=SEAT` to it for another reviewer",
            missing.join(", "),
            seat.id
        ),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::id::SeatId;
    use crate::model::seat::{Place, Role};

    fn variables(text: &str) -> Variables {
        text.split_whitespace().filter_map(|it| it.split_once('=')).map(|(a, b)| (a.into(), b.into())).collect()
    }

    #[test]
    fn values_come_from_where_the_start_found_them_or_are_missed() {
        let start = "KEY=secret URL=theirs X_HOME=/x TERM=xterm";
        for (workers, own, as_started, expected) in [
            (start, "", false, Some("KEY=secret URL=theirs X_HOME=/x")),
            (start, "URL=mine", false, Some("KEY=secret URL=theirs X_HOME=/x")),
            (start, "KEY=new URL=mine X_HOME=/y", false, Some("KEY=new URL=mine X_HOME=/y")),
            (start, "KEY=new URL=mine X_HOME=/y", true, Some("KEY=secret URL=theirs X_HOME=/x")),
            ("KEY=another URL=theirs", "URL=theirs", true, None),
        ] {
            let (workers, mut own) = (variables(workers), variables(own));
            let account = describe(variables(start), Some(&workers));
            assert!(!format!("{account:?}").contains("secret"));
            let place = Place::Headless { model: None };
            let seat = Seat {
                id: SeatId(1),
                role: Role::Required,
                runner: "x".into(),
                place,
                effort: None,
                fallback: None,
                account,
            };
            let restored = restore(&seat, &mut own, Some(&workers), as_started).map(|()| own);
            assert_eq!(restored.ok(), expected.map(variables));
        }
    }
}
