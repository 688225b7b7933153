//! Genes and capsules.

use evoledger_engine::transaction::Attachments;
use evoledger_engine::types::Gene;
use evoledger_engine::{Approval, Proposal};

use crate::world::{World, refusal, strings};

fn gene(text: &str) -> Gene {
    Gene::parse(text.as_bytes()).unwrap().0
}

impl World {
    fn promote_gene(&self, name: &str, keywords: &str) {
        let gene = gene(&format!(
            "keywords: [{keywords}]\nsummary: For {name}.\nstrategy: [Look., Act.]\navoid: Haste."
        ));
        let receipt = self.project().propose_gene(name, &gene, &Proposal::default()).unwrap();
        assert_eq!(receipt.warnings, strings(&[]));
        self.approve(receipt.candidates[0].id).unwrap();
    }

    fn matched(&self, task: &str) -> Option<String> {
        self.project().match_gene(task, None).unwrap().map(|entry| entry.name)
    }
}

#[test]
fn a_gene_has_one_form_and_one_hash_however_it_is_typed() {
    let plain = gene(
        "keywords: [café, csv]\nsummary: Reads dates.\nstrategy: ['1. Look.', 'Summary: \
         act.']\navoid: [Haste.]",
    );
    let untidy = gene(
        "Keywords: CSV, cafe\u{301}, csv\r\nsummary: |\r\n  Reads\r\n  dates.\r\nsteps: ['1.  \
         Look.', 'Summary: act.']\r\nAVOID: [Haste., Haste.]",
    );
    assert_eq!((&plain, plain.content_hash()), (&untidy, untidy.content_hash()));
    assert_eq!(
        plain.prompt(),
        "Keywords: café, csv\nSummary: Reads dates.\nStrategy:\n1. 1. Look.\n2. Summary: \
         act.\nAVOID:\n- Haste.\n"
    );

    let world = World::new();
    world
        .approve(
            world
                .project()
                .propose_gene("dates", &untidy, &Proposal::default())
                .unwrap()
                .candidates[0]
                .id,
        )
        .unwrap();
    assert_eq!(
        Gene::parse(world.read("skills/dates/SKILL.md").as_bytes()).unwrap(),
        (plain.clone(), Some("dates".into()))
    );
    refusal(world.project().propose_gene("dates", &plain, &Proposal::default()), "no_change");
}

#[test]
fn lint_names_missing_fields_and_size() {
    assert_eq!(
        gene("summary: s").problems(),
        ["the gene has no keywords", "the gene has no strategy", "the gene has no AVOID items"]
    );
    let long =
        gene(&format!("keywords: k\nsummary: s\navoid: a\nstrategy: {}", "word ".repeat(260)));
    assert!(long.problems()[0].contains("aim for 230"));
    refusal(
        World::new().project().propose_gene("g", &gene("summary: s"), &Proposal::default()),
        "invalid_input",
    );
}

#[test]
fn a_task_gets_the_one_best_live_gene_or_none() {
    let world = World::new();
    world.promote_gene("dates", "csv, date, time zone");
    world.promote_gene("sizes", "csv, large file");
    world.promote_gene("tables", "表格");
    assert_eq!(world.matched("Parse the DATES in this CSV").as_deref(), Some("dates"));
    assert_eq!(world.matched("a csv, in large files").as_deref(), Some("sizes"));
    assert_eq!(world.matched("整理这个表格的内容").as_deref(), Some("tables"));
    assert_eq!(world.matched("update the zone, in good time"), None);
    world.rollback("sizes").unwrap();
    assert_eq!(world.matched("large file"), None);
}

#[test]
fn a_failure_becomes_a_short_avoid_item_through_the_gate() {
    let world = World::new();
    world.promote_gene("dates", "date");
    let avoid =
        |name: &str, text: &str| world.agent().propose_avoid(name, text, &Proposal::default());
    refusal(avoid("dates", &"a long log ".repeat(30)), "invalid_input");
    refusal(avoid("dates", "Haste."), "no_change");
    refusal(avoid("pdf", "Haste."), "not_found");
    let id = avoid("dates", "Guessing\nthe locale.").unwrap().candidates[0].id;
    let live = || world.project().genes().unwrap().remove(0).gene.avoid;
    assert_eq!(live(), ["Haste."]);
    refusal(world.project().approve(&Approval::of([id])), "override_required");
    world.approve(id).unwrap();
    assert_eq!(live(), ["Haste.", "Guessing the locale."]);

    world.write(
        "skills/dates/SKILL.md",
        world.read("skills/dates/SKILL.md").replace("Keywords", "A remark.\nKeywords"),
    );
    assert!(world.record().warnings[0].contains("not in canonical form"));
    refusal(avoid("dates", "More."), "invalid_input");
}

#[test]
fn a_capsule_is_of_a_promoted_version_and_has_evidence() {
    let world = World::new();
    let mut checked = Attachments::default();
    refusal(world.agent().add_capsule("pdf", "task", 1.0, &checked), "invalid_input");
    checked.notes = strings(&["12 tests pass"]);
    refusal(world.agent().add_capsule("pdf", "task", 1.0, &checked), "not_promoted");
    let id = world.promote("pdf", "two");
    world.promote("pdf", "three");
    world.rollback("pdf").unwrap();
    world.agent().add_capsule("pdf", "task", 0.9, &checked).unwrap();
    let capsule = world.project().capsules(Some("pdf")).unwrap().remove(0);
    assert_eq!((capsule.candidate, capsule.score, capsule.evidence.len()), (id, 0.9, 1));
}
