//! Audit rows as Entity Management events of the Open Cybersecurity Schema Framework (OCSF), which
//! security teams' log tools read.

use evoledger_projections::Action;
use schemars::JsonSchema;
use serde::Serialize;

use super::Row;
use crate::views::{AuditEntry, Exception};

const SCHEMA_VERSION: &str = "1.6.0";
const CLASS: u32 = 3004;
/// OCSF's id for an activity or a type of entity that it does not list.
const OTHER: u32 = 99;

/// An OCSF event of class 3004.
#[derive(Serialize, JsonSchema)]
pub(super) struct Event<'a> {
    class_uid: u32,
    class_name: &'static str,
    category_uid: u32,
    category_name: &'static str,
    activity_id: u32,
    activity_name: String,
    type_uid: u32,
    /// Milliseconds since 1970.
    time: i64,
    /// 1 as a rule, 2 for an exception, and 4 for a compromised key or a void.
    severity_id: u32,
    status_id: u32,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    comment: Option<&'a str>,
    actor: Actor<'a>,
    entity: Entity,
    metadata: Metadata,
    /// The whole row, with the export that it is of.
    unmapped: Row<'a>,
}

#[derive(Serialize, JsonSchema)]
struct Actor<'a> {
    user: User<'a>,
}

#[derive(Serialize, JsonSchema)]
struct User<'a> {
    name: &'a str,
    /// The key that signed.
    uid: String,
}

#[derive(Serialize, JsonSchema)]
struct Entity {
    name: String,
    uid: String,
    type_id: u32,
    r#type: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Metadata {
    version: &'static str,
    product: Product,
    /// The record's seq.
    sequence: u64,
    /// The record's hash, which its rows share.
    correlation_uid: String,
    event_code: String,
    labels: Vec<Exception>,
}

#[derive(Serialize, JsonSchema)]
struct Product {
    name: &'static str,
    vendor_name: &'static str,
    version: &'static str,
}

impl<'a> Event<'a> {
    pub(super) fn of(row: Row<'a>) -> Self {
        let entry = row.entry;
        let (activity_id, activity_name) = activity(entry);
        let entity = match entry.skill.clone().zip(entry.skill_id) {
            Some((name, id)) => Entity {
                name,
                uid: id.to_string(),
                type_id: OTHER,
                r#type: "Agent skill",
                version: entry.hash.map(|hash| hash.to_string()),
            },
            None => Entity {
                name: "ledger".into(),
                uid: row.export.ledger.to_string(),
                type_id: OTHER,
                r#type: "Ledger",
                version: None,
            },
        };
        let is_grave = entry
            .exceptions
            .iter()
            .any(|found| matches!(found, Exception::CompromisedKey | Exception::Void));
        let words = [
            Some(format!("{}: {}", entry.actor, entry.action)),
            entry.skill.clone(),
            entry.detail.as_ref().map(|detail| format!("({detail})")),
        ];
        Self {
            class_uid: CLASS,
            class_name: "Entity Management",
            category_uid: CLASS / 1000,
            category_name: "Identity & Access Management",
            activity_id,
            activity_name,
            type_uid: CLASS * 100 + activity_id,
            time: entry.at.millis(),
            severity_id: if is_grave { 4 } else { 1 + u32::from(!entry.exceptions.is_empty()) },
            status_id: 1,
            message: words.into_iter().flatten().collect::<Vec<_>>().join(" "),
            comment: entry.reason.as_deref(),
            actor: Actor { user: User { name: &entry.actor, uid: entry.key.to_string() } },
            entity,
            metadata: Metadata {
                version: SCHEMA_VERSION,
                product: Product {
                    name: "evoledger",
                    vendor_name: "evoledger",
                    version: env!("CARGO_PKG_VERSION"),
                },
                sequence: entry.seq.0,
                correlation_uid: entry.record.to_string(),
                event_code: entry.action.to_string(),
                labels: entry.exceptions.clone(),
            },
            unmapped: row,
        }
    }
}

/// Returns the OCSF activity id and name for a row's action.
fn activity(entry: &AuditEntry) -> (u32, String) {
    use Action::*;
    let (id, name) = match entry.action {
        Approve | AutoPromote | Override | Merge | Record | Rollback | Restore | Archive => {
            match (entry.base, entry.hash) {
                (None, _) => (1, "Create"),
                (_, None) => (4, "Delete"),
                _ => (3, "Update"),
            }
        }
        Init | MemberAdd => (1, "Create"),
        Policy | Ignore | MemberRoles | KeyRotate => (3, "Update"),
        Erase | MemberRevoke => (4, "Delete"),
        Adopt | RootAdd => (6, "Enroll"),
        Release | RootRemove => (7, "Unenroll"),
        other => return (OTHER, other.to_string()),
    };
    (id, name.to_owned())
}
