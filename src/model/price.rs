//! What the user says that tokens cost, for agents that report no dollars.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::turn::Tokens;

/// By a model's name, or by a runner's for all of its other models.
pub type Prices = BTreeMap<String, Price>;

/// Dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    /// For input that is read from the vendor's cache. With none, the price of other input.
    pub cached: Option<f64>,
    pub output: f64,
}

impl Price {
    pub fn is_valid(&self) -> bool {
        [self.input, self.output].into_iter().chain(self.cached).all(|usd| usd.is_finite() && usd >= 0.0)
    }

    pub fn of(&self, Tokens { input, cached, output }: Tokens) -> f64 {
        (input as f64 * self.input + cached as f64 * self.cached.unwrap_or(self.input) + output as f64 * self.output)
            / 1e6
    }
}
