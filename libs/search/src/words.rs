//! Turns text into search terms, with no language setting.
//!
//! A word's script picks its stemmer, so one text may mix Russian and English. The languages in Latin letters share a
//! script, so for them each document's language is detected, and a query is stemmed in all that were found.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use frostem::Stemmer;
use regex::Regex;
use whatlang::{Detector, Lang};

pub use frostem::Algorithm as Language;

/// Each with the code of its stop words.
const LATIN: [(Lang, Language, &str); 14] = [
    (Lang::Eng, Language::English, ""),
    (Lang::Dan, Language::Danish, "da"),
    (Lang::Nld, Language::Dutch, "nl"),
    (Lang::Fin, Language::Finnish, "fi"),
    (Lang::Fra, Language::French, "fr"),
    (Lang::Deu, Language::German, "de"),
    (Lang::Hun, Language::Hungarian, "hu"),
    (Lang::Ita, Language::Italian, "it"),
    (Lang::Nob, Language::Norwegian, "no"),
    (Lang::Por, Language::Portuguese, "pt"),
    (Lang::Ron, Language::Romanian, "ro"),
    (Lang::Spa, Language::Spanish, "es"),
    (Lang::Swe, Language::Swedish, "sv"),
    (Lang::Tur, Language::Turkish, "tr"),
];
const BY_SCRIPT: [(RangeInclusive<char>, Language, &str); 4] = [
    ('\u{370}'..='\u{3ff}', Language::Greek, "el"),
    ('\u{400}'..='\u{4ff}', Language::Russian, "ru"),
    ('\u{600}'..='\u{6ff}', Language::Arabic, "ar"),
    ('\u{b80}'..='\u{bff}', Language::Tamil, "ta"),
];
/// Dropped in every language, so that a document whose language is mistaken does not make them look rare. English has
/// no other list, as the usual one takes words such as `before` and `over`.
const COMMON: &str = "a about an and are as at be been but by can could did do does for from had has have how i if \
    in into is it its many me much my no not of on or our s should such that the their then there these they this to was \
    we were what when where which who whom whose why will with would you your какие каким каких какое каком какую \
    каков какова каково каковы сколько это";
const SAMPLE_WORDS: usize = 80;
/// Below this the detector is guessing, as it does for a list of names.
const CONFIDENCE_MIN: f64 = 0.3;
const WORD_BYTES_MAX: usize = 80;

/// Chinese and Japanese put no spaces between words, so each of their characters stands alone.
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    let spaceless = r"\p{Han}\p{Hiragana}\p{Katakana}";
    Regex::new(&format!(r"[{spaceless}]|[\p{{L}}\p{{M}}\p{{N}}--{spaceless}]+")).expect("the pattern is valid")
});
static DETECTOR: LazyLock<Detector> = LazyLock::new(|| Detector::with_allowlist(LATIN.map(|(lang, ..)| lang).into()));
static STOP_WORDS: LazyLock<HashMap<Language, HashSet<&str>>> = LazyLock::new(|| {
    let codes = LATIN.map(|(_, language, code)| (language, code)).into_iter();
    let codes = codes.chain(BY_SCRIPT.map(|(_, language, code)| (language, code)));
    let list = |code| stop_words::lookup(code).unwrap_or_default().iter().copied().chain(COMMON.split(' '));
    codes.map(|(language, code)| (language, list(code).collect())).collect()
});

/// Remembers the words that it has stemmed, so it should last for one batch of work.
#[derive(Default)]
pub struct Stems(HashMap<Language, HashMap<String, Option<String>>>);

impl Stems {
    /// `None` for a word too common to search by. `latin` is the language to assume for Latin letters.
    pub fn of(&mut self, word: &str, latin: Language) -> Option<&str> {
        let language = by_script(word).unwrap_or(latin);
        let known = self.0.entry(language).or_default();
        if !known.contains_key(word) {
            known.insert(word.to_owned(), stem(word, language));
        }
        known.get(word)?.as_deref()
    }
}

fn stem(word: &str, language: Language) -> Option<String> {
    // Accents that are typed apart from their letters are dropped, as are the marks of stress in Russian.
    let plain = word.to_lowercase().replace('ё', "е").replace(|it| ('\u{300}'..='\u{36f}').contains(&it), "");
    if STOP_WORDS[&language].contains(plain.as_str()) {
        return None;
    }
    let stem = Stemmer::new(language).stem(&plain);
    let is_latin = stem.chars().all(|letter| matches!(letter, '\0'..='\u{24f}' | '\u{1e00}'..='\u{1eff}'));
    Some(if is_latin { deunicode::deunicode(&stem) } else { stem.into_owned() }).filter(|stem| !stem.is_empty())
}

/// Each with its offset.
pub fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    WORD.find_iter(text).filter(|word| word.len() <= WORD_BYTES_MAX).map(|word| (word.start(), word.as_str()))
}

/// The language of a text's Latin words, or English if that is not clear.
pub fn latin_language(text: &str) -> Language {
    let latin = words(text).map(|(_, word)| word).filter(|word| by_script(word).is_none());
    let sample: Vec<_> = latin.filter(|word| word.starts_with(char::is_alphabetic)).take(SAMPLE_WORDS).collect();
    let found = DETECTOR.detect(&sample.join(" ")).filter(|found| found.confidence() >= CONFIDENCE_MIN);
    let known = LATIN.iter().find(|(lang, ..)| found.as_ref().is_some_and(|found| found.lang() == *lang));
    known.map_or(Language::English, |(_, language, _)| *language)
}

fn by_script(word: &str) -> Option<Language> {
    let first = word.chars().next()?;
    BY_SCRIPT.iter().find(|(letters, ..)| letters.contains(&first)).map(|(_, language, _)| *language)
}
