//! An inverted index of passages, ranked with BM25.

use crate::words::{Language, Stems, words};
use std::collections::{BTreeSet, HashMap, HashSet};

const SATURATION: f32 = 1.2;
const LENGTH_BIAS: f32 = 0.75;
const QUERY_WORDS_MAX: usize = 200;

/// The stems of one passage, each with its count.
pub struct Terms(HashMap<String, u32>);

impl Terms {
    pub fn of(texts: &[&str], latin: Language, stems: &mut Stems) -> Self {
        let mut counts = HashMap::<String, u32>::new();
        for (_, word) in texts.iter().flat_map(|text| words(text)) {
            if let Some(stem) = stems.of(word, latin) {
                match counts.get_mut(stem) {
                    Some(count) => *count += 1,
                    None => drop(counts.insert(stem.to_owned(), 1)),
                }
            }
        }
        Self(counts)
    }
}

#[derive(Default)]
pub struct Index {
    /// For each stem, the passages that have it and how often.
    postings: HashMap<String, Vec<(u32, u32)>>,
    /// In stems, by passage. A free number's is zero.
    lengths: Vec<u32>,
    free_numbers: Vec<u32>,
}

#[derive(Default)]
pub struct Query {
    /// For each word, those of its stems that some passage has.
    forms: Vec<Vec<String>>,
    pub unknown_words: Vec<String>,
}

impl Query {
    /// The offsets in `text` of the query's words, each with the number of its word.
    pub fn matches(&self, text: &str, latin: Language, stems: &mut Stems) -> Vec<(usize, usize)> {
        let number_of = |stem: &str| self.forms.iter().position(|forms| forms.iter().any(|form| form == stem));
        words(text).filter_map(|(at, word)| Some((at, number_of(stems.of(word, latin)?)?))).collect()
    }
}

impl Index {
    /// Returns the passage's number, which may once have been another's.
    pub fn add(&mut self, Terms(counts): Terms) -> u32 {
        let number = self.free_numbers.pop().unwrap_or_else(|| {
            self.lengths.push(0);
            self.lengths.len() as u32 - 1
        });
        self.lengths[number as usize] = counts.values().sum();
        counts.into_iter().for_each(|(stem, count)| self.postings.entry(stem).or_default().push((number, count)));
        number
    }

    /// It reads the whole index, so give it all that has changed at once.
    pub fn remove(&mut self, numbers: &[u32]) {
        if numbers.is_empty() {
            return;
        }
        numbers.iter().for_each(|number| self.lengths[*number as usize] = 0);
        self.free_numbers.extend(numbers);
        self.postings.retain(|_, postings| {
            postings.retain(|(number, _)| self.lengths[*number as usize] > 0);
            !postings.is_empty()
        });
    }

    /// Words in Latin letters are stemmed in each of `languages`.
    /// A word is unknown unless a passage that `is_wanted` accepts has it.
    pub fn query(
        &self,
        text: &str,
        languages: &HashSet<Language>,
        stems: &mut Stems,
        is_wanted: &dyn Fn(u32) -> bool,
    ) -> Query {
        let is_known =
            |form: &String| self.postings.get(form).is_some_and(|it| it.iter().any(|(number, _)| is_wanted(*number)));
        let (mut query, mut seen) = (Query::default(), HashSet::new());
        for (_, word) in words(text).take(QUERY_WORDS_MAX) {
            let forms = BTreeSet::from_iter(languages.iter().filter_map(|it| stems.of(word, *it).map(str::to_owned)));
            if forms.is_empty() || !seen.insert(forms.clone()) {
                continue;
            }
            match Vec::from_iter(forms.into_iter().filter(is_known)) {
                known if known.is_empty() => query.unknown_words.push(word.to_owned()),
                known => query.forms.push(known),
            }
        }
        query
    }

    /// The best of the passages that `is_wanted` accepts. A word counts once, in the form that scores most.
    pub fn best(&self, query: &Query, limit: usize, is_wanted: &dyn Fn(u32) -> bool) -> Vec<u32> {
        let passages = (self.lengths.len() - self.free_numbers.len()) as f32;
        let mean_length = self.lengths.iter().map(|length| u64::from(*length)).sum::<u64>() as f32 / passages;
        let (mut scores, mut of_word) = (vec![0.0; self.lengths.len()], vec![0.0f32; self.lengths.len()]);
        for forms in &query.forms {
            let lists = || forms.iter().filter_map(|form| self.postings.get(form));
            for postings in lists() {
                let rarity = ((passages + 1.0) / (postings.len() as f32 + 0.5)).ln();
                for (at, count) in postings.iter().map(|(number, count)| (*number as usize, *count as f32)) {
                    let damping =
                        SATURATION * (1.0 - LENGTH_BIAS + LENGTH_BIAS * self.lengths[at] as f32 / mean_length);
                    of_word[at] = of_word[at].max(rarity * count / (count + damping));
                }
            }
            for (number, _) in lists().flatten() {
                scores[*number as usize] += std::mem::take(&mut of_word[*number as usize]);
            }
        }
        let mut best: Vec<(f32, u32)> = Vec::new();
        for (score, number) in scores.into_iter().zip(0..).filter(|(score, _)| *score > 0.0) {
            let place = best.partition_point(|(better, _)| *better >= score);
            if place < limit && is_wanted(number) {
                best.insert(place, (score, number));
                best.truncate(limit);
            }
        }
        best.into_iter().map(|(_, number)| number).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rare_words_and_short_passages_lead_and_a_removed_passage_leaves_no_trace() {
        let (mut index, english) = (Index::default(), HashSet::from([Language::English]));
        let terms = |text| Terms::of(&[text], Language::English, &mut Stems::default());
        let best = |index: &Index, text| {
            index.best(&index.query(text, &english, &mut Stems::default(), &|_| true), 3, &|_| true)
        };
        for text in ["sand dunes and more dunes", "sand", "an oasis in the sand", "the"] {
            index.add(terms(text));
        }
        assert_eq!((best(&index, "sands"), best(&index, "sand oasis")), (vec![1, 2, 0], vec![2, 1, 0]));

        index.remove(&[2, 3]);
        assert_eq!([index.add(terms("camels")), index.add(terms("café"))], [3, 2]);
        assert_eq!(index.query("oasis camel", &english, &mut Stems::default(), &|_| true).unknown_words, ["oasis"]);
        assert_eq!((best(&index, "sand"), best(&index, "cafe")), (vec![1, 0], vec![2]));
    }
}
