//! An artifact's `title`, `summary` and `events` as iCalendar (RFC 5545).

use caravan_chassis::grpc::status::refuse;
use caravan_chassis::ids::content_hash;
use caravan_proto::common::Artifact;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::Deserialize;
use std::collections::HashMap;
use tonic::{Code, Status};

const LINE_BYTES: usize = 75;
const UTC: &str = "%Y%m%dT%H%M%SZ";

#[derive(Deserialize)]
pub struct Calendar {
    title: Option<String>,
    summary: Option<String>,
    events: Vec<Event>,
}

#[derive(Deserialize)]
struct Event {
    title: String,
    start: String,
    end: Option<String>,
    location: Option<String>,
    description: Option<String>,
}

impl Calendar {
    pub fn of(artifact: &Artifact) -> Option<Self> {
        serde_json::from_str(&artifact.data).ok().filter(|calendar: &Self| !calendar.events.is_empty())
    }
}

/// Events keep their ids from one version of `source` to the next, so that importing again updates them.
pub fn render(artifact: Option<&Artifact>, source: &str, made_at_ms: i64) -> Result<String, Status> {
    let unusable = |problem: String| refuse(Code::FailedPrecondition, "NO_CALENDAR", problem);
    let calendar = artifact.and_then(Calendar::of);
    let calendar = calendar
        .ok_or_else(|| unusable("there is no artifact with `events`, each with a `title` and a `start`".into()))?;
    let stamp = Timestamp::from_millisecond(made_at_ms).unwrap_or_default().strftime(UTC);
    let mut lines = Vec::from(["BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:-//Caravan//EN"].map(String::from));
    lines.extend(
        text("X-WR-CALNAME", calendar.title.as_deref())
            .into_iter()
            .chain(text("X-WR-CALDESC", calendar.summary.as_deref())),
    );
    let mut namesakes = HashMap::new();
    for (event, number) in calendar.events.iter().zip(1..) {
        let problem = "needs `start` and then `end`, as two dates or two RFC 3339 times with offsets";
        let times = event.times().ok_or_else(|| unusable(format!("event {number} {problem}")))?;
        let place = namesakes.entry(&event.title).and_modify(|count| *count += 1).or_insert(0);
        let id = content_hash(format!("{source}\n{}\n{place}", event.title));
        lines.extend(["BEGIN:VEVENT".to_owned(), format!("UID:{id}@caravan"), format!("DTSTAMP:{stamp}")]);
        lines.extend(times);
        lines.extend(text("SUMMARY", Some(&event.title)));
        lines.extend(text("LOCATION", event.location.as_deref()));
        lines.extend(text("DESCRIPTION", event.description.as_deref()));
        lines.push("END:VEVENT".to_owned());
    }
    lines.push("END:VCALENDAR".to_owned());
    Ok(lines.iter().map(|line| fold(line)).collect())
}

impl Event {
    /// A date as `end` is the event's last day, where iCalendar wants the day after.
    fn times(&self) -> Option<Vec<String>> {
        let (start, end) = (&self.start, self.end.as_ref().unwrap_or(&self.start));
        let day = |text| Date::strptime("%Y-%m-%d", text).ok();
        if let Some((first, last)) = day(start).zip(day(end)).filter(|(first, last)| first <= last) {
            let [first, after] = [first, last.tomorrow().ok()?].map(|day| day.strftime("%Y%m%d").to_string());
            return Some(vec![format!("DTSTART;VALUE=DATE:{first}"), format!("DTEND;VALUE=DATE:{after}")]);
        }
        let (start, end): (Timestamp, Timestamp) = (start.parse().ok()?, end.parse().ok()?);
        let mut lines = vec![format!("DTSTART:{}", start.strftime(UTC))];
        lines.extend((start < end).then(|| format!("DTEND:{}", end.strftime(UTC))));
        (start <= end).then_some(lines)
    }
}

fn text(name: &str, value: Option<&str>) -> Option<String> {
    let mut line = format!("{name}:");
    for letter in value?.replace("\r\n", "\n").chars() {
        match letter {
            '\\' | ';' | ',' => line.extend(['\\', letter]),
            '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}' => line.push_str("\\n"),
            _ if letter.is_control() => line.push(' '),
            _ => line.push(letter),
        }
    }
    Some(line)
}

fn fold(mut line: &str) -> String {
    let (mut folded, mut indent) = (String::new(), "");
    while !line.is_empty() {
        let (part, rest) = line.split_at(line.floor_char_boundary(LINE_BYTES - indent.len()));
        folded.extend([indent, part, "\r\n"]);
        (line, indent) = (rest, " ");
    }
    folded
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn rendered(events: Value) -> Result<String, Status> {
        let data = json!({"title": "Japan, 2027", "events": events}).to_string();
        render(Some(&Artifact { kind: "plan".into(), data }), "conv", 0)
    }

    #[test]
    fn times_are_in_utc_and_text_stays_text() {
        let note = format!("a;b,c\\\r\nEND:VEVENT\0{}", "Киото🧳".repeat(30));
        let file = rendered(json!([
            {"title": "Flight", "start": "2027-05-10T01:00:00+09:00", "end": "2027-05-09T10:30:00-10:00", "description": note},
            {"title": "Flight", "start": "2027-05-30", "end": "2027-05-31"},
        ]))
        .unwrap();
        assert!(file.split("\r\n").all(|line| line.len() <= LINE_BYTES && !line.contains(char::is_control)));
        let unfolded = file.replace("\r\n ", "");
        let lines = Vec::from_iter(unfolded.lines());
        for expected in [
            "X-WR-CALNAME:Japan\\, 2027",
            "DTSTART:20270509T160000Z",
            "DTEND:20270509T203000Z",
            &format!("DESCRIPTION:a\\;b\\,c\\\\\\nEND:VEVENT {}", "Киото🧳".repeat(30)),
            "DTSTART;VALUE=DATE:20270530",
            "DTEND;VALUE=DATE:20270601",
        ] {
            assert!(lines.contains(&expected), "{expected} in {file}");
        }
        let ids = Vec::from_iter(lines.iter().filter(|line| line.starts_with("UID:")));
        assert!(ids.len() == 2 && ids[0] != ids[1]);
    }

    #[test]
    fn a_time_that_could_be_misread_is_refused() {
        for (start, end) in [
            ("2027-05-10T10:00", "2027-05-10T11:00"),
            ("2027-05-10", "2027-05-09"),
            ("2027-05-10", "2027-05-10T11:00Z"),
        ] {
            let refusal = rendered(json!([{"title": "Tea", "start": start, "end": end}])).unwrap_err();
            assert!(refusal.message().starts_with("event 1 needs"), "{start} to {end}");
        }
    }
}
