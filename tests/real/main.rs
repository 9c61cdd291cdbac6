//! The real binary with the real agent CLIs, whose model is a script. `scripts/test --real-agents` runs these.
#![allow(clippy::unwrap_used, clippy::panic)]

mod clis;
mod effort;
mod hook;
mod model;
mod panes;
mod reviews;
mod settings;
mod shown;
mod stage;
mod wire;

macro_rules! for_each_cli {
    ($($name:ident: $cli:ident),*) => {$(
        mod $name {
            for_each_cli!(@ $cli: panes::delivery, panes::hazards, panes::in_colour, panes::fallback, reviews::gate, reviews::whole_loop,
                reviews::end_of_turn_hook, reviews::cleared_worker, reviews::default_model, settings::strangers_branch,
                settings::own_settings, shown::only_the_request, hook::an_hour, effort::effort);
        }
    )*};
    (@ $cli:ident: $($module:ident::$test:ident),*) => {$(
        #[test]
        #[ignore = "needs the real CLI: run scripts/test --real-agents"]
        fn $test() {
            crate::$module::$test(crate::clis::Cli::$cli);
        }
    )*};
}

for_each_cli!(claude: Claude, codex: Codex, gemini: Gemini, opencode: OpenCode, grok: Grok, copilot: Copilot);
