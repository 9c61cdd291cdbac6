//! The adapter core: one bounded, fail-closed call to a headless agent. Every protocol goes through it.

pub mod consult;
mod continuation;
pub mod doctor;
mod environment;
mod marker;
pub mod papers;
pub mod review;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

pub use self::environment::{Environment, find_program};
use crate::job::{self, End, Job};
use crate::model::headless::{Access, DEFAULT_BUDGET_USD, Grant};
use crate::model::text::{oversize, span};
use crate::runner::headless::{self, CLIS, Call, Cli, Envelope, Fault, FaultKind, Invocation, Output, Sessions};
use crate::{files, redact};

/// The runner whose command is in this variable.
pub const CUSTOM: &str = "custom";
pub const CUSTOM_VARIABLE: &str = "PEER_REVIEW_AGENT_CMD";
const PROBE_DEADLINE: Duration = Duration::from_secs(5);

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
    pub program: PathBuf,
    own_arguments: Vec<String>,
    pub environment: Environment,
    private_home: Option<PathBuf>,
    pub access: Access,
    pub model: Option<String>,
    pub budget_usd: f64,
    pub more_directories: Vec<PathBuf>,
}

pub struct Request<'a> {
    pub prompt: &'a str,
    pub directory: &'a Path,
    /// The id for a new conversation, or that of the one to go on with.
    pub session: &'a str,
    pub resume: bool,
    pub mark: &'a str,
    pub deadline: Option<Duration>,
    pub silence: Option<Duration>,
}

/// How a call went. Credentials have been taken out of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    #[serde(flatten)]
    pub envelope: Envelope,
    pub exit_code: Option<i32>,
    pub seconds: f64,
    #[serde(skip)]
    pub stderr: String,
}

impl Adapter {
    pub fn find(name: &str, model: Option<&str>, grant: &Grant) -> Result<Self, Unavailable> {
        let own = grant.own_commands.get(name);
        let cli = headless::find(name).filter(|_| own.is_none());
        let (programs, own_arguments): (Vec<&str>, &[String]) =
            match (cli, own.and_then(|own| own.command.split_first())) {
                (Some(cli), _) => (cli.programs.to_vec(), &[]),
                (None, Some((program, arguments))) => (vec![program], arguments),
                (None, None) => {
                    return Err(Unavailable::Unknown {
                        name: name.to_owned(),
                        known: CLIS.map(|cli| cli.name).join(", "),
                    });
                }
            };
        let program =
            programs.iter().find_map(|program| find_program(program)).ok_or_else(|| Unavailable::Missing {
                program: programs.join("` or `"),
                advice: cli.map_or("install it, or give its whole path".to_owned(), |cli| {
                    format!("install it ({})", cli.install)
                }),
            })?;
        // A command of the user's that is one of the known CLIs needs that vendor's variables.
        let vendor =
            cli.or_else(|| CLIS.into_iter().find(|cli| cli.programs.iter().any(|known| program.ends_with(known))));
        let named: Vec<_> = grant.env.iter().chain(own.iter().flat_map(|own| &own.env)).collect();
        Ok(Self {
            name: name.to_owned(),
            cli,
            program,
            own_arguments: own_arguments.to_vec(),
            environment: Environment::allowed(vendor, &named),
            private_home: None,
            access: grant.access,
            model: model.map(str::to_owned),
            budget_usd: grant.max_budget_usd.unwrap_or(DEFAULT_BUDGET_USD),
            more_directories: Vec::new(),
        })
    }

    /// Whether it can run `git diff` itself. Of a command of the user's own that is not known.
    pub fn has_shell(&self) -> bool {
        self.cli.is_some_and(|cli| cli.read_only_shell || self.access == Access::Full)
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
            && help.end == End::Exited(Some(0))
            && help.stdout.contains("--help")
        {
            let lacking = needed.into_iter().flatten().find(|flag| !help.stdout.contains(flag));
            ensure!(lacking.is_none(), "this {} has no {} flag; upgrade it", cli.name, lacking.unwrap_or_default());
        }
        Ok(())
    }

