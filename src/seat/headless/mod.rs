//! The adapter core: one bounded, fail-closed call to a headless agent. Every protocol goes through it.

pub mod artifacts;
mod environment;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

pub use self::environment::{Environment, find_program};
use crate::agent::Runner;
use crate::agent::headless::{self, Call, Captured, Cli, Envelope, Fault, FaultKind, Invocation, Sessions};
use crate::agent::launch::Mode;
use crate::model::headless::{Access, DEFAULT_BUDGET_USD, Permissions};
use crate::model::text::{oversize, span};
use crate::redact;
use crate::redact::Masked;
use crate::seat::archive;
use crate::seat::launch::{self, LaunchPlan};
use crate::sys::files;
use crate::sys::job::{self, ChildEnd, Job};
use crate::sys::scratch::Scratch;

/// The runner whose command is in this variable.
pub const CUSTOM: &str = "custom";
pub const CUSTOM_VARIABLE: &str = "PEER_REVIEW_AGENT_CMD";
const PROBE_DEADLINE: Duration = Duration::from_secs(5);
const SIGN_IN_DEADLINE: Duration = Duration::from_secs(20);

/// Why a runner cannot be called.
#[derive(Debug, thiserror::Error)]
pub enum Unavailable {
    #[error(
        "`{name}` is no headless runner; use one of {known}, a name under [headless] in your config, or {CUSTOM} with {CUSTOM_VARIABLE}"
    )]
    Unknown { name: String, known: String },
    #[error("`{program}` is not on PATH; {advice}")]
    Missing { program: String, advice: String },
}

/// A headless agent that has been found, with all that it will be given.
pub struct Adapter {
    pub name: String,
    /// `None` for a command of the user's own.
    pub cli: Option<&'static Cli>,
    /// The known CLI that the agent runs, directly or through a command of the user's own.
    vendor: Option<&'static Cli>,
    /// The built-in profile of the known CLI.
    runner: Option<Runner>,
    pub program: PathBuf,
    own_arguments: Vec<String>,
    pub environment: Environment,
    private_home: Option<PathBuf>,
    /// `isolate_proxy` has been called.
    is_proxy_settled: bool,
    pub access: Access,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub budget_usd: f64,
    pub more_directories: Vec<PathBuf>,
}

/// One prompt for a headless agent, and how long it may take.
pub struct Query<'a> {
    pub prompt: &'a str,
    pub directory: &'a Path,
    /// The id for a new conversation, or the id of the conversation to continue.
    pub session: String,
    pub resume: bool,
    /// Identifies the call's processes, so that they can be ended after a crash.
    pub mark: String,
    pub timeout: Timeout,
    /// A file that gets a line for each tool that the agent calls.
    pub activity_log: Option<PathBuf>,
}

/// What ends a call that does not end by itself.
#[derive(Debug, Clone, Copy)]
pub enum Timeout {
    /// This much time in all.
    Total(Duration),
    /// This much time without a sign of life.
    Silence(Duration),
}

impl<'a> Query<'a> {
    /// In a new conversation.
    pub fn new(prompt: &'a str, directory: &'a Path, timeout: Timeout) -> Self {
        let session = uuid::Uuid::new_v4().to_string();
        Self { prompt, directory, session, resume: false, mark: job::new_mark(), timeout, activity_log: None }
    }

    fn deadline(&self) -> Option<Duration> {
        if let Timeout::Total(limit) = self.timeout { Some(limit) } else { None }
    }

    fn silence(&self) -> Option<Duration> {
        if let Timeout::Silence(limit) = self.timeout { Some(limit) } else { None }
    }
}

/// How a call went. Credentials have been taken out of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CallResult {
    #[serde(flatten)]
    pub envelope: Envelope,
    pub exit_code: Option<i32>,
    pub seconds: f64,
    #[serde(skip)]
    pub stderr: String,
}

