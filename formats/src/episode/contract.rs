//! An episode's contract, and how it is read from and written to YAML.

use evoledger_schemas::episode::Tightening;
use evoledger_schemas::evidence::Slice;
use serde::{Deserialize, Serialize};

use crate::document::{Field, Form, json_text, yaml_scalar};
use crate::error::Result;

/// What a change is to achieve, and what it must leave alone.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Contract {
    /// What was seen.
    pub symptom: String,
    /// What is thought to cause the symptom.
    pub suspected_cause: String,
    /// The behaviour that is wanted.
    pub target: String,
    /// How success will be known.
    pub success: Option<String>,
    /// Why a change to the skill should bring the target about.
    pub hypothesis: String,
    /// What must stay true. The invariants' ids are `invariant-1`, `invariant-2` and so on.
    pub invariants: Vec<Invariant>,
    /// What may be edited.
    pub scope: Scope,
    /// The smallest meaningful gain, and other parameters that are stricter than policy's.
    pub gate: Tightening,
    /// The cases that must have a result, by slice: labels, or patterns for those on record.
    pub cases: Vec<(Slice, Vec<String>)>,
    /// The scale of the scores in eval files.
    pub range: Option<(f64, f64)>,
    /// Whether a lower score in eval files is the better one.
    pub lower_is_better: bool,
}

/// Something that must stay true.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Invariant {
    /// The invariant, in words.
    pub text: String,
    /// The cases that test the invariant. If there are none, someone must attest it for each
    /// candidate.
    pub cases: Vec<String>,
}

/// What a candidate may edit. What is not given is not limited.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scope {
    /// The scope in words, which nothing enforces.
    pub note: Option<String>,
    /// Files that may change, with `*` and `?` as wildcards.
    pub files: Vec<String>,
    /// Headings in `SKILL.md`, or `FILE#HEADING`, under which text may change.
    pub sections: Vec<String>,
    /// The most lines that may be added and removed, together.
    pub max_lines: Option<u64>,
}

const SLICES: [(Slice, &str); 4] = [
    (Slice::HeldOut, "held_out"),
    (Slice::Challenge, "challenge"),
    (Slice::Regression, "regression"),
    (Slice::Trigger, "trigger"),
];

impl Contract {
    /// Reads a contract from YAML or JSON.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut form = Field::parse(bytes)?.form()?;
        for group in ["problem", "objective", "gate", "scores"] {
            form.lift(group);
        }
        let contract = Self {
            symptom: form.take(&["symptom", "observed", "problem"])?.text()?,
            suspected_cause: form.take(&["suspected_cause", "cause"])?.text()?,
            target: form.take(&["target", "objective"])?.text()?,
            success: form.take(&["success"])?.optional()?,
            hypothesis: form.take(&["hypothesis", "change_hypothesis"])?.text()?,
            invariants: form
                .take(&["invariants"])?
                .items()
                .into_iter()
                .map(invariant)
                .collect::<Result<_>>()?,
            scope: scope(form.take(&["scope", "minimal_scope"])?)?,
            gate: gate(&mut form)?,
            cases: cases(form.take(&["cases", "case_sets"])?)?,
            range: range(form.take(&["range"])?)?,
            lower_is_better: form.take(&["lower_is_better"])?.flag()?,
        };
        form.finish().map(|()| contract)
    }

    /// Returns the contract as YAML that [`Self::parse`] reads back. Blank keys and explanatory
    /// comments are included, so that the text also serves as a template.
    pub fn to_yaml(&self) -> String {
        let text = |text: &Option<String>| yaml_scalar(text.as_deref().unwrap_or_default());
        let list = |items: &[String]| {
            serde_json::Value::from(items).to_string().replace("\",\"", "\", \"")
        };
        let invariants = self.invariants.iter().map(|invariant| match invariant.cases.as_slice() {
            [] => format!("  - {}\n", yaml_scalar(&invariant.text)),
            cases => {
                format!("  - text: {}\n    cases: {}\n", yaml_scalar(&invariant.text), list(cases))
            }
        });
        let cases = SLICES.map(|(slice, name)| {
            let own = self
                .cases
                .iter()
                .filter(|(own, _)| *own == slice)
                .flat_map(|(_, cases)| cases.clone());
            format!("  {name}: {}\n", list(&own.collect::<Vec<_>>()))
        });
        let gate = serde_json::to_value(self.gate).unwrap_or_default();
        let gate = gate
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, value)| !value.is_null() || *name == "min_gain")
            // A stored contract may have gate 1's settings, which a new draft cannot.
            .filter(|(name, _)| !["pad", "max_looks"].contains(&name.as_str()));
        let gate = gate.map(|(name, value)| format!("  {name}: {}\n", json_text(value)));
        let yaml = format!(
            "symptom: {}\nsuspected_cause: {}\ntarget: {}\nsuccess: {}\nhypothesis: {}\n# With \
             `cases`, those must not drop. Without, someone attests it for each \
             candidate.\ninvariants:\n{}# An edit outside these files, Markdown sections or this \
             size is rejected.\nscope:\n  note: {}\n  files: {}\n  sections: {}\n  max_lines: \
             {}\n# The smallest meaningful gain, from 0 to 1, and any stricter alpha or \
             rho.\ngate:\n{}# Cases that must have a result.\ncases:\n{}# The scale in \
             eval files, such as 1..5.\nrange: {}\nlower_is_better: {}\n",
            yaml_scalar(&self.symptom),
            yaml_scalar(&self.suspected_cause),
            yaml_scalar(&self.target),
            text(&self.success),
            yaml_scalar(&self.hypothesis),
            invariants.collect::<String>(),
            text(&self.scope.note),
            list(&self.scope.files),
            list(&self.scope.sections),
            self.scope.max_lines.map_or(String::new(), |lines| lines.to_string()),
            gate.collect::<String>(),
            cases.concat(),
            self.range.map_or(String::new(), |(low, high)| format!("{low}..{high}")),
            self.lower_is_better,
        );
        yaml.replace(" \n", "\n")
    }
}

