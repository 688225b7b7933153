//! Points in a ledger's history. [`When`] is what a user types, such as a record number (a seq), a
//! date, an age or a git commit. [`Moment`] is the record and time that it resolves to.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone};
use evoledger_schemas::{Seq, Timestamp};
use serde::Serialize;

use super::past::resolve_git_revision;
use crate::error::{Error, ErrorCode, Result};
use crate::project::Snapshot;

/// A record, a git commit, an instant, or a stretch of time such as a day.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct When(Kind);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Seq(Seq),
    /// The first and last millisecond of a stretch of time.
    Span(Timestamp, Timestamp),
    /// What follows `git:`, padded with zeros. It is kept in place, so that a `When` can be copied.
    Revision([u8; 64]),
}

/// The record and time that a [`When`] resolves to in one ledger.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Moment {
    /// The last record at that moment.
    pub seq: Seq,
    /// The instant that was asked for, or else that record's time.
    pub at: Timestamp,
}

impl From<Seq> for When {
    fn from(seq: Seq) -> Self {
        Self(Kind::Seq(seq))
    }
}

impl From<Timestamp> for When {
    fn from(at: Timestamp) -> Self {
        Self(Kind::Span(at, at))
    }
}

impl When {
    /// The record, if this names one by its number.
    pub(crate) fn as_seq(self) -> Option<Seq> {
        match self.0 {
            Kind::Seq(seq) => Some(seq),
            Kind::Span(..) | Kind::Revision(_) => None,
        }
    }

    /// Reads a seq, `git:<commit>`, an RFC 3339 time, an age such as `1d`, or a date or time in `zone`.
    pub fn parse(text: &str, now: Timestamp, zone: &impl TimeZone) -> Result<Self> {
        let text = text.trim();
        let instant = |millis| Self::from(Timestamp::from_millis(millis));
        if let Some(revision) = text.strip_prefix("git:") {
            let mut padded = [0; 64];
            let room = padded
                .get_mut(..revision.len())
                .filter(|room| !room.is_empty() && !revision.contains('\0'));
            room.ok_or_else(|| {
                Error::input(
                    ErrorCode::InvalidInput,
                    format!("{text:?} is not a moment"),
                    "give a commit after git:, such as git:4f2a9c1",
                )
            })?
            .copy_from_slice(revision.as_bytes());
            return Ok(Self(Kind::Revision(padded)));
        }
        let seq = || text.parse().ok().filter(|_| !text.starts_with('+')).map(|n| Seq(n).into());
        seq()
            .or_else(|| Some(instant(DateTime::parse_from_rfc3339(text).ok()?.timestamp_millis())))
            .or_else(|| Some(instant(now.millis().checked_sub(age_in_millis(text)?)?)))
            .or_else(|| local_span(text, zone))
            .ok_or_else(|| {
                let hint = "give a seq (42), a date (2026-03-31), a local time (\"2026-03-31 \
                            09:30\"), an RFC 3339 time (2026-03-31T09:30:00Z) or an age (90m, \
                            12h, 7d, 2w)";
                Error::input(ErrorCode::InvalidInput, format!("{text:?} is not a moment"), hint)
            })
    }

    /// Returns the text after `git:`, if this names a commit.
    pub(crate) fn revision(&self) -> Option<&str> {
        let Kind::Revision(padded) = &self.0 else { return None };
        Some(str::from_utf8(padded).ok()?.trim_end_matches('\0'))
    }

    /// The first instant that this covers, unless it is a seq or a commit.
    pub fn start(self) -> Option<Timestamp> {
        match self.0 {
            Kind::Seq(_) | Kind::Revision(_) => None,
            Kind::Span(start, _) => Some(start),
        }
    }

    /// The last instant that this covers, unless it is a seq or a commit.
    pub fn end(self) -> Option<Timestamp> {
        match self.0 {
            Kind::Seq(_) | Kind::Revision(_) => None,
            Kind::Span(_, end) => Some(end),
        }
    }
}

/// Returns the first and last record from `since` to `until`; by default, of the whole ledger.
pub(crate) fn seq_range(
    snapshot: &Snapshot<'_>,
    since: Option<When>,
    until: Option<When>,
) -> Result<(Seq, Seq)> {
    let (since, until) =
        (resolve_git_revision(snapshot, since)?, resolve_git_revision(snapshot, until)?);
    if let Some((start, end)) = since.and_then(When::start).zip(until.and_then(When::end))
        && start > end
    {
        let message = format!("the period ends, at {end}, before it starts, at {start}");
        return Err(Error::input(ErrorCode::InvalidInput, message, "swap --since and --until"));
    }
    let first = since.map_or(Seq::FIRST, |since| first_seq(snapshot, since));
    Ok((first, until.map_or(snapshot.state.seq(), |until| last_seq(snapshot, until))))
}

/// Resolves `when`, by default the present, to a record and a time. Fails if the ledger has no
/// record by then, or none with that number.
pub(crate) fn moment_at(snapshot: &Snapshot<'_>, when: Option<When>) -> Result<Moment> {
    let head = snapshot.state.seq();
    let when = resolve_git_revision(snapshot, when)?;
    let seq = when.map_or(head, |when| last_seq(snapshot, when));
    let asked = when.and_then(When::end);
    if let Some(at) = snapshot.state.time(seq) {
        return Ok(Moment { seq, at: asked.unwrap_or(at) });
    }
    // An empty answer would say that nothing was live then, which the ledger does not know.
    let began = snapshot.record_info(Seq::FIRST)?.0.at;
    let commits = snapshot.state.all_roots().iter().flat_map(|root| snapshot.state.commits(root));
    let imported = commits.filter_map(|fact| fact.claim.at).min();
    let message = match (asked, imported) {
        (Some(at), Some(first)) if at < first => {
            format!("the imported history begins at {first}, and nothing is known of {at}")
        }
        (Some(at), _) => format!("the ledger began at {began}, and knows nothing of {at}"),
        (None, _) => format!("there is no seq {seq}"),
    };
    let hint = match imported.filter(|first| asked < Some(*first)) {
        Some(first) => format!("give a seq from 1 to {head}, or a time from {first} on"),
        None => format!(
            "give a seq from 1 to {head}, or a time from {began} on; `evoledger import git` \
                 brings in earlier history"
        ),
    };
    Err(Error::input(ErrorCode::NotFound, message, hint))
}

