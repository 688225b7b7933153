//! The hint for each [`Refusal`]: what the user can do next.

use evoledger_formats::message::quoted;
use evoledger_projections::{Premise, Status};
use evoledger_schemas::CandidateId;

use super::refusal::{DiskConflict, Refusal};
use super::violations::{explain_violation, track_again};

impl Refusal {
    /// Returns the advice to print after this refusal's message, with one suggestion on each line.
    pub(crate) fn hint(&self) -> String {
        let spaced =
            |ids: &[CandidateId]| ids.iter().map(|id| format!("{id} ")).collect::<String>();
        match self {
            Self::StaleOnRecord { id, .. } => {
                format!("merge it onto the live version with `evoledger rebase {id}`, or reject it")
            }
            Self::StaleOnDisk { skill, conflict, .. } | Self::LiveEdited { skill, conflict } => {
                conflict_hint(&quoted(skill), conflict)
            }
            Self::Rivals { first, second, .. } => {
                format!("approve {first}, then run `evoledger rebase {second}`")
            }
            Self::OverrideRequired { id, ids, pattern, finding } => {
                let anyway = format!(
                    "approve it anyway with `evoledger approve {}--override REASON`",
                    spaced(ids)
                );
                let review = format!(
                    "for a skill with no evals, choose the review rule: `evoledger policy set {} \
                     --rule review`",
                    quoted(pattern)
                );
                match finding {
                    None => format!(
                        "give evidence with `evoledger score {id} FILE` or `evoledger replay \
                         {id}`\n{anyway}\n{review}"
                    ),
                    Some(_) => format!("see why with `evoledger show {id}`\n{anyway}"),
                }
            }
            Self::PastLimit { id, .. } => format!(
                "propose a draft that keeps the limit\nor, where policy allows it, run `evoledger approve \
                 {id} --override REASON`"
            ),
            Self::Redrafted { id, seq } => {
                format!("read it with `evoledger next {id}`, then confirm it with --draft {seq}")
            }
            Self::AttestedToFail { seq, .. } => format!(
                "if that was a mistake, a person can run `evoledger void {seq} --reason REASON`"
            ),
            Self::Looser { name, .. } => {
                format!("leave out {name}, or have an admin change the policy")
            }
            Self::Unmapped { choices, .. } => format!(
                "add --addresses ID for every change, or --addresses 'WHERE=ID' for one\n{}",
                choices.join("\n")
            ),
            Self::NoPremise { id, premise } => {
                let proper = match premise {
                    Premise::NoContract => "start with `evoledger episode open`, and propose it \
                                            again with --episode ID"
                        .into(),
                    Premise::Withdrawn(episode) => {
                        format!("see where that stands with `evoledger next {episode}`")
                    }
                };
                format!(
                    "{proper}\napprove it anyway with `evoledger approve {id} --override REASON`"
                )
            }
            Self::ContractRequired(_) => {
                "start with `evoledger episode open`, and add --episode ID".into()
            }
            Self::OldEvidence(_) => {
                "a contract needs fresh evidence; if this is another run, add --separate-run".into()
            }
            Self::GivenForAnother { .. } => "run the evals on this candidate; if another run gave \
                                             the very same file, add --separate-run"
                .into(),
            Self::RiskNotAccepted { id, .. } => format!(
                "read them with `evoledger show {id}`; to go on all the same, add --accept-risk \
                 REASON"
            ),
            Self::OnlyReported { id, ids, .. } => format!(
                "check it with `evoledger replay {id}` or `evoledger score {id} FILE`\nor take the \
                 agent's word with `evoledger approve {}--reason REASON`",
                spaced(ids)
            ),
            Self::CaseFixed { skill, case, .. } => format!(
                "give it the same, or have a person change them: `evoledger cases set {} {} \
                 --slice SLICE --reason REASON`",
                quoted(skill),
                quoted(case)
            ),
            Self::CaseAltered(_) => "cases may be added, never changed: put it back, or give the \
                                     new task a new name"
                .into(),
            Self::Locked(_) => "a locked case is run only by `evoledger replay ID --audit NAME`; \
                                give other cases other ids"
                .into(),
            Self::ScorerAltered { recorded, .. } => match recorded {
                Some(seq) => format!(
                    "put the scorer back, or withdraw its evidence: `evoledger void {seq} \
                     --reason REASON`"
                ),
                None => {
                    "put the scorer back, or score the saved answers afresh with --rescore".into()
                }
            },
            Self::NothingToReplay(id) => format!(
                "see its verdict with `evoledger show {id}`; for more evidence, add cases or \
                 raise --trials"
            ),
            Self::Untrusted { fingerprint, .. } => {
                format!("read what it runs; then, if you trust it, add --trust {fingerprint}")
            }
            Self::ReviewRequired { ids, .. } => {
                format!("run `evoledger approve {}--reason REASON`", spaced(ids))
            }
            Self::Invalid { .. } => "correct the draft and propose it again".into(),
            Self::Decided { id, status: Status::Promoted } => {
                format!("undo it with `evoledger rollback {id}`")
            }
            Self::Decided { id, status: Status::Replaced }
            | Self::NotStale { id, status: Status::Replaced } => {
                format!("`evoledger show {id}` names the candidate that carries it forward")
            }
            Self::Decided { id, .. } => format!(
                "a decision stands, but the draft can be proposed again; get it with `evoledger \
                 checkout --candidate {id} --to DIR`"
            ),
            Self::NotPromoted { id, .. } => format!("see its timeline with `evoledger show {id}`"),
            Self::NotStale { .. } => "only a stale candidate is rebased; if a hand edit is in its \
                                      way, record that first"
                .into(),
            Self::Superseded { id, skill, by, .. } => {
                let later = by.map_or_else(|| quoted(skill), |id| id.to_string());
                format!(
                    "undo it alone with `evoledger revert {id}`\nor roll the later change back first: `evoledger rollback {later}`"
                )
            }
            Self::NothingToRollBack(skill) | Self::WasNotLive(skill) => {
                format!("see its history with `evoledger audit --skill {}`", quoted(skill))
            }
            Self::NoChange(_) => {
                "a candidate must differ from its base and from the live version".into()
            }
            Self::NotLive(skill) | Self::NeverPromoted(skill) => {
                format!("see why with `evoledger why {}`", quoted(skill))
            }
            Self::AlreadyLive(_) => "choose another with --at WHEN or --version HASH".into(),
            Self::RestoreNeedsReason(_) => "give one with --reason REASON".into(),
            Self::Conflict { command, .. } => format!(
                "write the merge out with `evoledger {command} --to DIR`, settle it there, and \
                 propose it"
            ),
            Self::LiveAlready(id) => format!("close it with `evoledger reject {id}`"),
            Self::UndoneAlready(_) => {
                "see where each line comes from with `evoledger blame SKILL`".into()
            }
            Self::RootRemoved(root) => track_again(root),
            Self::ClockBehind { .. } => "set this machine's clock; if the record's time is the \
                                         wrong one, an admin can run `evoledger correct-time \
                                         --reason REASON`"
                .into(),
            Self::NoKey { members, .. } => format!(
                "to join, run `evoledger key` and send its line to an admin; the members are \
                 {members}\nif you are one, set EVOLEDGER_HOME to the directory that has your keys/\n\
                 if every admin's key is lost, `evoledger init --restart` starts a new ledger, which \
                 takes this one in as imported history"
            ),
            Self::NotAccepted { id, .. } => format!("see what it lacks with `evoledger show {id}`"),
            Self::KeyEnded { .. } => "sign with your present key, or send a new one from \
                                      `evoledger key` to an admin"
                .into(),
            Self::Erased(seq) => format!(
                "it is never stored again, so take it out or use another version; if a live skill \
                 holds it on disk, delete that copy and run `evoledger restore SKILL`. See \
                 `evoledger audit --since {seq} --until {seq}`"
            ),
            Self::Lost(_) => "use another version: propose the draft again, or `evoledger restore \
                              SKILL --at WHEN`\nto be rid of it, reject the candidate or archive \
                              the skill"
                .into(),
            Self::LabelErased { skill, case } => format!(
                "have a person run `evoledger cases set {} {case} --retired --reason REASON`, \
                 then mark the critical cases again",
                quoted(skill)
            ),
            Self::StillLive(_) => "first promote or record a version without it, or archive the \
                                   skill; or erase only the other blobs, with --blob"
                .into(),
            Self::PreviousVersionUnapproved { skill, approved } => format!(
                "go back to the last one that was with `evoledger restore {} --at {approved} \
                 --reason REASON`",
                quoted(skill)
            ),
            Self::NoAgent(_) => "deciding is for a person; to set an agent up, a person runs \
                                 `evoledger agent NAME`"
                .into(),
            Self::ChangedSinceViewed(_) => {
                "nothing was recorded; look at it again, then decide".into()
            }
            Self::Forbidden(violation) => explain_violation(violation).1,
        }
    }
}

fn conflict_hint(skill: &str, conflict: &DiskConflict) -> String {
    match conflict {
        DiskConflict::Behind => "install what is on record with `evoledger sync`".into(),
        DiskConflict::Deleted => format!(
            "put it back with `evoledger restore {skill}`, or keep the deletion with `evoledger \
             record {skill} --reason REASON`"
        ),
        DiskConflict::Changed(_) => format!(
            "see the edit with `evoledger diff {skill}`\nkeep it with `evoledger record {skill} \
             --reason REASON`, or move it to the inbox with `evoledger propose {skill} --restore`"
        ),
        DiskConflict::Blocked(_) => "put that right, then run the command again".into(),
        DiskConflict::Occupied(..) => {
            "move what is in the way, or put it on record; `evoledger status` \
                               shows what is on disk"
                .into()
        }
    }
}
