//! The demo's project, and what the stand-ins say about it. The defects that they find and fix are real.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};

pub const SCRIPT: &str = "mean.sh";
pub const TASK: &str = "Print the mean of the arguments, or nothing if there are none.";
pub const PLANTED: &str = "#!/bin/sh
# Prints the mean of its arguments, or nothing if there are none.
sum=0
for number in \"$@\"; do sum=$((sum + number)); done
echo $((sum / $#))
";

/// A check that the stand-in reviewer runs on the demo's script.
struct Probe {
    severity: &'static str,
    /// The finding's text, by which the stand-in worker recognises the probe.
    complaint: &'static str,
    /// Text on the line at fault.
    place: &'static str,
    /// Arguments, and what the script must print for them.
    cases: &'static [(&'static str, &'static str)],
    /// Fixes as old text, new text and reason. The worker makes the first that applies.
    fixes: &'static [(&'static str, &'static str, &'static str)],
}

const PROBES: [Probe; 3] = [
    // The user raises this one. It has no cases, so the reviewer never does.
    Probe {
        severity: "P1",
        complaint: "Say how to call it",
        place: "# Prints",
        cases: &[],
        fixes: &[("\nsum=0", "\n# Usage: sh mean.sh NUMBER...\nsum=0", "it now has a line on its usage")],
    },
    Probe {
        severity: "P1",
        complaint: "With no arguments it divides by zero",
        place: "/ $#",
        cases: &[("", "")],
        fixes: &[("echo $((", "[ $# -gt 0 ] || exit 0\necho $((", "it now stops before the division")],
    },
    // The first fix is too hasty, so that the next review has something to insist on.
    Probe {
        severity: "P2",
        complaint: "A leading zero makes a number octal",
        place: "for number",
        cases: &[("010 020", "15"), ("0010 0020", "15")],
        fixes: &[
            ("sum + number", "sum + ${number#0}", "it now strips a leading zero"),
            ("$((sum + ${number#0}))", "$(expr \"$sum\" + \"$number\")", "it now adds with expr, in decimal"),
        ],
    },
];

/// What the script prints, including its errors.
fn run(arguments: &str) -> Result<String> {
    let output = Command::new("sh").arg(SCRIPT).args(arguments.split_whitespace()).output().context("cannot run sh")?;
    Ok(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().to_owned())
}

fn tried(arguments: &str) -> Result<String> {
    Ok(format!("`{}` prints \"{}\"", format!("sh {SCRIPT} {arguments}").trim(), run(arguments)?))
}

/// The id that the request gives to the finding about this probe.
fn id_in<'a>(request: &'a str, probe: &Probe) -> Option<&'a str> {
    let before = &request[..request.find(probe.complaint)?];
    let is_id = |word: &&str| word.strip_prefix('F').is_some_and(|digits| digits.parse::<u32>().is_ok());
    before.split(|c: char| !c.is_alphanumeric()).rfind(is_id)
}

pub fn work(request: &str) -> Result<String> {
    let ready = request.split('"').find(|words| words.starts_with("ready for cross-review")).unwrap_or_default();
    let (mut responses, mut checks) = (String::new(), format!("- {}\n", tried("2 4 9")?));
    for probe in &PROBES {
        let script = fs::read_to_string(SCRIPT)?;
        let fix = probe.fixes.iter().find(|(old, ..)| script.contains(old));
        let Some((id, (old, new, reason))) = id_in(request, probe).zip(fix) else { continue };
        fs::write(SCRIPT, script.replacen(old, new, 1))?;
        responses += &format!("- {id}: fixed - {reason}\n");
        checks += &format!("- {}\n", tried(probe.cases.first().map_or("", |(arguments, _)| arguments))?);
    }
    let (gap, verb) = if responses.is_empty() { ("", "Added") } else { ("\n", "Fixed") };
    Ok(format!("{responses}{gap}## Summary\n\n{verb} {SCRIPT}.\n\n## Validation\n\n{checks}\n{ready}"))
}

pub fn review(request: &str) -> Result<String> {
    let (script, mut findings) = (fs::read_to_string(SCRIPT)?, Vec::new());
    for probe in &PROBES {
        let fails = |(arguments, mean): &&(&str, &str)| !run(arguments).is_ok_and(|printed| printed == *mean);
        let Some((arguments, _)) = probe.cases.iter().find(fails) else { continue };
        let line = script.lines().position(|line| line.contains(probe.place)).map_or(1, |index| index + 1);
        let again = id_in(request, probe).map(|id| format!("{id} still stands. ")).unwrap_or_default();
        let Probe { severity, complaint, .. } = probe;
        findings.push(format!("- [severity: {severity}] [{SCRIPT}:{line}] {again}{complaint}: {}.", tried(arguments)?));
    }
    let (verdict, findings) =
        if findings.is_empty() { ("PASS", "None.".into()) } else { ("ISSUES", findings.join("\n")) };
    Ok(format!("## Verdict\n\n{verdict}\n\n## Findings\n\n{findings}"))
}