impl Adapter {
    pub fn find(name: &str, model: Option<&str>, permissions: &Permissions) -> Result<Self, Unavailable> {
        let own = permissions.own_commands.get(name);
        let cli = headless::find(name).filter(|_| own.is_none());
        let (programs, own_arguments): (Vec<&str>, &[String]) =
            match (cli, own.and_then(|own| own.command.split_first())) {
                (Some(cli), _) => (cli.programs.to_vec(), &[]),
                (None, Some((program, arguments))) => (vec![program], arguments),
                (None, None) => {
                    return Err(Unavailable::Unknown {
                        name: name.to_owned(),
                        known: headless::all().map(|cli| cli.name).collect::<Vec<_>>().join(", "),
                    });
                }
            };
        let program =
            programs.iter().find_map(|program| find_program(program)).ok_or_else(|| Unavailable::Missing {
                program: programs.join("` or `"),
                advice: cli.map_or("install it, or give its absolute path, with no `~`".to_owned(), |cli| {
                    format!("install it ({})", cli.install)
                }),
            })?;
        // A command of the user's that is one of the known CLIs needs that vendor's variables.
        let vendor =
            cli.or_else(|| headless::all().find(|cli| cli.programs.iter().any(|known| program.ends_with(known))));
        let named: Vec<_> = permissions.env.iter().chain(own.map_or(&[][..], |own| &own.env)).collect();
        Ok(Self {
            name: name.to_owned(),
            cli,
            vendor,
            runner: cli.and_then(|cli| Runner::headless(cli.name)),
            program,
            own_arguments: own_arguments.to_vec(),
            environment: Environment::allowed(vendor, model, &named),
            private_home: None,
            is_proxy_settled: false,
            access: permissions.access,
            model: model.map(str::to_owned),
            effort: None,
            budget_usd: permissions.max_budget_usd.unwrap_or(DEFAULT_BUDGET_USD),
            more_directories: Vec::new(),
        })
    }

    /// Whether the agent can run commands. For a command of the user's own, this is not known.
    pub fn has_shell(&self) -> bool {
        self.runner.as_ref().is_some_and(|it| !it.profile.launch.read_only_lacks_shell || self.access == Access::Full)
    }

    pub fn sessions(&self) -> Sessions {
        self.cli.map_or(Sessions::None, |cli| cli.sessions)
    }

    /// Fails only if the CLI's help clearly lacks a flag that the call needs.
    pub async fn check_flags(&self) -> Result<()> {
        let Some(cli) = self.cli else {
            ensure!(
                self.model.is_none(),
                "`{}` is a command of your own, which takes no model; put the model in the command",
                self.name
            );
            return Ok(());
        };
        let needed = [self.model.is_some().then_some("--model"), cli.takes_budget.then_some("--max-budget-usd")];
        if needed.iter().any(Option::is_some)
            && let Ok(help) = probe(&self.program, cli.help).await
            && help.end == ChildEnd::Exited(Some(0))
            && help.stdout.contains("--help")
        {
            let lacking = needed.into_iter().flatten().find(|flag| !help.stdout.contains(flag));
            ensure!(lacking.is_none(), "this {} has no {} flag; upgrade it", cli.name, lacking.unwrap_or_default());
        }
        Ok(())
    }

