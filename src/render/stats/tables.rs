//! The statistics as tables with bars, within 80 columns.

use std::fmt;

use super::{AgentCost, LoopEnding, Spend, Stats};
use crate::model::review::Severity;
use crate::model::text::{count, excerpt, list};
use crate::render::report::cost::rounded;

const LONGEST_NAME: usize = 29;
const LONGEST_BRANCH: usize = 39;
const MOST_BRANCHES: usize = 10;
const BAR: usize = 14;

/// A name, figures and a bar.
type TableRow = (String, Vec<String>, String);

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = vec![self.headline()];
        parts.extend(
            [self.findings(), self.results(), self.costs(), self.branch_costs(), self.endings(), self.cycles()]
                .into_iter()
                .flatten(),
        );
        if !self.unreadable.is_empty() {
            parts.push(format!("Left out, because their state cannot be read: {}.", list(&self.unreadable)));
        }
        f.write_str(&parts.join("\n\n"))
    }
}

impl Stats {
    fn agents(&self) -> impl Iterator<Item = &AgentCost> {
        self.reviewers.iter().map(|row| &row.cost).chain(&self.workers)
    }

    fn headline(&self) -> String {
        if self.loops.total == 0 {
            return "No loop to count. `loop review` runs one, and --since and --all choose which are counted."
                .to_owned();
        }
        let (reviews, findings) =
            self.reviewers.iter().fold((0, 0), |sum, it| (sum.0 + it.reviews, sum.1 + it.findings));
        [count(self.loops.total, "loop"), count(reviews, "review"), count(findings, "finding")].join(", ")
    }

    fn findings(&self) -> Option<String> {
        let rows = self.reviewers.iter().map(|row| {
            let by_severity = Severity::ALL.map(|severity| row.by_severity.get(severity.name()).copied().unwrap_or(0));
            let figures = [row.reviews, row.findings].into_iter().chain(by_severity);
            (name(&row.cost, ""), figures.map(figure).collect(), String::new())
        });
        table("Reviewer", &["Reviews", "Findings", "P0", "P1", "P2", "P3", "Nit", "Style"], "", rows)
    }

    fn results(&self) -> Option<String> {
        let most = self.reviewers.iter().map(|row| row.findings).max()? as u64;
        let rows = self.reviewers.iter().filter(|row| row.findings > 0).map(|row| {
            let (all, fixed) = (length(row.findings as u64, most), length(row.fixed as u64, most));
            let unique = if row.compared == 0 { "-".to_owned() } else { format!("{}/{}", row.unique, row.compared) };
            let figures = [row.fixed, row.disputed, row.waived].map(figure).into_iter().chain([unique]).collect();
            (name(&row.cost, ""), figures, "█".repeat(fixed) + &"░".repeat(all - fixed))
        });
        table("Findings", &["Fixed", "Disputed", "Waived", "Unique"], "█ fixed ░ not", rows)
    }

    fn costs(&self) -> Option<String> {
        let most = self.agents().map(|cost| cost.spend.known.tokens.total()).max()?;
        let row = |cost: &AgentCost, role| {
            (name(cost, role), cost.spend.cells(), "█".repeat(length(cost.spend.known.tokens.total(), most)))
        };
        let reviewers = self.reviewers.iter().map(|it| row(&it.cost, ""));
        let rows = reviewers.chain(self.workers.iter().map(|it| row(it, " (worker)")));
        let total = ("Total".to_owned(), self.total.cells(), String::new());
        let mut text = table("Cost", &["Time", "Tokens", "Dollars"], "", rows.chain([total]))?;
        if self.agents().any(|it| it.spend.known.usd.is_none() && it.spend.known.tokens.total() > 0) {
            text += "\n? The agent does not report it. `prices` in your config gives an estimate.";
        } else if self.agents().any(|it| it.spend.known.tokens.total() == 0) {
            text += "\n? The agent does not report it.";
        }
        if self.total.cells().iter().any(|cell| cell.ends_with('+')) {
            text += "\n+ It leaves out answers for which the agent reported none.";
        }
        if self.total.known.estimated {
            text += "\n~ An estimate, from the prices in your config.";
        }
        Some(text)
    }