/// Parses an age such as `90m` or `7d`, or `now`.
fn age_in_millis(text: &str) -> Option<i64> {
    if text == "now" {
        return Some(0);
    }
    let (count, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    // No capitals: to many people 1M is a month.
    let seconds = match unit.trim_start() {
        "s" => 1,
        "m" => 60,
        "h" => 3600,
        "d" => 86_400,
        "w" => 7 * 86_400,
        _ => return None,
    };
    count.parse::<i64>().ok()?.checked_mul(seconds * 1000)
}

/// The whole of the day, minute or second that `text` names.
fn local_span(text: &str, zone: &impl TimeZone) -> Option<When> {
    // chrono would read 01-02-03 as the year 1.
    text.split_once('-').filter(|(year, _)| year.len() == 4)?;
    let text = text.replacen('T', " ", 1);
    let time = |format| NaiveDateTime::parse_from_str(&text, format).ok();
    let day = NaiveDate::parse_from_str(&text, "%Y-%m-%d").ok();
    let (start, length) = (day.map(|day| (day.and_time(NaiveTime::MIN), TimeDelta::days(1))))
        .or_else(|| Some((time("%Y-%m-%d %H:%M")?, TimeDelta::minutes(1))))
        .or_else(|| Some((time("%Y-%m-%d %H:%M:%S%.f")?, TimeDelta::seconds(1))))?;
    let length = if text.contains('.') { TimeDelta::milliseconds(1) } else { length };

    // Clocks that go forward skip local times, midnight among them; those that go back repeat some.
    let minutes = || (0..=180).map(TimeDelta::minutes);
    let last = start + length - TimeDelta::milliseconds(1);
    let first = minutes().find_map(|step| zone.from_local_datetime(&(start + step)).earliest())?;
    let last = minutes().find_map(|step| zone.from_local_datetime(&(last - step)).latest())?;
    let [first, last] = [first, last].map(|time| Timestamp::from_millis(time.timestamp_millis()));
    (first <= last).then_some(When(Kind::Span(first, last)))
}

/// Returns the last record at or before the end of `when`, or 0 if there is none. Any git revision
/// must have been resolved already.
fn last_seq(snapshot: &Snapshot<'_>, when: When) -> Seq {
    match when.0 {
        Kind::Seq(seq) => seq,
        _ => when.end().map_or(Seq(0), |end| snapshot.state.seq_at(end)),
    }
}

/// Returns the first record at or after the start of `when`, whether or not that record exists yet.
fn first_seq(snapshot: &Snapshot<'_>, when: When) -> Seq {
    let before =
        |start: Timestamp| snapshot.state.seq_at(Timestamp::from_millis(start.millis() - 1));
    when.start().map_or_else(|| last_seq(snapshot, when), |start| before(start).next())
}

#[cfg(test)]
mod tests {
    use chrono::FixedOffset;

    use super::*;

    fn span(text: &str) -> Option<[String; 2]> {
        let now = "2026-03-10T12:00:00.000Z".parse().unwrap();
        let when = When::parse(text, now, &FixedOffset::east_opt(2 * 3600).unwrap()).ok()?;
        Some([when.start()?.to_string(), when.end()?.to_string()])
    }

    #[test]
    fn a_local_date_or_time_covers_its_whole_length() {
        for (text, start, end) in [
            ("2026-03-01", "2026-02-28T22:00:00.000Z", "2026-03-01T21:59:59.999Z"),
            (" 2026-3-1 ", "2026-02-28T22:00:00.000Z", "2026-03-01T21:59:59.999Z"),
            ("2026-03-01 09:30", "2026-03-01T07:30:00.000Z", "2026-03-01T07:30:59.999Z"),
            ("2026-03-01T09:30:15", "2026-03-01T07:30:15.000Z", "2026-03-01T07:30:15.999Z"),
        ] {
            assert_eq!(span(text).unwrap(), [start, end], "{text}");
        }
    }

    #[test]
    fn a_zoned_time_or_an_age_is_one_instant() {
        for (text, instant) in [
            ("2026-03-01T09:30:00-05:00", "2026-03-01T14:30:00.000Z"),
            ("2026-03-01 09:30:00.25Z", "2026-03-01T09:30:00.250Z"),
            ("1d", "2026-03-09T12:00:00.000Z"),
            ("90m", "2026-03-10T10:30:00.000Z"),
            ("now", "2026-03-10T12:00:00.000Z"),
        ] {
            assert_eq!(span(text).unwrap(), [instant, instant], "{text}");
        }
    }

    #[test]
    fn what_could_mean_two_things_is_refused() {
        for text in ["", "01/02/2026", "01-02-03", "2026-02-30", "1M", "-1d", "1.5d", "d", "é"] {
            assert!(When::parse(text, Timestamp::from_millis(0), &chrono::Utc).is_err(), "{text}");
        }
        assert_eq!(span("99999999999999999d"), None);
    }
}
