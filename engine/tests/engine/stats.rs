//! The statistics.

use evoledger_engine::learning::{Label, Stats, StatsQuery};
use evoledger_engine::types::{Intervention, Status};
use evoledger_engine::{Approval, CandidateId};

use crate::episodes::attribution;
use crate::world::{DAY_MS, World, refusal};

fn values(stats: &Stats) -> [Option<f64>; 4] {
    let measures = [
        &stats.decision_accuracy,
        &stats.net_utility,
        &stats.harmful_rate,
        &stats.unnecessary_rate,
    ];
    measures.map(|measure| measure.value.map(|value| (value * 1e6).round() / 1e6))
}

impl World {
    fn stats(&self, set: impl FnOnce(&mut StatsQuery)) -> Stats {
        let mut query = StatsQuery::default();
        set(&mut query);
        self.project().stats(&query).unwrap()
    }

    fn label(&self, id: impl ToString, oracle: Intervention, condition: &str) {
        let mut label = Label::default();
        (label.oracle, label.condition) = (Some(oracle), Some(condition.into()));
        refusal(self.agent().label(&id.to_string(), &label), "not_permitted");
        self.project().label(&id.to_string(), &label).unwrap();
    }

    fn locked(&self, id: CandidateId, gain: f64, regression: f64) {
        let mut label = Label::default();
        (label.locked_gain, label.locked_regression) = (Some(gain), Some(regression));
        self.project().label(&id.to_string(), &label).unwrap();
    }
}

#[test]
fn a_measure_with_no_data_has_no_value() {
    let world = World::new();
    let stats = world.stats(|_| ());
    assert_eq!(
        [stats.override_rate.value, stats.rollback_rate.value, stats.time_to_decision.value],
        [None; 3]
    );
    world.diagnosed(&attribution("", "action: retain"));
    world.promote("pdf", "two");
    let stats = world.stats(|_| ());
    assert_eq!(
        (values(&stats), stats.harmful_rate.note.as_str()),
        ([None; 4], "no promotions with a locked test")
    );
}

#[test]
fn rates_and_times_are_of_the_period() {
    let world = World::new();
    world.promote("pdf", "early");
    let since = world.promote("docx", "last of the early ones");
    let since = world.project().show(since).unwrap().timeline[1].seq.next();
    let [accepted, overridden, rejected] =
        [("pdf", "a"), ("docx", "b"), ("docx", "c")].map(|(name, body)| world.draft(name, body));
    world.score(accepted, "a", "++++++++");
    world.wait(DAY_MS);
    world.project().approve(&Approval::of([accepted])).unwrap();
    world.wait(DAY_MS);
    world.approve(overridden).unwrap();
    world.rollback("docx").unwrap();
    world.wait(8 * DAY_MS);
    world.project().reject(&[rejected], None).unwrap();
    world.write_skill("skills/pdf", "by hand");
    world.propose("skills/pdf");
    world.record();

    let stats = world.stats(|query| query.since = Some(since.into()));
    assert_eq!(
        (stats.override_rate.value, stats.rollback_rate.value, stats.bypassed),
        (Some(0.5), Some(0.5), 1)
    );
    assert_eq!(stats.time_to_decision.value.map(f64::round), Some(2.0 * 86_400.0));
    assert_eq!(
        (stats.candidates.values().sum::<usize>(), stats.candidates[&Status::RolledBack]),
        (4, 1)
    );
    assert_eq!(world.stats(|_| ()).override_rate.value, Some(0.75));
}

#[test]
fn a_study_is_read_by_condition() {
    let world = World::new();
    // With no diagnosis, each request becomes an edit.
    for (body, oracle, gain) in [
        ("a", Intervention::Revise, 0.2),
        ("b", Intervention::Repair, -0.1),
        ("c", Intervention::Retain, -0.02),
    ] {
        let id = world.promote("pdf", body);
        world.label(id, oracle, "direct");
        world.locked(id, gain, if gain < -0.05 { 0.05 } else { 0.0 });
    }
    world.label(
        world.diagnosed(&attribution("tool", "action: repair\nowner: ops")),
        Intervention::Repair,
        "full",
    );
    let episode = world.contracted("");
    let id = world.propose_in(episode, "d").unwrap().id;
    world.approve(id).unwrap();
    world.label(episode, Intervention::Revise, "full");
    assert_eq!(values(&world.stats(|query| query.by_condition = true).conditions[1])[1], None);
    world.locked(id, 0.3, 0.0);

    let stats = world.stats(|query| query.by_condition = true);
    let groups: Vec<_> = stats
        .conditions
        .iter()
        .map(|group| (group.condition.as_deref().unwrap(), values(group)))
        .collect();
    assert_eq!(groups[0], ("direct", [0.166667, 0.01, 0.333333, 1.0].map(Some)));
    assert_eq!(groups[1], ("full", [1.0, 0.15, 0.0, 0.0].map(Some)));
}

#[test]
fn a_harmful_promotion_counts_though_its_episode_went_on_to_a_good_one() {
    let world = World::new();
    let episode = world.contracted("");
    for (body, gain) in [("bad", -0.5), ("good", 0.3)] {
        let id = world.propose_in(episode, body).unwrap().id;
        world.approve(id).unwrap();
        world.locked(id, gain, 0.0);
        world.rollback("pdf").unwrap();
    }
    assert_eq!(values(&world.stats(|_| ()))[1..3], [Some(-0.1), Some(0.5)]);
}
