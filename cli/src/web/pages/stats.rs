//! The statistics of a period.

use evoledger_engine::learning::{Measure, Stats, StatsQuery};
use evoledger_engine::types::Phase;
use maud::{Markup, html};

use crate::app::when;
use crate::failure::Outcome;
use crate::output::Tone;
use crate::output::stats::duration;
use crate::output::words::status_tone;
use crate::web::charts;
use crate::web::layout::View;
use crate::web::parts::{WHEN, failure, input, label};
use crate::web::request::Params;
use crate::web::site::Site;

pub(in crate::web) fn render(site: &Site, params: &Params) -> Outcome<View> {
    let stats = || -> Outcome<Stats> {
        let mut query = StatsQuery::default();
        query.since = when(&site.env, params.get("since"))?;
        query.until = when(&site.env, params.get("until"))?;
        Ok(site.project.stats(&query)?)
    };
    let body = html! {
        h1 { "Statistics" }
        form.filters action="stats" {
            (input(params, "since", "Since", WHEN))
            (input(params, "until", "Until", "Now"))
            button { "Filter" }
            a href=(params.at("audit")) { "See the decisions" }
        }
        @match stats() { Ok(stats) => (figures(&stats)), Err(error) => (failure(&error)) }
    };
    Ok(View::new("audit", "Statistics", body))
}

fn figures(stats: &Stats) -> Markup {
    let candidates: Vec<_> = stats
        .candidates
        .iter()
        .map(|(status, count)| (label(status), status_tone(*status), *count))
        .collect();
    let tone = |phase: Phase| if phase.is_end() { Tone::Good } else { Tone::Accent };
    let episodes: Vec<_> =
        stats.episodes.iter().map(|(phase, count)| (label(phase), tone(*phase), *count)).collect();
    let rates = [
        ("Overrides", &stats.override_rate, Tone::Notice),
        ("Rollbacks", &stats.rollback_rate, Tone::Notice),
        ("Harmful", &stats.harmful_rate, Tone::Bad),
        ("Unnecessary", &stats.unnecessary_rate, Tone::Bad),
        ("Right action (F1)", &stats.decision_accuracy, Tone::Good),
    ];
    let figure = |measure: &Measure, show: fn(f64) -> String| {
        html! {
            @match measure.value {
                Some(value) => b title=(measure.note) { (show(value)) },
                None => span.faint title=(measure.note) { "no data" }
            }
        }
    };
    html! {
        div.figures {
            section.card { h3 { "Candidates" } (charts::counts(&candidates)) }
            section.card { h3 { "Episodes" } (charts::counts(&episodes)) }
            section.card { h3 { "Rates" } div.bars { @for (name, measure, tone) in rates {
                span { (name) }
                (charts::bar(tone, measure.value.unwrap_or_default()))
                (figure(measure, |share| format!("{:.0}%", share * 100.0)))
            } } }
        }
        p.lede {
            "For all skills and people in this period. Changes that bypassed the gate: " b { (stats.bypassed) }
            ". Median time to a decision: " (figure(&stats.time_to_decision, duration)) ". Its 90th percentile: "
            (figure(&stats.time_to_decision_p90, duration))
            ". Net utility: " (figure(&stats.net_utility, |utility| format!("{utility:+.3}"))) "."
        }
    }
}
