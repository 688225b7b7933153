//! Which column of a plain table plays which role.

use super::EvalFiles;
use crate::error::{Error, Problem, Result};
use crate::text::bare_name;

pub(super) const INCUMBENT: &[&str] = &[
    "incumbent",
    "baseline",
    "before",
    "old",
    "control",
    "base",
    "current",
    "oldskill",
    "withoutskill",
];
pub(super) const CANDIDATE: &[&str] =
    &["candidate", "after", "new", "treatment", "proposed", "newskill", "withskill"];

/// The headings for each role. The first is the role's own name, and wins over its synonyms.
const ROLES: &[&[&str]] = &[
    &[
        "case", "id", "task", "caseid", "taskid", "testid", "testcase", "test", "casename", "name",
        "sample", "evalid",
    ],
    INCUMBENT,
    CANDIDATE,
    &["arm", "variant", "version", "side", "configuration", "condition"],
    &["score", "result", "value", "pass", "passed", "passrate"],
    &["slice"],
    &["critical"],
    &["deterministic"],
    &["trial", "run", "repeat", "epoch"],
    &["error"],
    &["cost"],
    &["model"],
    &["incumbenterror"],
    &["candidateerror"],
    &["incumbentcost"],
    &["candidatecost"],
];

/// Returns the name of every role.
pub(super) fn roles<'a>() -> impl Iterator<Item = &'a str> {
    ROLES.iter().map(|names| names[0])
}

/// Whether this is a usual name for either arm, such as `baseline`.
pub(super) fn is_arm_name(name: &str) -> bool {
    let name = bare_name(name);
    INCUMBENT.contains(&name.as_str()) || CANDIDATE.contains(&name.as_str())
}

/// A column's position, if the table has it.
pub(super) type Column = Option<usize>;

pub(super) struct Columns {
    pub(super) case: Column,
    pub(super) shape: Shape,
    pub(super) slice: Column,
    pub(super) critical: Column,
    pub(super) deterministic: Column,
    pub(super) trial: Column,
    pub(super) error: Column,
    pub(super) cost: Column,
    pub(super) model: Column,
}

pub(super) enum Shape {
    /// A row has both arms: the incumbent, then the candidate.
    Wide([Side; 2]),
    /// A row is one trial.
    Long { arm: Column, score: Column },
}

/// One arm's columns in a wide table.
pub(super) struct Side {
    pub(super) name: String,
    pub(super) score: usize,
    pub(super) error: Column,
    pub(super) cost: Column,
}

pub(crate) fn is_header(header: &[String], how: &EvalFiles) -> bool {
    let has = |role| !columns_for_role(header, role, how).is_empty();
    has("case") && (has("score") || (has("incumbent") && has("candidate")))
}

impl Columns {
    pub(super) fn find(header: &[String], how: &EvalFiles) -> Result<Self> {
        let roles: Vec<_> = roles().collect();
        for (role, name) in &how.columns {
            if !roles.contains(&bare_name(role).as_str())
                || columns_for_role(header, &bare_name(role), how).is_empty()
            {
                let message = format!("--column {role}={name} names no role or no heading");
                return Err(Error::new(
                    Problem::Invalid,
                    message,
                    format!("the roles are {}", roles.join(", ")),
                ));
            }
        }
        let column = |role: &str| only(header, role, how);
        let side = |arm: &str| -> Result<Option<Side>> {
            let (error, cost) = (column(&format!("{arm}error"))?, column(&format!("{arm}cost"))?);
            Ok(column(arm)?.map(|score| {
                // An incumbent keeps a name such as without_skill, which says what it is.
                let own =
                    arm == INCUMBENT[0] && INCUMBENT.contains(&bare_name(&header[score]).as_str());
                Side {
                    name: if own { header[score].trim() } else { arm }.to_owned(),
                    score,
                    error,
                    cost,
                }
            }))
        };
        let shape = match side("incumbent")?.zip(side("candidate")?) {
            Some(sides) => Shape::Wide(sides.into()),
            None => Shape::Long { arm: column("arm")?, score: column("score")? },
        };
        Ok(Self {
            case: column("case")?,
            shape,
            slice: column("slice")?,
            critical: column("critical")?,
            deterministic: column("deterministic")?,
            trial: column("trial")?,
            error: column("error")?,
            cost: column("cost")?,
            model: column("model")?,
        })
    }
}

/// Returns the position of the column that has `role`, if any. Fails if several could have it.
pub fn only(header: &[String], role: &str, how: &EvalFiles) -> Result<Column> {
    let columns = columns_for_role(header, role, how);
    if columns.len() > 1 {
        let names: Vec<_> = columns.iter().map(|column| header[*column].trim()).collect();
        let message = format!("the {role} column could be any of {}", names.join(", "));
        return Err(Error::new(
            Problem::Ambiguous,
            message,
            format!("pick one with --column {role}=HEADING"),
        ));
    }
    Ok(columns.first().copied())
}

/// Returns the columns that could have `role`: those that an option names, else those headed with
/// the role's own name, else those headed with a synonym.
pub(super) fn columns_for_role(header: &[String], role: &str, how: &EvalFiles) -> Vec<usize> {
    let headed = |is: &dyn Fn(&str) -> bool| {
        (0..header.len()).filter(|i| is(&header[*i])).collect::<Vec<_>>()
    };
    let called = |name: &str| {
        let exact = headed(&|heading| heading.trim() == name);
        if exact.is_empty() {
            headed(&|heading| bare_name(heading) == bare_name(name))
        } else {
            exact
        }
    };
    if let Some(name) = how.column(role) {
        return called(name);
    }
    let is_taken = |heading: &str| how.columns.iter().any(|(_, name)| name == heading.trim());
    let option = match role {
        "incumbent" => how.incumbent_arm.as_deref(),
        "candidate" => how.candidate_arm.as_deref(),
        "score" => how.scorer.as_deref(),
        _ => None,
    };
    let found = [
        option.map(called).unwrap_or_default(),
        called(role),
        headed(&|heading| is_heading_for(heading, role) && !is_taken(heading)),
    ];
    found.into_iter().find(|columns| !columns.is_empty()).unwrap_or_default()
}

/// Whether a heading is the name of a role or one of its synonyms.
pub(super) fn is_heading_for(heading: &str, role: &str) -> bool {
    let heading = &*bare_name(heading);
    // A column for one arm is headed by any name of that arm, before or after a word such as
    // `cost`: for example, `baseline_cost` or `cost_old`.
    let of_arm = [INCUMBENT, CANDIDATE].into_iter().any(|names| {
        let word =
            role.strip_prefix(names[0]).map(|word| if word.is_empty() { "score" } else { word });
        let arm = word.and_then(|word| heading.strip_suffix(word).or(heading.strip_prefix(word)));
        arm.is_some_and(|arm| names.contains(&arm))
    });
    of_arm || ROLES.iter().any(|names| names[0] == role && names.contains(&heading))
}
