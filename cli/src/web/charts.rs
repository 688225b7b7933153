//! Plots, as SVG with no inline style, which the content policy forbids.

use evoledger_engine::types::Rule;
use evoledger_engine::views::Scorecard;
use maud::{Markup, html};

use super::parts::{class, text};
use crate::output::Tone;
use crate::output::scorecard::verdict_tone;
use crate::output::words::count;

fn percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

/// The mean gain and its interval, against what the rule asks for.
pub(super) fn interval(card: &Scorecard) -> Markup {
    let Some(mean) = card.mean else { return html! {} };
    let (ends, threshold) = match card.policy.rule {
        Rule::Paired => (Some((card.lower, card.upper)), card.policy.delta),
        Rule::Threshold => (None, card.policy.min_gain),
        _ => (None, 0.0),
    };
    let (low, high) = ends.unwrap_or((mean, mean));
    let (left, right) = (low.min(threshold).min(0.0), high.max(threshold).max(0.0));
    let margin = (right - left).max(0.1) * 0.2;
    let x = |gain: f64| percent((gain - left + margin) / (right - left + 2.0 * margin));
    let summary = format!("Mean gain {mean:+.3}, against a threshold of {threshold:+.3}");
    html! {
        figure {
            figcaption { "Mean gain" @if ends.is_some() { ", with its interval" } }
            svg.chart.interval width="100%" height="110" role="img" aria-label=(summary) {
                rect.beyond x=(x(threshold)) y="20" width="100%" height="68" {}
                line.threshold x1=(x(threshold)) x2=(x(threshold)) y1="20" y2="88" {}
                text x=(x(threshold)) y="104" text-anchor="middle" {
                    "threshold " (format!("{threshold:+.2}"))
                }
                g class=(class(verdict_tone(card.verdict))) {
                    @if ends.is_some() {
                        line.range x1=(x(low)) x2=(x(high)) y1="54" y2="54" {}
                        text x=(x(low)) dx="4" y="76" text-anchor="end" { (format!("{low:+.2}")) }
                        text x=(x(high)) dx="-4" y="76" { (format!("{high:+.2}")) }
                    }
                    circle cx=(x(mean)) cy="54" r="6" {}
                    text.value x=(x(mean)) y="39" text-anchor="middle" { (format!("{mean:+.3}")) }
                }
            }
        }
    }
}

/// One bar for each case, from the worst change to the best.
pub(super) fn cases(card: &Scorecard) -> Markup {
    const TOP: f64 = 20.0;
    const HEIGHT: f64 = 68.0;
    let mut cases: Vec<_> = card.cases.iter().filter_map(|case| Some((case, case.gain?))).collect();
    cases.sort_by(|(_, a), (_, b)| a.total_cmp(b));
    let Some(((_, worst), (_, best))) = cases.first().zip(cases.last()) else { return html! {} };
    let (low, high) = (worst.min(0.0), best.max(0.0));
    let y = |gain: f64| {
        if low == high { TOP + HEIGHT / 2.0 } else { TOP + HEIGHT * (high - gain) / (high - low) }
    };
    let (worse, better) = (
        cases.iter().filter(|(_, gain)| *gain < 0.0).count(),
        cases.iter().filter(|(_, gain)| *gain > 0.0).count(),
    );
    let summary =
        format!("{worse} worse, {} the same, {better} better", cases.len() - worse - better);
    let step = 0.88 / cases.len().max(8) as f64;
    html! {
        figure {
            figcaption { "Change in each of " (count(cases.len(), "case")) }
            svg.chart.cases width="100%" height="110" role="img" aria-label=(summary) {
                line.axis x1="12%" x2="100%" y1=(y(0.0)) y2=(y(0.0)) {}
                @for tick in [high, low] {
                    text x="10.5%" y=(y(tick) + 4.0) text-anchor="end" { (format!("{tick:+.2}")) }
                }
                @for (index, (case, gain)) in cases.iter().enumerate() {
                    @let (top, height) = (y(gain.max(0.0)), (y(*gain) - y(0.0)).abs());
                    rect
                    class=(if *gain < 0.0 { "bad" } else if *gain > 0.0 { "good" } else { "faint" })
                        x=(percent(0.12 + step * index as f64)) width=(percent(step * 0.78))
                        y=(if height < 3.0 { top - 1.5 } else { top }) height=(height.max(3.0)) rx="1" {
                        title { (text(&case.case)) (format!(": {gain:+.3} ({})", case.slice)) }
                    }
                }
                text x="56%" y="104" text-anchor="middle" { (summary) }
            }
        }
    }
}

/// A bar that is filled to `share`.
pub(super) fn bar(tone: Tone, share: f64) -> Markup {
    html! {
        svg.meter width="100%" height="10" aria-hidden="true" {
            rect.track width="100%" height="10" rx="3" {}
            rect class=(class(tone)) width=(percent(share.clamp(0.0, 1.0))) height="10" rx="3" {}
        }
    }
}

/// Labelled counts, as shares of their sum.
pub(super) fn counts(rows: &[(String, Tone, usize)]) -> Markup {
    let total: usize = rows.iter().map(|(_, _, count)| count).sum();
    html! {
        @if total == 0 { p.faint { "None in this period." } }
        div.bars {
            @for (label, tone, count) in rows {
                span { (label) } (bar(*tone, *count as f64 / total.max(1) as f64)) b { (count) }
            }
        }
    }
}
