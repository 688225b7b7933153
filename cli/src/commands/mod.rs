//! One module for each command.

use crate::app::App;
use crate::failure::Outcome;

macro_rules! commands {
    ($($heading:literal { $($variant:ident in $module:ident,)* })*) => {
        #[derive(clap::Subcommand)]
        pub(crate) enum Command {$($(
            $variant($module::Args),
        )*)*}

        /// Each heading of `--help`, with the modules of the commands under it.
        pub(crate) const GROUPS: &[(&str, &[&str])] = &[$(($heading, &[$(stringify!($module)),*])),*];

        impl Command {
            pub(crate) fn run(self, app: &App) -> Outcome {
                match self {$($(Self::$variant(args) => $module::run(args, app),)*)*}
            }
        }
    };
}

mod agent;
mod approve;
mod archive;
mod attest;
mod audit;
mod blame;
mod capsule;
mod capture;
mod cases;
mod check;
mod checkout;
mod checkpoint;
mod completions;
mod copy;
mod correct_time;
mod demo;
mod diff;
mod digest;
mod episode;
mod erase;
mod evolve;
mod exclude;
mod export;
mod gate;
mod gene;
mod ignore;
mod import;
mod init;
mod key;
mod label;
mod list;
mod log;
mod machines;
mod mcp;
mod member;
mod motion;
mod next;
mod nightly;
mod policy;
mod propose;
mod prove;
mod prune;
mod rebase;
mod rebuild;
mod record;
mod reject;
mod replay;
mod restore;
mod revert;
mod rollback;
mod root;
mod score;
mod search;
mod serve;
mod sessions;
mod share;
mod show;
mod skills;
mod stats;
mod status;
mod sync;
mod verify;
mod void;
mod why;
mod wiki;
mod write_off;

// In the order that `--help` lists them.
commands! {
    "Every day" {
        Init in init,
        Status in status,
        Propose in propose,
        List in list,
        Show in show,
        Score in score,
        Approve in approve,
        Reject in reject,
        Rollback in rollback,
        Why in why,
        Sync in sync,
        Serve in serve,
    }
    "Live skills" {
        Skills in skills,
        Diff in diff,
        Record in record,
        Archive in archive,
        Restore in restore,
        Checkout in checkout,
    }
    "After an incident" {
        Sessions in sessions,
        Blame in blame,
        Search in search,
        Revert in revert,
        Machines in machines,
    }
    "Candidates and evidence" {
        Rebase in rebase,
        Prune in prune,
        Replay in replay,
        Gate in gate,
        Cases in cases,
        Attest in attest,
        Exclude in exclude,
        Void in void,
    }
    "Agents" {
        Agent in agent,
        Mcp in mcp,
        Capture in capture,
        Episode in episode,
        Next in next,
        Evolve in evolve,
        Nightly in nightly,
        Digest in digest,
        Wiki in wiki,
        Gene in gene,
        Capsule in capsule,
    }
    "Git and other stores" {
        Share in share,
        Check in check,
        Import in import,
        Copy in copy,
    }
    "Audit" {
        Audit in audit,
        Stats in stats,
        Label in label,
        Log in log,
        Export in export,
        Checkpoint in checkpoint,
        Prove in prove,
        Verify in verify,
    }
    "Team and settings" {
        Member in member,
        Key in key,
        Policy in policy,
        Motion in motion,
        Root in root,
        Ignore in ignore,
    }
    "Repair" {
        Erase in erase,
        WriteOff in write_off,
        CorrectTime in correct_time,
        Rebuild in rebuild,
    }
    "Getting started" {
        Demo in demo,
        Completions in completions,
    }
}
