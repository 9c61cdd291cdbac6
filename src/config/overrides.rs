//! The settings that a command line gives.

use anyhow::Result;
use toml::{Table, Value};

use super::{DECLARATIONS, Declaration, FlagValue, Settings, file};
use crate::model::policy::Adjustment;

/// Settings from the command line, which win over the settings files.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Overrides(pub(super) Table);

impl Overrides {
    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.0.insert(key.to_owned(), value.into());
    }

    /// Merges two sets of overrides. The values of `other` win.
    pub fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    /// The default settings with these overrides applied.
    pub fn over_defaults(&self) -> Result<Settings> {
        Ok(self.0.clone().try_into()?)
    }

    /// The overrides as changes to a loop that has begun.
    pub fn adjustment(&self) -> Result<Adjustment> {
        let adjustment: Adjustment = self.0.clone().try_into()?;
        Ok(Adjustment { on_clean: self.over_defaults()?.for_loop().policy.on_clean, ..adjustment })
    }
}

impl Settings {
    /// The flags by which these settings make a review looser than `usual` would.
    pub fn looser_flags(&self, usual: &Self) -> Result<Vec<String>> {
        let (values, mut flags) = (Table::try_from(self)?, Vec::new());
        for setting in DECLARATIONS.iter().filter(|setting| (setting.is_looser)(usual, self)) {
            let Some(flag) = &setting.flag else { continue };
            flags.push(match (flag.takes, values.get(setting.key)) {
                (FlagValue::Word(_), Some(Value::String(word))) => format!("--{} {word}", flag.name),
                (FlagValue::Word(_), Some(Value::Integer(number))) => format!("--{} {number}", flag.name),
                _ => format!("--{}", flag.name),
            });
        }
        Ok(flags)
    }
}

impl Declaration {
    /// What the setting is when nothing sets it.
    pub fn default_value(&self) -> Option<&'static Value> {
        static DEFAULTS: std::sync::LazyLock<Table> =
            std::sync::LazyLock::new(|| Table::try_from(Settings::default()).unwrap_or_default());
        DEFAULTS.get(self.key)
    }

    pub fn is_list(&self) -> bool {
        self.default_value().is_some_and(Value::is_array)
    }

    /// Reads a flag's word by the rules of a file, and gives it in its usual spelling. For a list it is one item.
    pub fn parse(&self, word: &str) -> Result<Value, String> {
        let number = word.parse::<i64>().map(Value::from).or_else(|_| word.parse::<f64>().map(Value::from));
        // A shell does not tell text from a number, so the setting's type does.
        self.accept(word.into()).or_else(|fault| number.map_or(Err(fault), |number| self.accept(number)))
    }

    fn accept(&self, value: Value) -> Result<Value, String> {
        let table = Table::from_iter([(self.key.to_owned(), if self.is_list() { vec![value].into() } else { value })]);
        let settings: Settings = table.try_into().map_err(|error| file::explain_flag(error.message()))?;
        (self.check)(&settings).map_err(|error| error.to_string())?;
        let value = Table::try_from(settings).ok().and_then(|mut table| table.remove(self.key));
        let value = if self.is_list() { value.and_then(|list| list.get(0).cloned()) } else { value };
        value.ok_or_else(|| "it cannot be used".to_owned())
    }
}
