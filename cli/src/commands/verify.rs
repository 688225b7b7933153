use std::path::PathBuf;

use evoledger_engine::Seq;
use evoledger_engine::audit::{Anchors, Verified, VerifiedProof, verify_bundle, verify_proof};
use evoledger_engine::types::RecordHash;

use crate::app::App;
use crate::failure::Outcome;
use crate::output::words::{count, instant, version};
use crate::output::{Page, Tone};

/// Check every record, signature, verdict and blob; exit 4 on any failure
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("signed").multiple(true), after_help = "\
It needs no key, does not use the cache, and never repairs. A bundle or a proof needs no ledger.

Examples:
  evoledger verify
  evoledger verify --checkpoint march.checkpoint
  evoledger verify --bundle q1.zip --checkpoint march.checkpoint --report q1.html")]
pub(crate) struct Args {
    /// A checkpoint that you kept; may be repeated
    #[arg(long, value_name = "FILE", group = "signed")]
    checkpoint: Vec<PathBuf>,
    /// The ledger's id, as you know it
    #[arg(long, visible_alias = "ledger-id", value_name = "ID", value_parser = |text: &str| text.trim().to_lowercase().parse::<RecordHash>())]
    id: Option<RecordHash>,
    /// The public key that the checkpoint must be signed with, or its file
    #[arg(long, requires = "signed")]
    key: Option<String>,
    /// Check this bundle instead
    #[arg(long, value_name = "FILE", group = "signed")]
    bundle: Option<PathBuf>,
    /// Write the bundle's report afresh, from its chain
    #[arg(long, value_name = "FILE", requires = "bundle")]
    report: Option<PathBuf>,
    /// Check this receipt, or proof of a later checkpoint, instead
    #[arg(
        long,
        visible_alias = "receipt",
        value_name = "FILE",
        conflicts_with = "bundle",
        group = "signed"
    )]
    proof: Option<PathBuf>,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let mut anchors = Anchors::default();
    anchors.ledger = args.id;
    anchors.checkpoints = args.checkpoint;
    anchors.key = args.key;
    if let Some(path) = args.proof {
        let verified = verify_proof(&app.env, &path, &anchors)?;
        return app.ui.report(&verified, |page| proof(page, &verified));
    }
    let Some(path) = args.bundle else {
        let verified = app.project()?.verify_against(&anchors)?;
        app.ui.warn(&verified.warnings);
        return app.ui.report(&verified, |page| chain(page, &verified, |_| ()));
    };
    let verified = verify_bundle(&app.env, &path, &anchors, args.report.as_deref())?;
    app.ui.warn(&verified.chain.warnings);
    app.ui.report(&verified, |page| {
        chain(page, &verified.chain, |page| {
            page.field("Signed by", Tone::Plain, &verified.signed_by);
            page.field("Filter", Tone::Plain, &verified.export.filter);
            page.field(
                "Rows",
                Tone::Plain,
                format!("{}, just those that the chain and the filter give", verified.export.rows),
            );
            page.field(
                "Report",
                Tone::Plain,
                args.report.map_or(String::new(), |path| path.display().to_string()),
            );
        });
    })
}

fn seqs(seqs: &[Seq]) -> String {
    let shown: Vec<_> = seqs.iter().take(20).map(ToString::to_string).collect();
    format!(
        "seq {}{}",
        shown.join(", "),
        if seqs.len() > shown.len() {
            format!(" and {} more", seqs.len() - shown.len())
        } else {
            String::new()
        }
    )
}

fn chain(page: &mut Page, verified: &Verified, more: impl FnOnce(&mut Page)) {
    let (records, blobs) =
        (count(verified.records as usize, "record"), count(verified.blobs, "blob"));
    page.line([
        Tone::Good.of("Verified"),
        format!(" {records} and {blobs}: chain, signatures, authority, verdicts and content.")
            .into(),
    ]);
    page.field("Ledger", Tone::Plain, verified.ledger);
    page.field("Head", Tone::Plain, verified.head);
    page.field(
        "Checkpoint",
        Tone::Good,
        verified
            .anchored_through
            .map_or(String::new(), |seq| format!("nothing up to seq {seq} was cut or rewritten")),
    );
    more(page);
    if verified.erased > 0 {
        page.field(
            "Erased",
            Tone::Notice,
            format!("{}; see `evoledger audit --action erase`", count(verified.erased, "blob")),
        );
    }
    if verified.lost > 0 {
        page.field(
            "Lost",
            Tone::Notice,
            format!("{}; see `evoledger audit --action write_off`", count(verified.lost, "blob")),
        );
    }
    if !verified.voids.is_empty() {
        page.field(
            "Voided",
            Tone::Notice,
            format!("forbidden records, never applied, at {}", seqs(&verified.voids)),
        );
    }
    if !verified.compromised.is_empty() {
        page.field(
            "Flagged",
            Tone::Bad,
            format!("signed with a compromised key: {}", seqs(&verified.compromised)),
        );
    }
    caveats(page, &verified.caveats);
}

fn caveats(page: &mut Page, caveats: &[String]) {
    caveats.iter().for_each(|caveat| {
        page.line([Tone::Notice.of("Not ruled out:"), format!(" {caveat}.").into()])
    });
}

fn proof(page: &mut Page, verified: &VerifiedProof) {
    let claim = match verified.events.first() {
        Some(event) => {
            format!("seq {} is in the checkpoint of {} records", event.seq, verified.records)
        }
        None => format!(
            "the checkpoint of {} records extends yours of {}",
            verified.records,
            verified.extends.unwrap_or_default()
        ),
    };
    page.line([Tone::Good.of("Verified"), format!(" that {claim}.").into()]);
    page.field("Ledger", Tone::Plain, verified.ledger);
    if let Some(event) = verified.events.first() {
        page.field("Signed", Tone::Plain, format!("{} as {}", instant(event.at), event.actor));
        page.field("Key", Tone::Plain, event.key);
    }
    for event in &verified.events {
        let basis = event.basis.as_ref().map_or(String::new(), |basis| format!(" ({basis})"));
        let skill = event
            .skill
            .as_ref()
            .map_or(String::new(), |skill| format!(": {skill}, version {}", version(event.hash)));
        page.field("Event", Tone::Strong, format!("{}{basis}{skill}", event.kind));
        page.field("Reason", Tone::Plain, event.reason.as_deref().unwrap_or_default());
    }
    caveats(page, &verified.caveats);
}