    /// Where it is to go through a proxy, gives it a home of its own, and says where the proxy was found.
    pub fn isolate_proxy(&mut self, settings: Option<&Path>, home: &Path) -> Result<Option<&'static str>> {
        let Some((gateway, history)) = self.cli.and_then(|cli| cli.gateway.zip(cli.history.as_ref())) else {
            return Ok(None);
        };
        let source = self.environment.isolate_proxy(gateway, history, settings, home)?;
        self.private_home = source.map(|_| home.to_owned());
        Ok(source)
    }

    /// A glob of the files in which it keeps a conversation, if that is known.
    pub fn history(&self, session: &str) -> Option<String> {
        let history = self.cli?.history.as_ref()?;
        let home = glob::Pattern::escape(&self.environment.home(history).to_string_lossy());
        Some(format!("{home}/{}", history.files.replace("{id}", &glob::Pattern::escape(session))))
    }

    /// An error means that no process was started.
    pub async fn call(&self, request: &Request<'_>, cancel: impl Future) -> Result<Reply> {
        let scratch = tempfile::Builder::new()
            .prefix("loop-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir();
        let scratch = scratch.context("cannot make a temporary folder")?;
        self.private_home.as_deref().map(files::private_folder).transpose()?;
        let invocation = self.invocation(request, scratch.path());
        invocation.files.iter().try_for_each(|(path, content)| std::fs::write(path, content))?;
        let job = Job {
            program: self.program.clone(),
            environment: self.environment.with(&invocation),
            arguments: invocation.arguments,
            directory: Some(request.directory.to_owned()),
            stdin: invocation.stdin,
            mark: request.mark.to_owned(),
            deadline: request.deadline,
            silence: request.silence,
            traces: self
                .history(request.session)
                .filter(|_| request.silence.is_some() && self.sessions() == Sessions::Assigned),
        };
        let began = Instant::now();
        let ran = job.run(cancel).await.with_context(|| format!("cannot start {}", self.program.display()))?;
        let result_file =
            invocation.result_file.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default();
        let exit_code = if let End::Exited(code) = ran.end { code } else { None };
        let output = Output { exit: exit_code, stdout: &ran.stdout, stderr: &ran.stderr, result_file: &result_file };
        let mut envelope = self.cli.map_or_else(|| Envelope::plain(&output), |cli| (cli.read)(&output));
        if let Some(fault) = self.overrule(request, ran.end, &envelope) {
            envelope.answer = Err(fault);
        }
        envelope.session = envelope
            .session
            .or((request.resume || self.sessions() == Sessions::Assigned).then(|| request.session.to_owned()));
        let secrets = self.environment.secrets();
        match &mut envelope.answer {
            Ok(answer) => *answer = redact::credentials(&redact::values(answer, &secrets)),
            Err(fault) => fault.message = self.redact(&fault.message),
        }
        Ok(Reply { envelope, exit_code, seconds: began.elapsed().as_secs_f64(), stderr: self.redact(&ran.stderr) })
    }

    fn invocation(&self, request: &Request<'_>, scratch: &Path) -> Invocation {
        let prompt = redact::credentials(request.prompt);
        // Even headless, some CLIs take a leading `/` or `!` as a command, and any may take a `-` for a flag.
        let prompt =
            if prompt.trim_start().starts_with(['/', '!', '-']) { format!("Request:\n{prompt}") } else { prompt };
        let Some(cli) = self.cli else {
            return Invocation { arguments: self.own_arguments.clone(), stdin: Some(prompt), ..Invocation::default() };
        };
        (cli.invoke)(&Call {
            prompt: &prompt,
            access: self.access,
            model: self.model.as_deref(),
            session: request.session,
            resume: request.resume,
            directory: request.directory,
            scratch,
            budget_usd: self.budget_usd,
            more_directories: &self.more_directories,
            streaming: request.silence.is_some(),
            as_root: rustix::process::geteuid().is_root(),
        })
    }

    /// What is wrong with a call whatever its output says.
    fn overrule(&self, request: &Request<'_>, end: End, envelope: &Envelope) -> Option<Fault> {
        let limit = |limit: Option<Duration>| span(limit.unwrap_or_default());
        let (kind, message) = match end {
            End::TimedOut => (FaultKind::Timeout, format!("it did not finish within {}", limit(request.deadline))),
            End::Silent => (FaultKind::Timeout, format!("it showed no sign of life for {}", limit(request.silence))),
            End::Flooded => (FaultKind::Other, format!("it printed over {} MiB", job::LARGEST_STDOUT >> 20)),
            End::Cancelled => (FaultKind::Cancelled, "it was stopped before it had finished".to_owned()),
            End::Exited(_)
                if request.resume
                    && envelope.answer.is_ok()
                    && envelope.session.as_deref() != Some(request.session) =>
            {
                (
                    FaultKind::Provenance,
                    "it answered in another conversation than the one it was to go on with".to_owned(),
                )
            }
            End::Exited(_) => (FaultKind::Other, oversize(envelope.answer.as_ref().ok()?)?),
        };
        Some(Fault { kind, message })
    }

    /// For text that is stored or shown, and not relayed: private addresses go too.
    pub fn redact(&self, text: &str) -> String {
        redact::stored(&redact::values(text, &[self.environment.secrets(), self.environment.endpoints()].concat()))
    }

    /// The command as a person would recognise it.
    pub fn command_line(&self) -> String {
        let request = Request {
            prompt: "…",
            directory: Path::new("."),
            session: "ID",
            resume: false,
            mark: "",
            deadline: None,
            silence: None,
        };
        let arguments = self.invocation(&request, Path::new("TMP")).arguments.join(" ");
        self.redact(&format!("{} {}", self.program.display(), redact::arguments(&arguments)))
    }
}

/// Asks a CLI about itself, with no credential and no model.
async fn probe(program: &Path, arguments: &[&str]) -> std::io::Result<job::Ran> {
    let job = Job {
        program: program.to_owned(),
        arguments: arguments.iter().map(|&word| word.to_owned()).collect(),
        environment: Environment::path_only(),
        mark: job::new_mark(),
        deadline: Some(PROBE_DEADLINE),
        ..Job::default()
    };
    job.run(std::future::pending::<()>()).await
}