fn invariant(item: Field) -> Result<Invariant> {
    if !item.is_mapping() {
        return Ok(Invariant { text: item.text()?, cases: Vec::new() });
    }
    let mut form = item.form()?;
    let text = form.take(&["text", "invariant"])?;
    let cases = form.take(&["cases"])?;
    form.finish().map_err(|error| {
        error.with_hint("give `text` and `cases`, or put quotes around text that holds a colon")
    })?;
    Ok(Invariant { text: text.text()?, cases: cases.texts()? })
}

fn scope(field: Field) -> Result<Scope> {
    if !field.is_mapping() {
        return Ok(Scope { note: field.optional()?, ..Scope::default() });
    }
    let mut form = field.form()?;
    let scope = Scope {
        note: form.take(&["note"])?.optional()?,
        files: form.take(&["files", "file"])?.texts()?,
        sections: form.take(&["sections", "section"])?.texts()?,
        max_lines: form.take(&["max_lines", "max_changed_lines"])?.count()?,
    };
    form.finish().map(|()| scope)
}

fn gate(form: &mut Form) -> Result<Tightening> {
    let mut gate = Tightening::default();
    gate.min_gain = form.take(&["min_gain", "delta", "smallest_meaningful_gain"])?.number()?;
    gate.alpha = form.take(&["alpha"])?.number()?;
    gate.rho = form.take(&["rho"])?.number()?;
    gate.critical_drop = form.take(&["critical_drop"])?.number()?;
    gate.max_drop = form.take(&["max_drop"])?.number()?;
    gate.max_token_growth = form.take(&["max_token_growth"])?.count()?;
    gate.max_new_tools = form.take(&["max_new_tools"])?.count()?;
    gate.max_cost_growth = form.take(&["max_cost_growth"])?.number()?;
    Ok(gate)
}

fn cases(field: Field) -> Result<Vec<(Slice, Vec<String>)>> {
    let mut form = field.form()?;
    let mut sets = Vec::new();
    for (slice, name) in SLICES {
        sets.push((slice, form.take(&[name])?.texts()?));
    }
    sets.retain(|(_, cases)| !cases.is_empty());
    form.finish().map(|()| sets)
}

fn range(field: Field) -> Result<Option<(f64, f64)>> {
    let text = field.clone().texts()?.join("..");
    let ends = text
        .split_once("..")
        .and_then(|(low, high)| Some((low.trim().parse().ok()?, high.trim().parse().ok()?)));
    match ends.filter(|(low, high): &(f64, f64)| (high - low).is_finite() && low < high) {
        None if !text.is_empty() => Err(field.fault("expected LOW..HIGH, such as 1..5")),
        ends => Ok(ends),
    }
}