    /// If the agent is to go through a proxy, gives the agent a home of its own, and says where the proxy was found.
    /// `call` does so with a temporary home, unless the caller has done it with one that lasts.
    pub fn isolate_proxy(&mut self, settings: Option<&Path>, home: &Path) -> Result<Option<&'static str>> {
        self.is_proxy_settled = true;
        let Some((gateway, runner)) = self.cli.and_then(|cli| cli.gateway).zip(self.runner.as_ref()) else {
            return Ok(None);
        };
        let source = self.environment.isolate_proxy(gateway, &runner.profile.files, settings, home)?;
        self.private_home = source.map(|_| home.to_owned());
        Ok(source)
    }

    /// A glob of the files in which the CLI keeps a conversation, if their place is known.
    pub fn history(&self, session: &str) -> Option<String> {
        let files = self.cli?.history?.replace("{id}", &globset::escape(session));
        let home = self.environment.home(&self.runner.as_ref()?.profile.files);
        Some(format!("{}/{files}", globset::escape(&home.to_string_lossy())))
    }

    /// Where and how the agent starts for work in this directory. Fails if the agent would run one of the repository's
    /// files.
    pub fn start(&self, directory: &Path) -> Result<LaunchPlan> {
        let Some(runner) = &self.runner else {
            ensure!(
                self.effort.is_none(),
                "`{}` is a command of your own, which takes no effort; put the effort in the command",
                self.name
            );
            return Ok(LaunchPlan::plain(directory));
        };
        let mode = if self.access == Access::Full { Mode::Full } else { Mode::ReadOnly };
        LaunchPlan::new(runner, mode, self.effort.as_deref(), directory, &self.environment.variables())
    }

    /// Whether the agent has a login, given the variables that a call would get. `None` if only a call to a model could
    /// tell.
    pub async fn is_signed_in(&self) -> Option<bool> {
        let sign_in = self.cli?.sign_in.as_ref()?;
        let variables = self.environment.variables();
        let environment = variables.iter().map(|(name, value)| (name.clone(), value.into())).collect();
        let job = Job { environment, deadline: Some(SIGN_IN_DEADLINE), ..probe_job(&self.program, sign_in.arguments) };
        let ran = job.run(std::future::pending::<()>()).await.ok()?;
        let ChildEnd::Exited(exit) = ran.end else { return None };
        let output = Captured { exit, stdout: &ran.stdout, stderr: &ran.stderr, result_file: "" };
        (sign_in.read)(&output, &launch::host(&variables))
    }

    /// Runs the agent once. An error means that no process was started.
    pub async fn call(&mut self, query: &Query<'_>, cancel: impl Future) -> Result<CallResult> {
        let scratch = Scratch::new()?;
        if !self.is_proxy_settled {
            self.isolate_proxy(None, &scratch.path().join("home"))?;
        }
        if let Some(home) = &self.private_home {
            files::private_folder(home)?;
        }
        let start = self.start(query.directory)?;
        start.prepare()?;
        let invocation = self.invocation(query, &start, scratch.path());
        invocation.files.iter().try_for_each(|(path, content)| std::fs::write(path, content))?;
        let job = Job {
            program: self.program.clone(),
            environment: self.environment.with(&invocation, &start),
            arguments: invocation.arguments,
            directory: Some(start.directory),
            stdin: invocation.stdin,
            mark: query.mark.clone(),
            deadline: query.deadline(),
            silence: query.silence(),
            traces: self
                .history(&query.session)
                .filter(|_| query.silence().is_some() && self.sessions() == Sessions::Assigned),
            skips_sigterm: invocation.forgets_on_sigterm,
        };
        let began = Instant::now();
        let ran = job.run_watched(cancel, |lines| self.log_activity(query, lines)).await;
        let ran = ran.with_context(|| format!("cannot start {}", self.program.display()))?;
        let result_file =
            invocation.result_file.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default();
        let exit_code = if let ChildEnd::Exited(code) = ran.end { code } else { None };
        let output = Captured { exit: exit_code, stdout: &ran.stdout, stderr: &ran.stderr, result_file: &result_file };
        let mut envelope = self.cli.map_or_else(|| Envelope::plain(&output), |cli| (cli.read)(&output));
        if let Some(fault) = self.overrule(query, ran.end, &envelope) {
            envelope.answer = Err(fault);
        }
        envelope.session =
            envelope.session.or((query.resume || self.sessions() == Sessions::Assigned).then(|| query.session.clone()));
        // Some CLIs name their model only in the transcript.
        envelope.model = envelope.model.or_else(|| {
            let runner = self.runner.as_ref()?;
            archive::model_of(runner, &self.environment.home(&runner.profile.files), envelope.session.as_ref()?)
        });
        let secrets = self.environment.secrets();
        match &mut envelope.answer {
            Ok(answer) => *answer = Masked::from(redact::values(answer, &secrets)).into(),
            Err(fault) => fault.message = self.redact(&fault.message),
        }
        Ok(CallResult { envelope, exit_code, seconds: began.elapsed().as_secs_f64(), stderr: self.redact(&ran.stderr) })
    }

    fn log_activity(&self, query: &Query<'_>, lines: &[u8]) {
        let Some((cli, log)) = self.cli.zip(query.activity_log.as_ref()) else { return };
        for activity in lines.split(|&byte| byte == b'\n').filter_map(|line| cli.activity(line)) {
            let line = self.redact(&activity).replace(&format!("{}/", query.directory.display()), "");
            // A failure is ignored, since only the dashboard reads this log.
            let _ = files::append_lines(log, &(crate::model::text::excerpt(&line, 200) + "\n"));
        }
    }

    fn invocation(&self, query: &Query<'_>, start: &LaunchPlan, scratch: &Path) -> Invocation {
        let prompt = Masked::from(query.prompt);
        // Even headless, some CLIs take a leading `/` or `!` as a command, and any may take a `-` for a flag.
        let prompt = if prompt.trim_start().starts_with(['/', '!', '-']) {
            format!("Request:\n{prompt}")
        } else {
            prompt.into()
        };
        let prompt = match self.vendor.filter(|cli| cli.attaches_files).and_then(|cli| Runner::headless(cli.name)) {
            Some(runner) => runner.profile.composer.without_attachments(&prompt),
            None => prompt,
        };
        let Some(cli) = self.cli else {
            // The command may be a script around any of the CLIs.
            let variables = headless::NO_ATTACHMENTS.map(|name| (name, "1".to_owned())).into();
            return Invocation {
                arguments: self.own_arguments.clone(),
                stdin: Some(prompt),
                variables,
                ..Invocation::default()
            };
        };
        (cli.invoke)(&Call {
            prompt: &prompt,
            access: self.access,
            policy: &start.arguments,
            model: self.model.as_deref(),
            session: &query.session,
            resume: query.resume,
            directory: &start.directory,
            scratch,
            budget_usd: self.budget_usd,
            more_directories: &self.more_directories,
            streaming: query.silence().is_some(),
            as_root: rustix::process::geteuid().is_root(),
        })
    }

    /// What is wrong with a call whatever its output says.
    fn overrule(&self, query: &Query<'_>, end: ChildEnd, envelope: &Envelope) -> Option<Fault> {
        let limit = |limit: Option<Duration>| span(limit.unwrap_or_default());
        let (kind, message) = match end {
            ChildEnd::TimedOut => (FaultKind::Timeout, format!("it did not finish within {}", limit(query.deadline()))),
            ChildEnd::Silent => {
                (FaultKind::Timeout, format!("it showed no sign of life for {}", limit(query.silence())))
            }
            ChildEnd::Flooded => (FaultKind::Other, format!("it printed over {} MiB", job::LARGEST_STDOUT >> 20)),
            ChildEnd::Cancelled => (FaultKind::Cancelled, "it was stopped before it had finished".to_owned()),
            ChildEnd::Exited(_)
                if query.resume && envelope.answer.is_ok() && envelope.session.as_ref() != Some(&query.session) =>
            {
                (
                    FaultKind::Provenance,
                    "it answered in another conversation than the one it was to go on with".to_owned(),
                )
            }
            ChildEnd::Exited(_) => (FaultKind::Other, oversize(envelope.answer.as_ref().ok()?)?),
        };
        Some(Fault::new(kind, &message))
    }

    /// For text that is stored or shown, and not relayed: private addresses go too.
    pub fn redact(&self, text: &str) -> String {
        redact::stored(&redact::values(text, &[self.environment.secrets(), self.environment.endpoints()].concat()))
    }

    /// The command as the user would recognise it.
    pub fn command_line(&self, directory: &Path) -> String {
        let start = self.start(directory).unwrap_or_else(|_| LaunchPlan::plain(directory));
        let query = Query { session: "ID".to_owned(), ..Query::new("…", directory, Timeout::Silence(Duration::MAX)) };
        let arguments = self.invocation(&query, &start, Path::new("TMP")).arguments.join(" ");
        self.redact(&format!("{} {}", self.program.display(), redact::arguments(&arguments)))
    }
}

/// Asks a CLI about itself, with no credential and no model.
pub async fn probe(program: &Path, arguments: &[&str]) -> std::io::Result<job::ChildOutput> {
    probe_job(program, arguments).run(std::future::pending::<()>()).await
}

/// A probe runs outside any repository, because the CLI might load a repository's settings.
fn probe_job(program: &Path, arguments: &[&str]) -> Job {
    Job {
        program: program.to_owned(),
        arguments: arguments.iter().map(|&word| word.to_owned()).collect(),
        environment: Environment::path_only(),
        directory: Some(PathBuf::from("/")),
        mark: job::new_mark(),
        deadline: Some(PROBE_DEADLINE),
        ..Job::default()
    }
}
