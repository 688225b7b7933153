//! Who decided what, and whether the record holds.

use axum::response::Response;
use evoledger_engine::ErrorCode;
use evoledger_engine::audit::{ExportFormat, Verified};
use evoledger_engine::views::AuditFilter;
use maud::{Markup, html};

use crate::app::when;
use crate::failure::{Failure, Outcome};
use crate::output::Tone;
use crate::output::words::count;
use crate::web::forms::hidden;
use crate::web::layout::View;
use crate::web::parts::{
    PAGE_ROWS, WHEN, badge, failure, input, notice, pager, select, sentence, skipped, time,
};
use crate::web::request::{Params, attachment};
use crate::web::rows::decisions;
use crate::web::site::Site;

/// Each export's key, label, format and file's extension.
const EXPORTS: [(&str, &str, ExportFormat, &str); 5] = [
    ("csv", "CSV", ExportFormat::Csv, "csv"),
    ("jsonl", "JSON Lines", ExportFormat::Jsonl, "jsonl"),
    ("ocsf", "OCSF", ExportFormat::Ocsf, "ocsf.jsonl"),
    ("html", "Report", ExportFormat::Html, "html"),
    ("bundle", "Signed bundle", ExportFormat::Bundle, "zip"),
];

/// The actions to choose among, and their labels.
const ACTIONS: [(&str, &str); 11] = [
    ("approve,auto_promote,merge,override", "Promotions"),
    ("override", "Overrides"),
    ("reject", "Rejections"),
    ("rollback", "Rollbacks"),
    ("record,drift", "Outside edits"),
    ("sign_off", "Sign-offs"),
    ("import", "Imports"),
    ("clarify,revise,repair,retain,repaired,contract,amend,close", "Diagnoses"),
    ("policy,root_add,root_remove,ignore", "Policy and roots"),
    ("member_add,member_roles,key_rotate,member_revoke,key_compromise", "Members and keys"),
    ("void,exclude,erase,write_off,correct_time", "Corrections"),
];

fn filter(site: &Site, params: &Params) -> Outcome<AuditFilter> {
    let mut filter = AuditFilter::default();
    filter.since = when(&site.env, params.get("since"))?;
    filter.until = when(&site.env, params.get("until"))?;
    filter.actor = params.get("actor").map(Into::into);
    filter.skill = params.get("skill").map(Into::into);
    filter.only_exceptions = params.get("exceptions").is_some();
    for action in params.get("action").into_iter().flat_map(|actions| actions.split(',')) {
        let unknown = |_| {
            Failure::input(
                ErrorCode::InvalidInput,
                format!("there is no action {action}"),
                "choose one from the list",
            )
        };
        filter.actions.push(serde_json::from_value(action.into()).map_err(unknown)?);
    }
    Ok(filter)
}

pub(in crate::web) fn render(site: &Site, params: &Params) -> Outcome<View> {
    let names: std::collections::BTreeSet<_> =
        site.project.member_history()?.into_iter().map(|member| member.name).collect();
    let found = filter(site, params).and_then(|filter| {
        Ok(site.project.audit_page(&filter, skipped(params, PAGE_ROWS), PAGE_ROWS)?)
    });
    let body = html! {
        div.heading.spread {
            h1 { "Audit" }
            a href=(params.only(&["since", "until"]).at("stats")) { "Statistics of this period" }
        }
        (verification(site, params))
        form.filters action="audit" {
            (input(params, "since", "Since", WHEN))
            (input(params, "until", "Until", "Now"))
            (select(params, "actor", "Who", names.into_iter().map(|name| (name.clone(), name))))
            (input(params, "skill", "Skill", "Any"))
            (select(params, "action", "Action", ACTIONS.map(|(value, label)| (value.into(), label.into()))))
            (select(params, "exceptions", "Controls", [("yes".into(), "Only exceptions".into())]))
            button { "Filter" }
            @if params.at("audit") != "audit" { a href="audit" { "Clear" } }
        }
        @match &found {
            Err(error) => (failure(error)),
            Ok((entries, total)) => {
                div.heading.spread {
                    h2 { "Decisions " span.count { (total) } }
                    p.links { span.faint { "Export:" }
                        @for (key, label, format, _) in EXPORTS { @if format != ExportFormat::Bundle || site.person.is_some() {
                            a href=(params.with("page", "").with("format", key).at("export")) {
                                (label)
                            }
                        } }
                        @if site.person.is_none() {
                            span.faint #no-bundle { "A bundle must be signed, so ask a member for one." }
                        }
                    }
                }
                @if entries.is_empty() {
                    p.empty { "Nothing matches." }
                } @else {
                    (decisions(entries, true))
                }
                (pager(params, "audit", *total))
            }
        }
    };
    Ok(View::new("audit", "Audit", body))
}

fn verification(site: &Site, params: &Params) -> Markup {
    let (last, is_running) = site.jobs.verification(&site.project, (site.env.clock)(), false);
    html! {
        section.card #verification {
            form.heading.spread method="post" action="verify" {
                (hidden(params))
                p role="status" { @match last.as_ref().filter(|_| !is_running).map(|last| (last.at, &last.result)) {
                    None => {
                        (badge(Tone::Accent, "Checking")) " Every signature and blob is being checked."
                    },
                    Some((at, Ok(verified))) => {
                        (badge(Tone::Good, "Verified")) " " (count(verified.records as usize, "record"))
                        " and " (count(verified.blobs, "blob"))
                        ", at " (time(at)) ". The head is " code.hash title=(verified.head.to_string()) {
                            (verified.head.short())
                        }
                        "."
                    },
                    Some((at, Err(_))) => {
                        (badge(Tone::Bad, "Failed")) " The check at " (time(at)) " failed."
                    },
                } }
                button #verify disabled[is_running] { "Verify again" }
            }
            @match last.as_ref().map(|last| &last.result) {
                Some(Ok(verified)) => {
                    @for (number, what) in flagged(verified) {
                        @if number > 0 { (notice(Tone::Notice, &format!("{what}: {number}"))) }
                    }
                    @for warning in &verified.warnings { (notice(Tone::Notice, warning)) }
                    @for caveat in &verified.caveats {
                        small { (sentence(&format!("Not ruled out: {caveat}"))) }
                    }
                },
                Some(Err(error)) => (failure(error)),
                None => {}
            }
        }
    }
}

fn flagged(verified: &Verified) -> [(usize, &'static str); 4] {
    [
        (verified.compromised.len(), "Records signed with a compromised key"),
        (verified.voids.len(), "Forbidden records that were voided"),
        (verified.erased, "Blobs that were erased"),
        (verified.lost, "Blobs that were written off as lost"),
    ]
}

pub(in crate::web) fn export(site: &Site, params: &Params) -> Outcome<Response> {
    let unknown = || {
        Failure::input(
            ErrorCode::InvalidInput,
            "there is no such format",
            "follow a link on the audit page",
        )
    };
    let (.., format, extension) = EXPORTS
        .into_iter()
        .find(|export| params.get("format") == Some(export.0))
        .ok_or_else(unknown)?;
    if format == ExportFormat::Bundle {
        // A bundle holds a new checkpoint, which someone must sign.
        site.require_person()?;
    }
    let mut bytes = Vec::new();
    let export = site.project.export_to(&filter(site, params)?, format, &mut bytes)?;
    Ok(attachment(
        &format!("audit-{}-rows-{}.{extension}", export.rows, export.head.short()),
        bytes,
    ))
}
