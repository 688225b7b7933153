//! Changes to the live set, and decisions on candidates.

use serde_json::Value;

use crate::events::*;

fn restoration(from: u64, change: Value) -> Sample {
    changing("skill_restored", change).with("from", from)
}

rows! {
    "NotNextId Skill", "the new skill s-4 does not have the next free id",
        |l| l.offer("ada", [edit(change("s-4", "own/xml", None, V1))]);
    "Skill NotFlat", "pdf is a flat skill, so it must be a .md file directly in its root",
        |l| l.offer("ada", [edit(pdf(V1, V2)).with("change.place.form", "file")]);
    "Skill BaseNotLive", "pdf has another live version than the one that the change starts from",
        |l| l.offer("ada", [edit(pdf(V2, V3))]);
    "Skill BaseNotLive", "pdf has another live version than the one that the change starts from",
        |l| l.offer("bot", [changing("drift_observed", pdf(V2, V3))]);
    "Skill ChangedTwice", "pdf is changed twice in one record",
        |l| l.offer("ada", [edit(pdf(V1, V2)), edit(pdf(V1, V3))]);
    "Skill NeverLive", "xml is not live before the change or after it",
        |l| l.offer("ada", [edit(change("s-3", "own/xml", None, None))]);
    "Skill RemovedElsewhere", "pdf is not at the place that it would be removed from",
        |l| l.offer("ada", [changing("skill_archived", change("s-1", "shared/pdf", V1, None))]);
    "Skill NotAdoptable",
        "xml can be adopted only if it is not live, and in the record that adds its root",
        |l| l.offer("ada", [changing("skill_adopted", change("s-3", "own/xml", None, V1))]);
    "Skill NotAdoptable",
        "pdf can be adopted only if it is not live, and in the record that adds its root",
        |l| l.offer("ada", [root("new"),
            changing("skill_adopted", change("s-1", "new/pdf", V1, V2))]);
    "Skill NotReleasable",
        "pdf can be released only by its removal, in the record that removes its root",
        |l| l.offer("ada", [changing("skill_released", pdf(V1, None))]);
    "Skill NotReleasable",
        "pdf can be released only by its removal, in the record that removes its root",
        |l| l.offer("ada", [root_removal("own"), changing("skill_released", pdf(V1, V2))]);
    "Skill ArchivedButLive", "pdf would still be live after it is archived",
        |l| l.offer("ada", [changing("skill_archived", pdf(V1, V2))]);
    "Skill NotTheRollback",
        "pdf cannot be rolled back that way: a rollback undoes exactly the change in force",
        |l| l.offer("ada", [rollback(2, pdf(V1, None))]);
    "Skill NotTheRollback",
        "pdf cannot be rolled back that way: a rollback undoes exactly the change in force",
        |l| l.by("ada", [edit(pdf(V1, V2))]).offer("ada", [rollback(3, pdf(V2, V3))]);
    "Skill NotLiveThen", "pdf did not have that version and place at seq 2",
        |l| l.offer("ada", [restoration(2, pdf(V1, V2))]);
    "Skill RestoreNeedsReason", "pdf needs a reason to have that version restored",
        |l| l.by("ada", [edit(pdf(V1, V2))]).offer("ada", [restoration(2, pdf(V2, V1))]);
    "RootNotTracked", "pdf would be live in the root new, which would not be tracked",
        |l| l.offer("ada", [edit(change("s-1", "new/pdf", V1, V1))]);
    "RootNotTracked", "pdf would be live in the root own, which would not be tracked",
        |l| l.offer("ada", [root_removal("own")]);
    "PlaceTaken", "own/pdf/forms would overlap the skill at own/pdf",
        |l| l.offer("ada", [edit(change("s-3", "own/pdf/forms", None, V1))]);
    "PlaceTaken", "own/web would overlap the skill at own/web/css",
        |l| l.by("ada", [edit(change("s-3", "own/web/css", None, V1))])
            .offer("ada", [edit(change("s-4", "own/web", None, V1))]);

    "NotNextId Candidate", "the new candidate c-2 does not have the next free id",
        |l| l.offer("bot", [proposal().with("candidate", "c-2")]);
    "Candidate ChangesNothing", "c-1 would change nothing",
        |l| l.offer("bot", [proposal().with("change", pdf(V1, V1))]);
    "NoSuch Candidate", "there is no candidate c-7",
        |l| l.offer("bot", [proposal().with("rebased_from", "c-7")]);
    "Candidate RebasedFromOtherSkill", "c-2 is rebased from c-1, which is for another skill",
        |l| l.proposed().offer("bot",
            [proposal().with("candidate", "c-2").with("change.skill", "s-2")
            .with("rebased_from", "c-1")]);

    "NoSuch Candidate", "there is no candidate c-1",
        |l| l.offer("ada", [approval("override")]);
    "NoSuch Candidate", "there is no candidate c-1",
        |l| l.offer("ada", [promotion("override")]);
    "NoSuch Candidate", "there is no candidate c-1",
        |l| l.offer("ada", [rejection()]);
    "Candidate ApprovedAutomatically", "c-1 cannot have a person's approval on the basis auto",
        |l| l.proposed().offer("ada", [approval("auto")]);
    "Candidate NotPending", "c-1 is stale, not pending",
        |l| l.proposed().by("ada", [edit(pdf(V1, V3))]).offer("ada", [approval("override")]);
    "Candidate NotPending", "c-1 is rejected, not pending",
        |l| l.proposed().by("ada", [rejection()]).offer("ada", [promotion("override")]);
    "Candidate DecidedAlready", "c-1 is promoted already",
        |l| l.proposed().by("ada", [promotion("override")]).offer("ada", [rejection()]);
    "Candidate DecidedTwice", "c-1 is decided twice in one record",
        |l| l.proposed().offer("ada", [rejection(), promotion("override")]);
    "Candidate DecidedTwice", "c-1 is decided twice in one record",
        |l| l.proposed().offer("ada", [rejection(), rejection()]);
    "Candidate NotAsProposed", "c-1 proposes another change than the one in the decision",
        |l| l.proposed().offer("ada", [promotion("override").with("change", pdf(V1, V3))]);
    "Candidate NotAsProposed", "c-1 proposes another change than the one in the decision",
        |l| l.proposed().offer("ada", [rejection().with("change", pdf(V1, V3))]);
    "Candidate OverrideNeedsReason", "c-1 needs a reason for an override",
        |l| l.proposed().offer("ada", [promotion("override").with("reason", NULL)]);
    "Candidate ReviewNeedsReason",
        "c-1 is under the review rule, which wants the reviewer's reason",
        |l| l.policy(json!({"rule": "review"})).proposed()
            .offer("ada", [promotion("review").with("reason", NULL)]);
    "Candidate NotReviewable",
        "c-1 cannot go live by review: its rule is not review, or its evidence objects or is owed",
        |l| l.proposed().offer("ada", [promotion("review")]);
    "Candidate NotAccepted", "c-1 has no verdict of accept that counts",
        |l| l.with_cases().scored("eve", wins(1, 2)).offer("ada", [promotion("evidence")]);
    "Candidate NoScorecardInRecord",
        "c-1 has no scorecard in the same record to set off an automatic promotion",
        |l| l.with_cases().scored("eve", wins(1, 8)).offer("eve", [promotion("auto")]);
}
