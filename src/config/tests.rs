use super::file::parse;
use super::*;

fn fault(text: &str) -> String {
    format!("{:#}", parse(text).and_then(|(_, settings)| runners(&settings.runners)).err().unwrap())
}

#[test]
fn an_unknown_key_gets_a_suggestion_at_any_depth() {
    for (text, meant) in [
        ("max_cycle = 2", "max_cycles"),
        ("max-cycles = 2", "max_cycles"),
        ("MAX_CYCLES = 2", "max_cycles"),
        ("maxTime = '1h'", "max_time"),
        ("webhook = 'x'", "notify_webhook"),
        ("reviewer = []", "reviewers"),
        ("[Runners.claude]", "runners"),
        ("[headless.mine]\ncomand = ['x']", "headless.mine.command"),
        ("[runners.claude.markers]\nBusy-Footer = ''", "runners.claude.markers.busy_footer"),
        ("[runners.mine]\nProcess.programs = ['x']", "runners.mine.process"),
        ("[runners.opencode.files.queries]\nrecord = 'x'", "runners.opencode.files.queries.records"),
        ("[runners.Claude.markers]\nbusy = 'x'", "runners.claude"),
    ] {
        assert!(fault(text).ends_with(&format!("did you mean `{meant}`?")), "{}", fault(text));
    }
}

#[test]
fn a_key_like_no_other_gets_the_list_and_one_under_a_table_is_sent_up() {
    assert!(fault("colour = 1").contains("use one of reviewers, optional_reviewers"));
    assert!(fault("[headless.mine]\ncommand = ['x']\nmax_cycles = 2").contains("above the first [table]"));
}

#[test]
fn line_ends_change_nothing() {
    let clean = "# Ours\nmax_cycles = 2\non_clean = '''\nCommit.\nPush.'''\n";
    for end in ["\r\n", "\r"] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, clean.replace('\n', end)).unwrap();
        assert_eq!(super::file::read(file.path()).unwrap().0, parse(clean).unwrap().0);
    }
}

#[test]
fn a_character_that_only_looks_right_is_named_with_its_line() {
    for (line, cause) in [
        ("block_on = “P1”", "curly quote"),
        ("reviewers = [‘new:codex’]", "curly quote"),
        ("block_on = \"P1”", "curly quote"),
        ("max_cycles\u{a0}= 2", "no-break space"),
        ("max_cycles = 2\u{3000}", "unusual space (U+3000)"),
        ("\u{feff}max_cycles = 2", "invisible character"),
    ] {
        let fault = fault(&format!("evidence = true\n{line}\n"));
        assert!(fault.starts_with("line 2: ") && fault.contains(cause), "{fault}");
    }
    assert_eq!(
        parse("on_clean = 'Say “done”' # it’s fine").unwrap().1.for_loop().policy.on_clean.unwrap().as_str(),
        "Say “done”"
    );
}

#[test]
fn no_fault_repeats_a_secret() {
    for text in [
        "notify_webhook = https://example.com/SECRET",
        "notify_webhook = 'https://example.com/SECRET",
        "notify_webhok = 'https://example.com/SECRET'",
        "notify_webhook = ['https://example.com/SECRET']",
        "headless.mine.command = 'review --key SECRET'",
        "runners.claude.launch.command = 'claude --key SECRET'",
        "env = ['KEY=SECRET']",
        "env = 'KEY=SECRET'",
    ] {
        assert!(!fault(text).contains("SECRET"), "{}", fault(text));
    }
}

#[test]
fn a_value_that_its_flag_refuses_is_refused() {
    for text in ["reply_timeout = '0s'", "max_tokens = 0", "block_on = 'style-only'", "max_budget_usd = nan"] {
        assert!(fault(text).contains(text.split(' ').next().unwrap()), "{}", fault(text));
    }
}

#[test]
fn a_value_of_the_wrong_kind_is_told_what_to_write() {
    for (text, advice) in [
        ("max_cycles = '3'", "from 1 up, without quotes"),
        ("max_tokens = '3'", "a whole number"),
        ("max_budget_usd = '$3'", "a number"),
        ("evidence = 'no'", "true or false"),
        ("reviewers = 'new:codex'", "a list"),
        ("reply_timeout = 90", "such as \"90s\""),
    ] {
        assert!(fault(text).contains(advice), "{}", fault(text));
    }
}

fn flag(key: &str, word: &str) -> Result<toml::Value, String> {
    DECLARATIONS.iter().find(|setting| setting.key == key).unwrap().parse(word)
}

#[test]
fn a_flags_word_is_read_by_its_settings_type() {
    assert_eq!(flag("max_cycles", "7"), Ok(7.into()));
    assert_eq!(flag("base", "1234567"), Ok("1234567".into()));
    assert_eq!(flag("block_on", "p2"), Ok("P2".into()));
    assert_eq!(flag("reviewers", "new:codex:o9"), Ok("new:codex:o9".into()));
    for word in ["0", "many", "1.5"] {
        assert_eq!(flag("max_cycles", word).unwrap_err(), "give a whole number from 1 up");
    }
    assert!(flag("max_time", "90").unwrap_err().starts_with("give a time such as"));
}

#[test]
fn every_limit_can_be_changed_while_a_loop_runs() {
    let limits = DECLARATIONS.iter().filter(|it| it.flag.as_ref().is_some_and(|flag| flag.group == FlagGroup::Limits));
    for setting in limits {
        let mut overrides = Overrides::default();
        let words = ["7", "7m", "P1"].into_iter().filter_map(|word| setting.parse(word).ok());
        overrides.set(setting.key, words.chain(setting.default_value().cloned()).next().unwrap());
        let (adjustment, mut policy) = (overrides.adjustment().unwrap(), Settings::default().for_loop().policy);
        adjustment.apply(&mut policy);
        assert_eq!((adjustment.flags().len(), policy), (1, overrides.over_defaults().unwrap().for_loop().policy));
    }
}

#[test]
fn only_flags_that_weaken_a_review_count_as_looser() {
    let flags = |toml: &str| toml::from_str::<Settings>(toml).unwrap().looser_flags(&Settings::default()).unwrap();
    assert_eq!(flags("max_cycles = 9\nreviewers = ['new:codex']"), [""; 0]);
    assert_eq!(
        flags("focus = ['r1=speed']\nevidence = false\nblock_on = 'p1'\nnit_cycles = 0"),
        ["--focus", "--no-evidence", "--block-on P1", "--nit-cycles 0"]
    );
}

#[test]
fn an_effort_is_lowered_unless_it_is_sure_to_be_as_high() {
    let efforts = |level: Option<&str>| Vec::from_iter(level.map(|it| Effort::try_from(format!("r1={it}")).unwrap()));
    let is_lowered = |usual, chosen| Effort::is_lowered(crate::model::id::SeatId(1), &efforts(usual), &efforts(chosen));
    assert!(
        is_lowered(None, Some("medium")) && is_lowered(Some("max"), Some("high")) && is_lowered(Some("high"), None)
    );
    assert!(!is_lowered(None, None) && !is_lowered(None, Some("high")) && !is_lowered(Some("low"), Some("medium")));
}
