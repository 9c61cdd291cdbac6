//! Colours by their meaning. Each only repeats what a word or a sign says. The background stays the terminal's own.

use crate::tui::highlight::TokenKind;
use ratatui::style::{Color, Style};
use terminal_colorsaurus::{QueryOptions, ThemeMode};

use crate::model::review::{Severity, Verdict};
use crate::render::report::status::StatusKind;

/// Which colours the user asks for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Scheme {
    /// Ask the terminal for its background, and use its own palette if it does not say
    #[default]
    Auto,
    Dark,
    Light,
    /// No colour, as with NO_COLOR
    Plain,
}

/// The dashboard's colours.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Theme {
    pub text: Style,
    pub strong: Style,
    pub muted: Style,
    pub border: Style,
    pub accent: Style,
    pub good: Style,
    pub warn: Style,
    pub bad: Style,
    pub selected: Style,
    /// Backgrounds for the lines of a diff.
    pub added: Style,
    pub removed: Style,
    pub keyword: Style,
    pub has_colour: bool,
}

const fn indexed(colour: u8) -> Style {
    Style::new().fg(Color::Indexed(colour))
}

impl Theme {
    pub const PLAIN: Self = Self {
        text: Style::new(),
        strong: Style::new().bold(),
        muted: Style::new().dim(),
        border: Style::new().dim(),
        accent: Style::new(),
        good: Style::new(),
        warn: Style::new(),
        bad: Style::new(),
        selected: Style::new().bold(),
        added: Style::new(),
        removed: Style::new(),
        keyword: Style::new(),
        has_colour: false,
    };
    const TERMINAL: Self = Self {
        accent: Style::new().fg(Color::Cyan),
        good: Style::new().fg(Color::Green),
        warn: Style::new().fg(Color::Yellow),
        bad: Style::new().fg(Color::Red),
        keyword: Style::new().fg(Color::Magenta),
        has_colour: true,
        ..Self::PLAIN
    };
    pub const DARK: Self = Self {
        muted: indexed(245),
        border: indexed(239),
        accent: indexed(111),
        good: indexed(114),
        warn: indexed(221),
        bad: indexed(210),
        selected: Style::new().bg(Color::Indexed(236)),
        added: Style::new().bg(Color::Indexed(22)),
        removed: Style::new().bg(Color::Indexed(52)),
        keyword: indexed(176),
        ..Self::TERMINAL
    };
    pub const LIGHT: Self = Self {
        muted: indexed(242),
        border: indexed(249),
        accent: indexed(26),
        good: indexed(28),
        warn: indexed(130),
        bad: indexed(160),
        selected: Style::new().bg(Color::Indexed(254)),
        added: Style::new().bg(Color::Indexed(194)),
        removed: Style::new().bg(Color::Indexed(224)),
        keyword: indexed(90),
        ..Self::TERMINAL
    };

    /// May query the terminal, so call this before anything else reads keys.
    pub fn of(scheme: Scheme) -> Self {
        match scheme {
            _ if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) => Self::PLAIN,
            Scheme::Plain => Self::PLAIN,
            Scheme::Dark => Self::DARK,
            Scheme::Light => Self::LIGHT,
            Scheme::Auto => match terminal_colorsaurus::theme_mode(QueryOptions::default()) {
                Ok(ThemeMode::Dark) => Self::DARK,
                Ok(ThemeMode::Light) => Self::LIGHT,
                Err(_) => Self::TERMINAL,
            },
        }
    }

    pub fn status(&self, kind: StatusKind) -> Style {
        use StatusKind::{
            Clean, Dead, Escalated, Findings, NeedsYou, Paused, RateLimited, Retired, Running, Stale, Stopped,
        };
        match kind {
            NeedsYou | RateLimited | Paused | Findings | Stale => self.warn,
            Dead | Escalated => self.bad,
            Running => self.accent,
            Clean => self.good,
            StatusKind::Settled | Retired | Stopped => self.muted,
        }
    }

    pub fn severity(&self, severity: Severity) -> Style {
        match severity {
            Severity::P0 | Severity::P1 => self.bad.bold(),
            Severity::P2 | Severity::P3 => self.warn,
            Severity::Nit => self.accent,
            Severity::StyleOnly => self.muted,
        }
    }

    pub fn token(&self, kind: TokenKind) -> Style {
        match kind {
            TokenKind::Plain => self.text,
            TokenKind::Keyword => self.keyword,
            TokenKind::Text => self.good,
            TokenKind::Number => self.warn,
            TokenKind::Comment => self.muted,
            TokenKind::Name => self.accent,
        }
    }

    pub fn verdict(&self, verdict: Verdict) -> Style {
        if verdict == Verdict::Pass { self.good.bold() } else { self.bad.bold() }
    }
}
