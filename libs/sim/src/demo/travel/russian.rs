//! Rewrites a Russian message in the English that the planner reads. Words that it does not know are left to be ignored.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern;
use super::trip::TOURS;
use crate::world::Spot;

/// Applied in order, to whole words of the message in lower case.
const PHRASES: &[(&str, &str)] = &[
    (r"семь(?:я|и|ю|е|ей) из", "family of"),
    (r"од(?:ин|на|ну|ного|ним|ной)", "1"),
    (r"вдвоем|с женой|с мужем", "2 adults"),
    (r"втроем", "3 adults"),
    (r"вчетвером", "4 adults"),
    (r"дв(?:а|е|ое|оих|ух|умя)", "2"),
    (r"тр(?:и|ое|оих|ех|емя)", "3"),
    (r"четыре|четырех|четверо|четверых", "4"),
    (r"пят(?:ь|и|еро|ерых)", "5"),
    (r"шест(?:ь|и|еро|ерых)", "6"),
    (r"семь", "7"),
    (r"десять", "10"),
    (r"(family of \d) человек", "$1"),
    (r"взросл\w+", "adults"),
    (r"человека?|пассажир\w*", "people"),
    (r"(?:\d )?(?:дети|детей|детям|детьми|ребенка)[ :(]+(\d+) и (\d+) (?:лет|года?)", "2 children aged $1 and $2"),
    (r"(?:1 )?ребен\w+[ :(]+(\d+) (?:лет|года?)", "1 child aged $1"),
    (r"(\d) (?:детей|детьми|ребен\w+)", "$1 children"),
    (r"ребенком|ребенок", "1 child"),
    (r"(\d+) ?(?:тыс\w*\.?|к) ", "${1}000 "),
    (r"(\d+) ?(?:млн\.?|миллион\w*) ", "${1}000000 "),
    (r"руб\w*", "RUB"),
    (r"евро", "EUR"),
    (r"доллар\w*", "USD"),
    (r"фунт\w*", "GBP"),
    (r"[ий]ен\w*", "JPY"),
    (r"бюджет\w*|не (?:больше|дороже)|уложиться в", "budget"),
    (r"переведи\w*|сколько будет|конвертируй\w*", "convert"),
    (r"в 1 (?:сторону|конец)", "one way"),
    (r"на следующей неделе", "next week"),
    (r"на (?:следующих )?выходных", "next weekend"),
    (r"завтра", "tomorrow"),
    (r"добав\w+", "add"),
    (r"(?:на )?(\d+) недел\w+", "$1 weeks"),
    (r"(?:на )?недел[юя]", "1 week"),
    (r"(?:на )?(\d+) (?:ноч\w+|дн\w+|день)", "$1 days"),
    (r"на день", "1 day"),
    (r"(?:по)?позже", "later"),
    (r"(?:по)?раньше", "earlier"),
    (r"январ[ья]", "Jan"),
    (r"феврал[ья]", "Feb"),
    (r"марта?", "Mar"),
    (r"апрел[ья]", "Apr"),
    (r"ма[йя]", "May"),
    (r"июн[ья]", "Jun"),
    (r"июл[ья]", "Jul"),
    (r"августа?", "Aug"),
    (r"сентябр[ья]", "Sep"),
    (r"октябр[ья]", "Oct"),
    (r"ноябр[ья]", "Nov"),
    (r"декабр[ья]", "Dec"),
    (r"(?:по|до) (\d)", "to $1"),
    (r"по (\d\d)", "to $1"),
    (r"обратно|вернуться", "back"),
    (r"бизнес\w*", "business class"),
    (r"(?:по)?дешевле|сэконом\w+", "cheaper"),
    (r"обнови\w*", "refresh"),
    (r"отмени\w*", "cancel"),
    (r"мои (?:брони\w*|поездки)|статус", "my bookings"),
    (r"(?:за)?брониру\w+|(?:за)?бронировать", "book"),
    (r"отел\w+|гостиниц\w+", "hotel"),
    (r"виз[аыуе]", "visa"),
    (r"политик\w+|правил\w+|суточн\w+|лимит\w*|командиров\w+", "policy"),
    (r"сравни\w*", "compare"),
    (r"что посмотреть", "what to see"),
    (r"из", "from"),
    (r"(?:в|во|на|по) ((?-i:[A-Z])\w+)", "to $1"),
];

static RULES: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let places = Spot::all().filter(|spot| spot.is_town).map(|spot| (spot.russian, spot.name));
    let places = places.chain(TOURS.iter().map(|tour| (tour.russian, tour.country))).map(|(russian, name)| {
        let stem = russian.trim_end_matches(['а', 'я', 'ы', 'й', 'ь']);
        // A name that ends in another vowel does not decline.
        let endings = if stem == russian && stem.ends_with(['и', 'о', 'у']) {
            ""
        } else {
            "(?:[аяуюеыийь]|ах|о[йм]|ем)?"
        };
        (format!("{stem}{endings}"), name)
    });
    let phrases = PHRASES.iter().map(|(russian, english)| ((*russian).to_owned(), *english));
    places.chain(phrases).map(|(russian, english)| (pattern(&format!(r"\b(?:{russian})\b")), english)).collect()
});

pub(super) fn is_russian(message: &str) -> bool {
    message.contains(|letter| ('а'..='я').contains(&letter) || ('А'..='Я').contains(&letter))
}

pub(super) fn in_english(message: &str) -> String {
    if !is_russian(message) {
        return message.to_owned();
    }
    // Only Latin letters keep their case: a Russian capital would pass for a place's name.
    let lower = |letter: char| if letter.is_ascii() { letter } else { letter.to_lowercase().next().unwrap_or(letter) };
    let plain = message.chars().map(lower).collect::<String>().replace('ё', "е").replace('₽', " RUB");
    RULES.iter().fold(plain, |text, (russian, english)| russian.replace_all(&text, *english).into_owned())
}
