use std::path::PathBuf;

use evoledger_engine::types::Origin;
use evoledger_engine::worktree::RemoteDraft;
use evoledger_engine::{ErrorCode, Proposal};

use crate::app::App;
use crate::args::{Evidence, candidate, episode, prose};
use crate::evidence_args::one_of;
use crate::failure::{Failure, Outcome};

const ORIGINS: &[&str] = &["fork", "chat", "eval", "nightly", "cli", "legacy"];

/// Put a draft, a rename or a removal in the inbox
#[derive(clap::Args)]
#[command(after_help = "\
A folder is the whole new version. One Markdown file replaces only the skill's
SKILL.md. The draft is left where it is.

Examples:
  evoledger propose drafts/pdf --origin nightly --rationale \"Scans failed\" --evidence run.log
  evoledger propose new.md --skill pdf --base 3f9a1c07
  evoledger propose pdf                   An edit made in place, as it lies
  evoledger propose pdf --restore         The same, and the approved version comes back
  evoledger propose --all                 Every edit made in place
  evoledger propose https://example.org/skills.git --ref v2 --path skills/pdf
  evoledger propose drafts/pdf --episode e-1 --addresses defect-1
  evoledger propose pdf --rename pdf-forms
  evoledger propose pdf --remove")]
pub(crate) struct Args {
    /// The draft's folder or file, a skill's name, or a git URL
    #[arg(required_unless_present_any = ["skill", "all"])]
    path: Option<PathBuf>,
    /// Every edit that was made in place, each as a candidate
    #[arg(long, conflicts_with_all = ["path", "skill", "base", "rename", "remove", "rebased_from", "episode"])]
    all: bool,
    /// With a git URL: the branch, tag or commit [default: its HEAD]
    #[arg(long = "ref", value_name = "REF")]
    git_ref: Option<String>,
    /// With a git URL: the skill's folder in that repository
    #[arg(long = "path", value_name = "DIR")]
    folder: Option<String>,
    /// The skill that it is for [default: as the draft is named]
    #[arg(long, value_name = "NAME")]
    skill: Option<String>,
    #[command(flatten)]
    source: Source,
    /// The version that it was drafted on: 8 or more digits of its hash, or a WHEN [default: live]
    #[arg(long, value_name = "HASH|WHEN")]
    base: Option<String>,
    /// Give the skill this name, or this path in its root
    #[arg(long, value_name = "NAME")]
    rename: Option<String>,
    /// Take the skill away
    #[arg(long, conflicts_with_all = ["rename", "restore"])]
    remove: bool,
    /// Move an edit made in place to the inbox, and put the approved version back
    #[arg(long)]
    restore: bool,
    /// The stale candidate that this was merged from by hand
    #[arg(long, value_name = "ID")]
    rebased_from: Option<String>,
}

/// What any draft may be given.
#[derive(clap::Args)]
pub(super) struct Source {
    /// Where it came from
    #[arg(long, default_value = "cli", value_parser = one_of::<Origin>(ORIGINS))]
    origin: Origin,
    /// Why it is wanted
    #[arg(long, short = 'm', visible_alias = "reason", value_name = "TEXT", allow_hyphen_values = true, value_parser = prose)]
    rationale: Option<String>,
    #[command(flatten)]
    evidence: Evidence,
    /// The episode that calls for it
    #[arg(long, value_name = "ID")]
    episode: Option<String>,
    /// What its changes are for, such as defect-1, target or 'Usage=invariant-2'; may be repeated
    #[arg(long, value_name = "[WHERE=]ID")]
    addresses: Vec<String>,
    /// The root of the skill [default for a new one: the first shared root]
    #[arg(long, value_name = "NAME")]
    root: Option<String>,
    /// Choose the root by the personality that it belongs to
    #[arg(long, value_name = "NAME", conflicts_with = "root")]
    personality: Option<String>,
}

impl Source {
    pub(super) fn proposal(self) -> Outcome<Proposal> {
        let mut proposal = Proposal::default();
        proposal.root = self.root;
        proposal.personality = self.personality;
        proposal.origin = self.origin;
        proposal.rationale = self.rationale;
        proposal.evidence = self.evidence.into();
        proposal.addresses = self.addresses;
        proposal.episode = self.episode.as_deref().map(episode).transpose()?;
        Ok(proposal)
    }
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let is_hash = |text: &String| text.len() >= 8 && text.chars().all(|c| c.is_ascii_hexdigit());
    let mut proposal = args.source.proposal()?;
    proposal.base_at =
        app.when(args.base.as_ref().filter(|base| !is_hash(base)).map(String::as_str))?;
    proposal.base = args.base.filter(is_hash);
    proposal.rebased_from = args.rebased_from.as_deref().map(candidate).transpose()?;
    match args.path.as_ref().and_then(|path| RemoteDraft::at(path.to_str()?)) {
        Some(mut remote) => {
            remote.git_ref = args.git_ref.or(remote.git_ref);
            remote.path = args.folder.or(remote.path);
            proposal.remote = Some(remote);
        }
        None if args.git_ref.is_some() || args.folder.is_some() => {
            let hint =
                "give one such as https://HOST/skills.git, or file:///PATH for a local repository";
            return Err(Failure::input(
                ErrorCode::InvalidInput,
                "--ref and --path go with a git URL",
                hint,
            ));
        }
        None => proposal.path = args.path,
    }
    proposal.all = args.all;
    proposal.skill = args.skill;
    proposal.rename = args.rename;
    proposal.remove = args.remove;
    proposal.restore = args.restore;

    let receipt = app.project()?.propose(&proposal)?;
    if args.restore && receipt.recorded && !receipt.repeated {
        app.ui.text(|page| {
            page.line(["The edit has moved to the inbox, and the disk is as on record again."])
        })?;
    }
    app.ui.receipt(&receipt, "There is no edit to propose.")
}
