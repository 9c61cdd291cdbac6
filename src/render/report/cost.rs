//! What a loop's requests took, as far as the agents' own records say.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::between;
use crate::model::id::SeatId;
use crate::model::price::Prices;
use crate::model::text::{list, span};
use crate::model::turn::Tokens;
use crate::rules::machine::Loop;
use crate::rules::machine::history::Exchange;

/// The cost of one loop.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cost {
    worker: TotalCost,
    reviewers: TotalCost,
    rows: Vec<CostRow>,
    /// The seats that gave an answer whose tokens are not known, and so are in no total.
    without_tokens: BTreeSet<SeatId>,
    /// The seats that gave an answer whose cost in dollars is not known.
    without_usd: BTreeSet<SeatId>,
}

#[derive(Serialize, JsonSchema)]
struct CostRow {
    cycle: u32,
    seat: SeatId,
    #[serde(flatten)]
    spend: TotalCost,
}

/// What some requests took together.
#[derive(Debug, Clone, Copy, Default, Serialize, JsonSchema)]
pub struct TotalCost {
    pub tokens: Tokens,
    pub seconds: u64,
    /// The cost in dollars of the requests for which the CLI reported a cost, or the user's config has a price.
    pub usd: Option<f64>,
    /// Some of those dollars are worked out from the user's prices.
    pub estimated: bool,
}

impl TotalCost {
    pub fn of(state: &Loop, exchange: &Exchange, prices: &Prices) -> Self {
        let took = between(exchange.sent_at, exchange.ended_at.unwrap_or(exchange.sent_at));
        let estimate = estimate(state, exchange, prices).filter(|_| exchange.usd.is_none());
        let (usd, estimated) = (exchange.usd.or(estimate), estimate.is_some());
        Self { tokens: exchange.tokens, seconds: took.as_secs_f64().round() as u64, usd, estimated }
    }

    pub fn add(&mut self, more: Self) {
        self.tokens += more.tokens;
        self.seconds = self.seconds.saturating_add(more.seconds);
        self.usd = more.usd.map(|usd| usd + self.usd.unwrap_or(0.0)).or(self.usd);
        self.estimated |= more.estimated;
    }

    /// `$0.80`, or `~$0.80` for an estimate.
    pub fn dollars(self) -> Option<String> {
        self.usd.map(|usd| format!("{}{}", if self.estimated { "~" } else { "" }, dollars(usd)))
    }

    /// The cells of a table's row.
    fn cells(self) -> [String; 5] {
        let known = |tokens: u64| if self.tokens.total() == 0 { "-".to_owned() } else { tokens.to_string() };
        let usd = self
            .usd
            .map_or("-".to_owned(), |usd| format!("{usd:.4}{}", if self.estimated { " (estimate)" } else { "" }));
        [known(self.tokens.input), known(self.tokens.cached), known(self.tokens.output), self.seconds.to_string(), usd]
    }
}

fn estimate(state: &Loop, exchange: &Exchange, prices: &Prices) -> Option<f64> {
    let seat = state.seat(exchange.seat).filter(|_| exchange.tokens.total() > 0)?;
    let names = [exchange.model.as_deref().or(state.model_of(seat)), seat.model(), Some(&seat.runner)];
    names.into_iter().flatten().find_map(|name| prices.get(name)).map(|price| price.of(exchange.tokens))
}

impl Cost {
    pub fn of(state: &Loop, prices: &Prices) -> Self {
        let (mut worker, mut reviewers) = (TotalCost::default(), TotalCost::default());
        let mut rows: BTreeMap<_, TotalCost> = BTreeMap::new();
        let cost = |exchange| TotalCost::of(state, exchange, prices);
        for exchange in state.exchanges() {
            let side = if exchange.seat == SeatId::WORKER { &mut worker } else { &mut reviewers };
            side.add(cost(exchange));
            rows.entry((exchange.cycle, exchange.seat)).or_default().add(cost(exchange));
        }
        let answered = || state.exchanges().iter().filter(|exchange| !exchange.answers.is_empty());
        Self {
            worker,
            reviewers,
            rows: rows.into_iter().map(|((cycle, seat), spend)| CostRow { cycle, seat, spend }).collect(),
            without_tokens: answered().filter(|it| it.tokens.total() == 0).map(|it| it.seat).collect(),
            without_usd: answered().filter(|it| cost(it).usd.is_none()).map(|it| it.seat).collect(),
        }
    }

    fn total(&self) -> TotalCost {
        let mut total = self.worker;
        total.add(self.reviewers);
        total
    }

    /// `3m 5s, 48.2k tokens, $0.80 (leaves out r2)`. What is not known at all is not named.
    pub(super) fn line(&self) -> String {
        let TotalCost { tokens, seconds, usd, estimated } = self.total();
        let with_gaps = |figure: String, seats: &BTreeSet<SeatId>| match seats.is_empty() {
            true => figure,
            false => format!("{figure} (leaves out {})", list(&Vec::from_iter(seats))),
        };
        let figures = [
            (seconds > 0).then(|| span(Duration::from_secs(seconds))),
            (tokens.total() > 0)
                .then(|| with_gaps(format!("{} tokens", rounded(tokens.total())), &self.without_tokens)),
            usd.map(|usd| {
                with_gaps(
                    format!("{}{}", if estimated { "an estimated " } else { "" }, dollars(usd)),
                    &self.without_usd,
                )
            }),
        ];
        figures.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    /// A row for each cycle and seat, or none if only times are known.
    pub(super) fn table(&self) -> Vec<Vec<String>> {
        let total = self.total();
        let cells = |row: &CostRow| [row.cycle.to_string(), row.seat.to_string()].into_iter().chain(row.spend.cells());
        let rows = self.rows.iter().filter(|_| total.tokens.total() > 0 || total.usd.is_some());
        rows.map(|row| cells(row).collect()).collect()
    }
}

/// `950`, `48.2k`, `1.3M`.
pub fn rounded(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        1000..999_950 => format!("{:.1}k", number as f64 / 1e3),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

/// To the cent, unless that would show a cost as nothing.
fn dollars(usd: f64) -> String {
    if usd > 0.0 && usd < 0.005 { format!("${usd:.4}") } else { format!("${usd:.2}") }
}
