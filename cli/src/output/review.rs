//! A branch's review as Markdown, in which nothing from the branch is markup.

use evoledger_engine::interop::{MergeEffect, Review, ReviewedSkill};

use super::words::{self, count, word};
use super::{diff, escape, scorecard};

/// How many skills the review shows, since a pull request's comment holds about 65,000 characters.
const SKILLS_SHOWN: usize = 40;
const ITEMS_SHOWN: usize = 10;

/// Returns `text` as a Markdown code span, in which no mention, link, image or HTML takes effect.
fn code(text: &str) -> String {
    let text: String = escape(text).chars().take(300).collect();
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or_default() + 1);
    let pad = if fence.len() > 1 { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

fn bullets(label: &str, items: impl IntoIterator<Item = String>) -> Vec<String> {
    let items: Vec<_> = items.into_iter().collect();
    let more = items.len().checked_sub(ITEMS_SHOWN).filter(|more| *more > 0);
    let shown = items.iter().take(ITEMS_SHOWN).map(|item| format!("- {label}: {}", code(item)));
    shown.chain(more.map(|more| format!("- And {more} more"))).collect()
}

pub(crate) fn markdown(review: &Review, warnings: &[String]) -> Vec<String> {
    let needed = review.skills.iter().map(|skill| skill.approvals_needed).max().unwrap_or_default();
    let outcome = match (review.allowed, needed) {
        (false, _) => "policy refuses this change".into(),
        _ if review.skills.is_empty() => "no skill changes".into(),
        (true, 0) => "this change is on record already".into(),
        (true, needed) => {
            format!("policy allows this change, with {}", count(needed as usize, "approval"))
        }
    };
    let mut lines = vec![format!("## evoledger: {outcome}"), String::new()];
    lines.extend(high_findings(review));
    lines.push("- The base branch's ledger is verified.".into());
    lines.extend(bullets("**Refused**", review.objections.iter().cloned()));
    lines.extend(bullets("Warning", warnings.iter().cloned()));
    let mut skills: Vec<_> = review.skills.iter().collect();
    skills.sort_by_key(|skill| skill.objection.is_none());
    lines.extend(skills.iter().take(SKILLS_SHOWN).flat_map(|skill| section(skill)));
    lines.extend(
        skills
            .get(SKILLS_SHOWN..)
            .filter(|rest| !rest.is_empty())
            .into_iter()
            .flat_map(|rest| [String::new(), format!("And {} more.", rest.len())]),
    );
    lines
}

/// The high findings of every skill, which head the comment.
fn high_findings(review: &Review) -> Vec<String> {
    let high = review.skills.iter().flat_map(|skill| {
        let own = skill.findings.iter().filter(|finding| finding.is_high());
        own.map(|finding| format!("{}: {finding}", skill.diff.skill.name))
    });
    bullets("**High risk**", high)
}

fn section(skill: &ReviewedSkill) -> Vec<String> {
    let change = &skill.diff;
    let what = match (skill.effect, change.base, change.hash, &change.moved_from) {
        (MergeEffect::Rollback, ..) => "rolled back".into(),
        (MergeEffect::OnRecord, ..) => "on record already".into(),
        (_, None, ..) => "new".into(),
        (_, _, None, _) => "removed".into(),
        (.., Some(from)) => format!("moved from {}", code(from)),
        _ => "rewritten".to_owned(),
    };
    let mut lines =
        vec![String::new(), format!("### {}: {what}", code(&change.skill.name)), String::new()];
    lines.extend(bullets("**Refused**", skill.objection.iter().cloned()));
    lines.extend(bullets("**Limit**", skill.broken_limits.iter().cloned()));
    lines.extend(bullets("Risk accepted", skill.risk_accepted.iter().cloned()));
    let notes = skill.findings.iter().filter(|finding| !finding.is_high());
    lines.extend(bullets("Note", notes.map(ToString::to_string)));
    if skill.effect == MergeEffect::Promotion {
        let verdict = skill
            .verdict
            .map_or("not scored".into(), |verdict| words::verdict(verdict, skill.reported));
        lines.push(format!("- Verdict: **{verdict}**, under the {} rule", code(&word(skill.rule))));
    }
    for card in &skill.scorecards {
        lines.push(format!(
            "- Evidence: {} ({})",
            code(&scorecard::headline(card)),
            scorecard::meaning(card.reason)
        ));
        lines.extend(bullets(
            "Caveat",
            card.broken_limits
                .iter()
                .filter(|limit| !skill.broken_limits.contains(limit))
                .chain(&card.caveats)
                .cloned(),
        ));
    }
    lines.extend(bullets("File", change.files.iter().map(diff::summary)));
    lines.extend(bullets("Warning", skill.warnings.iter().cloned()));
    lines
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_cannot_leave_its_code_span() {
        assert_eq!(super::code("@all <b>"), "`@all <b>`");
        assert_eq!(super::code("`` x\n# y`"), "``` `` x\\n# y` ```");
    }
}
