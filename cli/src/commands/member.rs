use evoledger_engine::team::NewMember;
use evoledger_engine::types::Role;
use evoledger_engine::{ErrorCode, Seq};

use crate::app::App;
use crate::args::Reason;
use crate::evidence_args::one_of;
use crate::failure::{Failure, Outcome};
use crate::output::Tone;
use crate::output::words::{optional, word};

const ROLES: &[&str] = &["agent", "ci", "evaluator", "reviewer", "admin"];

/// Show or change those who may sign
#[derive(clap::Args)]
#[command(
    visible_alias = "members",
    after_help = "\
An agent or a ci job may propose, diagnose and give evidence. An evaluator may give evidence and
labels. A reviewer may also decide, and an admin may do anything.

Examples:
  evoledger member
  evoledger member add nightly-agent --role agent
  evoledger member add second-reviewer --role reviewer --key their_key.pub
  evoledger member rotate nightly-agent
  evoledger member compromised nightly-agent --from 412 --reason \"Its key was in a public log\""
)]
pub(crate) struct Args {
    #[command(subcommand)]
    change: Option<Change>,
    /// List former keys and roles too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    reason: Reason,
}

#[derive(clap::Subcommand)]
enum Change {
    /// Add a member
    Add {
        /// Their name
        name: String,
        /// What they may sign
        #[arg(long, required = true, value_delimiter = ',', value_parser = one_of::<Role>(ROLES))]
        role: Vec<Role>,
        /// Their public key, or its file [default: one is made among your own]
        #[arg(long)]
        key: Option<String>,
        /// The person whose agent, job or further key this is [default for an agent: you]
        #[arg(long, value_name = "NAME")]
        owner: Option<String>,
    },
    /// Give a member other roles
    Roles {
        /// The member
        name: String,
        /// All of their roles from now on
        #[arg(required = true, value_delimiter = ',', value_parser = one_of::<Role>(ROLES))]
        roles: Vec<Role>,
    },
    /// Replace a member's key; a person may replace their own
    Rotate {
        /// The member
        name: String,
        /// The new public key, or a key's file [default: one is made, if you hold the old]
        #[arg(long)]
        key: Option<String>,
    },
    /// Remove a member; their records stand
    #[command(visible_alias = "remove")]
    Revoke {
        /// The member
        name: String,
    },
    /// Report that someone else may have had a key; it signs no more, and its records are flagged
    Compromised {
        /// Whose it is or was
        name: String,
        /// The first record that may not be theirs
        #[arg(long, value_name = "SEQ")]
        from: u64,
    },
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let project = app.project()?;
    let reason = args.reason.text();
    let receipt = match args.change {
        Some(Change::Add { name, role, key, owner }) => {
            let mut new = NewMember::default();
            new.name = name;
            new.roles = role;
            new.key = key;
            new.owner = owner;
            new.reason = reason.map(Into::into);
            project.add_member(&new)?
        }
        Some(Change::Roles { name, roles }) => project.set_roles(&name, &roles, reason)?,
        Some(Change::Rotate { name, key }) => project.rotate_key(&name, key.as_deref(), reason)?,
        Some(Change::Revoke { name }) => project.revoke_member(&name, reason)?,
        Some(Change::Compromised { name, from }) => {
            let reason = reason.ok_or_else(|| {
                Failure::usage(
                    ErrorCode::Usage,
                    "a report needs a reason",
                    "say what is known, with --reason",
                )
            })?;
            project.report_compromised(&name, Seq(from), reason)?
        }
        None => {
            let members = if args.all { project.member_history()? } else { project.members()? };
            return app.ui.report(&members, |page| {
                let rows = members.iter().map(|member| {
                    [
                        Tone::Strong.of(&member.name),
                        member.roles.iter().map(word).collect::<Vec<_>>().join(", ").into(),
                        optional(member.owner.as_ref()),
                        member.key.short().into(),
                        member.since.into(),
                        optional(member.until),
                        member.compromised_from.map_or("".into(), |seq| {
                            Tone::Bad.of(format!("compromised from seq {seq}"))
                        }),
                    ]
                });
                page.table(["MEMBER", "ROLE", "OWNER", "KEY", "SINCE", "UNTIL", "NOTE"], rows);
            });
        }
    };
    app.ui.receipt(&receipt, "Those are their roles already.")
}
