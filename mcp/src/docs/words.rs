//! Turns text into search terms, with no language setting.
//!
//! A word's script picks its stemmer, so one text may mix Russian and English. The languages in Latin letters share a
//! script, so for them each document's language is detected, and a query is stemmed in all that were found.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use tantivy::tokenizer::{AsciiFoldingFilter, Language, RawTokenizer, Stemmer, StopWordFilter, TextAnalyzer};
use whatlang::{Detector, Lang};

const LATIN: [(Lang, Language); 14] = [
    (Lang::Eng, Language::English),
    (Lang::Dan, Language::Danish),
    (Lang::Nld, Language::Dutch),
    (Lang::Fin, Language::Finnish),
    (Lang::Fra, Language::French),
    (Lang::Deu, Language::German),
    (Lang::Hun, Language::Hungarian),
    (Lang::Ita, Language::Italian),
    (Lang::Nob, Language::Norwegian),
    (Lang::Por, Language::Portuguese),
    (Lang::Ron, Language::Romanian),
    (Lang::Spa, Language::Spanish),
    (Lang::Swe, Language::Swedish),
    (Lang::Tur, Language::Turkish),
];
/// Dropped in every language, so that a document whose language is mistaken does not make them look rare. tantivy's
/// English list lacks the words that questions are made of.
const COMMON: &str = "a about an and are as at be been but by can could did do does for from had has have how i if \
    in into is it its many me much my not of on or our s should such that the their then there these they this to was \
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
static DETECTOR: LazyLock<Detector> = LazyLock::new(|| Detector::with_allowlist(LATIN.map(|(lang, _)| lang).into()));
static ANALYZERS: LazyLock<HashMap<Language, TextAnalyzer>> = LazyLock::new(|| {
    let others = [Language::Arabic, Language::Greek, Language::Russian, Language::Tamil];
    let analyzer = |language| {
        let analyzer = TextAnalyzer::builder(RawTokenizer::default())
            .filter(StopWordFilter::remove(COMMON.split(' ').map(str::to_owned)))
            .filter(StopWordFilter::new(language).unwrap_or_else(|| StopWordFilter::remove([])))
            .filter(Stemmer::new(language))
            .filter(AsciiFoldingFilter);
        (language, analyzer.build())
    };
    LATIN.map(|(_, language)| language).into_iter().chain(others).map(analyzer).collect()
});

/// Remembers the words that it has stemmed, so it should last for one batch of work.
#[derive(Default)]
pub(super) struct Stems(HashMap<Language, (TextAnalyzer, HashMap<String, Option<String>>)>);

impl Stems {
    /// `None` for a word too common to search by. `latin` is the language to assume for Latin letters.
    pub(super) fn of(&mut self, word: &str, latin: Language) -> Option<&str> {
        let language = by_script(word).unwrap_or(latin);
        let (analyzer, known) =
            self.0.entry(language).or_insert_with(|| (ANALYZERS[&language].clone(), HashMap::new()));
        if !known.contains_key(word) {
            // Accents that are typed apart from their letters are dropped, as are the marks of stress in Russian.
            let plain = word.to_lowercase().replace('ё', "е").replace(|it| ('\u{300}'..='\u{36f}').contains(&it), "");
            let stem = analyzer.token_stream(&plain).next().map(|token| token.text.clone());
            known.insert(word.to_owned(), stem.filter(|stem| !stem.is_empty()));
        }
        known.get(word)?.as_deref()
    }
}

/// Each with its offset.
pub(super) fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    WORD.find_iter(text).filter(|word| word.len() <= WORD_BYTES_MAX).map(|word| (word.start(), word.as_str()))
}

/// The language of a text's Latin words, or English if that is not clear.
pub(super) fn latin_language(text: &str) -> Language {
    let latin = words(text).map(|(_, word)| word).filter(|word| by_script(word).is_none());
    let sample: Vec<_> = latin.filter(|word| word.starts_with(char::is_alphabetic)).take(SAMPLE_WORDS).collect();
    let found = DETECTOR.detect(&sample.join(" ")).filter(|found| found.confidence() >= CONFIDENCE_MIN);
    let known = LATIN.iter().find(|(lang, _)| found.as_ref().is_some_and(|found| found.lang() == *lang));
    known.map_or(Language::English, |(_, language)| *language)
}

fn by_script(word: &str) -> Option<Language> {
    match word.chars().next()? {
        '\u{370}'..='\u{3ff}' => Some(Language::Greek),
        '\u{400}'..='\u{4ff}' => Some(Language::Russian),
        '\u{600}'..='\u{6ff}' => Some(Language::Arabic),
        '\u{b80}'..='\u{bff}' => Some(Language::Tamil),
        _ => None,
    }
}