    fn branch_costs(&self) -> Option<String> {
        let rows = self.branches.iter().take(MOST_BRANCHES).map(|row| {
            let branch = row.branch.as_deref().unwrap_or("(no branch)");
            let name = row.worktree.as_ref().map_or(branch.to_owned(), |it| format!("{}: {branch}", excerpt(it, 14)));
            let figures = std::iter::once(figure(row.loops)).chain(row.spend.cells());
            (excerpt(&name, LONGEST_BRANCH), figures.collect(), String::new())
        });
        let text = table("Branch", &["Loops", "Time", "Tokens", "Dollars"], "", rows)?;
        Some(match self.branches.len().saturating_sub(MOST_BRANCHES) {
            0 => text,
            more => format!("{text}\nand {more} more, which --json has"),
        })
    }

    fn endings(&self) -> Option<String> {
        let words = |ending| match ending {
            LoopEnding::Clean => "clean",
            LoopEnding::Findings => "with findings",
            LoopEnding::CycleLimit => "at the cycle limit",
            LoopEnding::Escalated => "escalated otherwise",
            LoopEnding::Failed => "could not be completed",
            LoopEnding::Stopped => "stopped",
            LoopEnding::Running => "not yet",
        };
        self.histogram("Ended", self.loops.ended.iter().map(|(&ending, &loops)| (words(ending).to_owned(), loops)))
    }

    fn cycles(&self) -> Option<String> {
        self.histogram("Took", self.loops.cycles.iter().map(|(&cycles, &loops)| (count(cycles, "cycle"), loops)))
    }

    fn histogram(&self, title: &str, rows: impl Iterator<Item = (String, usize)>) -> Option<String> {
        let bar = |loops| "█".repeat(length(loops as u64, self.loops.total as u64));
        table(title, &["Loops"], "", rows.map(|(name, loops)| (name, vec![figure(loops)], bar(loops))))
    }
}

impl Spend {
    /// The time, the tokens and the dollars.
    fn cells(&self) -> Vec<String> {
        let tokens = self.known.tokens.total();
        let cell = |known: Option<String>, gaps| match known {
            Some(known) if gaps > 0 => format!("{known}+"),
            known => known.unwrap_or_else(|| "?".to_owned()),
        };
        vec![
            time(self.known.seconds),
            cell((tokens > 0).then(|| rounded(tokens)), self.without_tokens),
            cell(self.known.dollars(), self.without_usd),
        ]
    }
}

fn name(cost: &AgentCost, role: &str) -> String {
    let model = cost.model.as_deref().map(|model| format!(" {model}")).unwrap_or_default();
    let effort = cost.effort.as_deref().map(|level| format!(" {level}")).unwrap_or_default();
    excerpt(&format!("{}{model}", cost.runner), LONGEST_NAME.saturating_sub(effort.len())) + &effort + role
}

/// A dot is quicker to pass over than a zero.
fn figure(number: usize) -> String {
    if number == 0 { "·".to_owned() } else { number.to_string() }
}

fn time(seconds: u64) -> String {
    match seconds {
        0..60 => format!("{seconds}s"),
        60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        _ => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// Anything above nothing shows.
fn length(value: u64, most: u64) -> usize {
    (value as f64 / most.max(1) as f64 * BAR as f64).ceil() as usize
}

/// `None` without rows.
fn table(title: &str, columns: &[&str], legend: &str, rows: impl Iterator<Item = TableRow>) -> Option<String> {
    let header = (title.to_owned(), columns.iter().map(|&column| column.to_owned()).collect(), legend.to_owned());
    let rows: Vec<TableRow> = std::iter::once(header).chain(rows).collect();
    let widest =
        |cell: &dyn Fn(&TableRow) -> &String| rows.iter().map(|row| cell(row).chars().count()).max().unwrap_or(0);
    let names = widest(&|row| &row.0);
    let widths: Vec<_> = (0..columns.len()).map(|column| widest(&|row| &row.1[column])).collect();
    let line = |(name, figures, bar): &TableRow| {
        let figures: String = figures.iter().zip(&widths).map(|(cell, width)| format!("  {cell:>width$}")).collect();
        format!("{name:names$}{figures}  {bar}").trim_end().to_owned()
    };
    (rows.len() > 1).then(|| rows.iter().map(line).collect::<Vec<_>>().join("\n"))
}
