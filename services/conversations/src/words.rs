//! Finds the words of a text in any language, with no dictionary.

use std::ops::Range;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Longer words are known by their start.
const TERM_CHARS: usize = 16;
/// Shorter words match only whole, as nearly everything begins with one of them.
const MIN_PREFIX_CHARS: usize = 3;
/// A word of a query keeps at least this much when its ending is dropped.
const MIN_STEM_CHARS: usize = 4;

/// What a query asks of a term.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wanted {
    pub term: String,
    pub is_prefix: bool,
}

/// Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no spaces between words.
pub fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3005}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
        || matches!(letter, '\u{f900}'..='\u{faff}' | '\u{ff66}'..='\u{ff9f}' | '\u{20000}'..='\u{3ffff}')
}

/// Where the runs of letters and digits are. A run also ends where a script without spaces begins or ends.
pub fn spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_letter = |letter: char| letter.is_alphanumeric() || (!letter.is_ascii() && is_combining_mark(letter));
    let mut letters = text.char_indices().peekable();
    std::iter::from_fn(move || {
        let (start, first) = letters.find(|(_, letter)| is_letter(*letter))?;
        while letters.next_if(|(_, next)| is_letter(*next) && is_unspaced(*next) == is_unspaced(first)).is_some() {}
        Some(start..letters.peek().map_or(text.len(), |(end, _)| *end))
    })
}

/// Without case, and without the accents and vowel points that people may leave out.
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let is_accent =
        |mark: &char| is_combining_mark(*mark) && matches!(mark, '\u{300}'..='\u{6ff}' | '\u{fe00}'..='\u{fe0f}');
    let letters = text.nfkd().flat_map(char::to_lowercase).filter(|mark| !is_accent(mark)).map(|letter| match letter {
        'ς' => 'σ',
        'ı' => 'i',
        'ø' => 'o',
        'ł' => 'l',
        'đ' => 'd',
        other => other,
    });
    letters.nfc().collect::<String>().replace('ß', "ss")
}

/// A folded word without the last letter, if that is one that endings change and `min_chars` are left.
pub fn stem(word: &str, min_chars: usize) -> &str {
    let shorter = word.strip_suffix(|last| "aeiosаеиоуыьюяαηοσ".contains(last));
    shorter.filter(|shorter| shorter.chars().count() >= min_chars).unwrap_or(word)
}

/// What a text is indexed under. Where there are no spaces, that is each letter with the one after it.
pub fn terms(text: &str) -> Vec<String> {
    let (text, mut terms) = (fold(text), Vec::new());
    for word in spans(&text).map(|span| &text[span]) {
        if word.starts_with(is_unspaced) {
            terms.extend(word.char_indices().map(|(start, _)| word[start..].chars().take(2).collect::<String>()));
        } else {
            terms.push(word.chars().take(TERM_CHARS).collect());
        }
    }
    terms
}

pub fn query(text: &str) -> Vec<Wanted> {
    let want = |term: String| match term.chars().count() {
        length if term.starts_with(is_unspaced) => Wanted { is_prefix: length == 1, term },
        // A Korean word may be one or two syllables, and takes its particles with no space.
        _ if term.starts_with(|letter| matches!(letter, '가'..='힣')) => Wanted { is_prefix: true, term },
        length => Wanted { is_prefix: length >= MIN_PREFIX_CHARS, term: stem(&term, MIN_STEM_CHARS).to_owned() },
    };
    let mut wanted = Vec::from_iter(terms(text).into_iter().map(want));
    wanted.sort();
    wanted.dedup();
    wanted
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finds(asked: &str, text: &str) -> bool {
        let (terms, wanted) = (terms(text), query(asked));
        let has = |it: &Wanted| terms.iter().any(|term| *term == it.term || it.is_prefix && term.starts_with(&it.term));
        !wanted.is_empty() && wanted.iter().all(has)
    }

    #[test]
    fn words_are_found_as_people_type_them() {
        for (asked, text) in [
            ("hotels kyoto", "A HOTEL in Kyōto?"),
            ("Москва", "Летим в Москву"),
            ("елка", "Ёлка"),
            ("zurich strasse", "Zu\u{308}rich, Straße"),
            ("istanbul", "İSTANBUL"),
            ("京都", "来週京都へ行きます"),
            ("都", "東京都"),
            ("ﾎﾃﾙ jr", "JRのホテル"),
            ("서울", "서울에서 만나요"),
            ("เชียงใหม่", "ไปเที่ยวเชียงใหม่กัน"),
            ("مرحبا", "مَرْحَبًا"),
            ("दिल्ली", "नई दिल्ली में"),
            ("Donaudampfschifffahrtsgesellschaft", "Donaudampfschifffahrtsgesellschaft"),
        ] {
            assert!(finds(asked, text), "{asked} in {text}");
        }
        for (asked, text) in [("京都", "東京の都心"), ("to", "Tokyo"), ("kyoto osaka", "Kyoto"), ("%", "100%")] {
            assert!(!finds(asked, text), "{asked} in {text}");
        }
    }
}
