//! One module for each command.

use crate::app::App;
use crate::failure::Outcome;

macro_rules! commands {
    ($($variant:ident in $module:ident,)*) => {
        #[derive(clap::Subcommand)]
        pub(crate) enum Command {$(
            $variant($module::Args),
        )*}

        impl Command {
            pub(crate) fn run(self, app: &App) -> Outcome {
                match self {$(Self::$variant(args) => $module::run(args, app),)*}
            }
        }
    };
}

mod agent;
mod approve;
mod archive;
mod attest;
mod audit;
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
mod mcp;
mod member;
mod motion;
mod next;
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
mod rollback;
mod root;
mod score;
mod serve;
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
    Demo in demo,
    Init in init,
    Share in share,
    Skills in skills,
    Status in status,
    Diff in diff,
    Record in record,
    Serve in serve,
    Agent in agent,
    Mcp in mcp,
    Capture in capture,
    Episode in episode,
    Next in next,
    Propose in propose,
    List in list,
    Show in show,
    Score in score,
    Replay in replay,
    Gate in gate,
    Cases in cases,
    Attest in attest,
    Exclude in exclude,
    Void in void,
    Approve in approve,
    Reject in reject,
    Rebase in rebase,
    Prune in prune,
    Rollback in rollback,
    Archive in archive,
    Restore in restore,
    Sync in sync,
    Check in check,
    Import in import,
    Evolve in evolve,
    Wiki in wiki,
    Gene in gene,
    Capsule in capsule,
    Why in why,
    Checkout in checkout,
    Audit in audit,
    Stats in stats,
    Label in label,
    Export in export,
    Log in log,
    Checkpoint in checkpoint,
    Prove in prove,
    Verify in verify,
    Erase in erase,
    WriteOff in write_off,
    Policy in policy,
    Member in member,
    Key in key,
    Motion in motion,
    Root in root,
    Ignore in ignore,
    CorrectTime in correct_time,
    Copy in copy,
    Rebuild in rebuild,
    Completions in completions,
}
