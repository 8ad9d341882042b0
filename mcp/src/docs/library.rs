//! The index of a folder, in memory, and the work of keeping it current.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use tantivy::collector::TopDocs;
use tantivy::query::{BooleanQuery, ConstScoreQuery, DisjunctionMaxQuery, Query, TermQuery};
use tantivy::schema::{
    Field, INDEXED, IndexRecordOption, STORED, STRING, Schema, TextFieldIndexing, TextOptions, Value,
};
use tantivy::tokenizer::Language;
use tantivy::{Index, IndexReader, IndexWriter, ReloadPolicy, TantivyDocument, Term, doc};

use super::folder::{Folder, Kind, Stamp};
use super::passages::{self, Passage};
use super::words::{Stems, latin_language, words};

/// A folder this small is looked over before each call, which then never misses a change.
const SMALL_FOLDER_FILES: usize = 200;
/// A larger one is watched, for this share of one core at most.
const WATCH_SHARE: u32 = 50;
const WATCH_PAUSE_MIN: Duration = Duration::from_secs(1);
const WRITER_BYTES: usize = 50 << 20;
const QUERY_WORDS_MAX: usize = 200;

pub(crate) struct Library {
    folder: Folder,
    fields: Fields,
    index: Index,
    reader: IndexReader,
    /// What is in the index. Its lock is held for the whole of a refresh.
    stamps: Mutex<HashMap<String, Stamp>>,
    contents: RwLock<Contents>,
}

struct Fields {
    path: Field,
    kind: Field,
    heading: Field,
    first_line: Field,
    text: Field,
    terms: Field,
}

#[derive(Default)]
struct Contents {
    /// Each document's language, or why it is not searched.
    files: BTreeMap<String, Result<Language, &'static str>>,
    languages: HashSet<Language>,
    left_out: Vec<String>,
}

pub(super) struct Hit {
    pub path: String,
    pub passage: Passage,
    /// The offsets of the query's words in the passage, each with the number of its word.
    pub matches: Vec<(usize, usize)>,
}

pub(super) struct Found {
    pub hits: Vec<Hit>,
    /// The query's words that no document has.
    pub unknown_words: Vec<String>,
    /// Each file that is not searched, and why.
    pub left_out: Vec<String>,
}

impl Library {
    /// Returns at once, and indexes in the background until it is dropped.
    pub(crate) fn open(folder: Folder) -> tantivy::Result<Arc<Self>> {
        let mut schema = Schema::builder();
        // The terms are made here, since their language differs from word to word.
        let terms =
            TextFieldIndexing::default().set_tokenizer("whitespace").set_index_option(IndexRecordOption::WithFreqs);
        let fields = Fields {
            path: schema.add_text_field("path", STRING | STORED),
            kind: schema.add_u64_field("kind", INDEXED),
            heading: schema.add_text_field("heading", STORED),
            first_line: schema.add_u64_field("first_line", STORED),
            text: schema.add_text_field("text", STORED),
            terms: schema.add_text_field("terms", TextOptions::default().set_indexing_options(terms)),
        };
        let index = Index::create_in_ram(schema.build());
        let reader = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?;
        let library =
            Arc::new(Self { folder, fields, index, reader, stamps: Mutex::default(), contents: RwLock::default() });
        let watched = Arc::downgrade(&library);
        std::thread::spawn(move || {
            while let Some(outcome) = watched.upgrade().map(|library| library.refresh()) {
                let listing = outcome.inspect_err(|error| tracing::warn!(%error, "could not index the documents"));
                std::thread::sleep(WATCH_PAUSE_MIN.max(listing.unwrap_or_default() * WATCH_SHARE));
            }
        });
        Ok(library)
    }

    /// Blocks.
    pub(super) fn search(&self, query: &str, only: Option<Kind>, limit: usize) -> tantivy::Result<Found> {
        self.catch_up()?;
        let (searcher, contents, mut stems) = (self.reader.searcher(), self.contents.read(), Stems::default());
        let (mut clauses, mut wanted, mut unknown_words) = (Vec::new(), HashMap::new(), Vec::new());
        let mut seen = HashSet::new();
        for (_, word) in words(query).take(QUERY_WORDS_MAX) {
            let forms = contents.languages.iter().filter_map(|latin| stems.of(word, *latin).map(str::to_owned));
            let forms: BTreeSet<_> = forms.collect();
            if forms.is_empty() || !seen.insert(forms.clone()) {
                continue;
            }
            let mut known: Vec<Box<dyn Query>> = Vec::new();
            for form in forms {
                let term = Term::from_field_text(self.fields.terms, &form);
                if searcher.doc_freq(&term)? > 0 {
                    known.push(Box::new(TermQuery::new(term, IndexRecordOption::WithFreqs)));
                    wanted.insert(form, clauses.len());
                }
            }
            match known.len() {
                0 => unknown_words.push(word.to_owned()),
                1 => clauses.append(&mut known),
                _ => clauses.push(Box::new(DisjunctionMaxQuery::new(known))),
            }
        }
        let (mut query, mut hits) = (BooleanQuery::union(clauses), Vec::new());
        if let Some(kind) = only {
            let of_kind = TermQuery::new(Term::from_field_u64(self.fields.kind, kind as u64), IndexRecordOption::Basic);
            query = BooleanQuery::intersection(vec![
                Box::new(query),
                Box::new(ConstScoreQuery::new(Box::new(of_kind), 0.0)),
            ]);
        }
        for (_, address) in searcher.search(&query, &TopDocs::with_limit(limit).order_by_score())? {
            let (path, passage) = self.stored(&searcher.doc(address)?);
            let latin = contents.files.get(&path).and_then(|file| file.ok()).unwrap_or(Language::English);
            let matches =
                words(&passage.text).filter_map(|(at, word)| Some((at, *wanted.get(stems.of(word, latin)?)?)));
            hits.push(Hit { matches: matches.collect(), path, passage });
        }
        Ok(Found { hits, unknown_words, left_out: contents.left_out.clone() })
    }

    /// Blocks. `None` for a path that is not one of the folder's documents, so no path is built from a request.
    pub(super) fn read(&self, path: &str) -> tantivy::Result<Option<Result<String, &'static str>>> {
        self.catch_up()?;
        let is_listed = self.contents.read().files.contains_key(path);
        Ok(is_listed.then(|| self.folder.read(path)))
    }

    /// Nothing is listed until the first refresh has ended, so this also waits for that.
    fn catch_up(&self) -> tantivy::Result<()> {
        let is_small = self.contents.read().files.len() <= SMALL_FOLDER_FILES;
        if is_small { self.refresh().map(drop) } else { Ok(()) }
    }

    /// Indexes the files that have changed. Gives the time that listing the folder took.
    fn refresh(&self) -> tantivy::Result<Duration> {
        let mut stamps = self.stamps.lock();
        let started = Instant::now();
        let listed = self.folder.list();
        let listing = started.elapsed();
        if listed == *stamps {
            return Ok(listing);
        }
        let mut writer: IndexWriter = self.index.writer_with_num_threads(1, WRITER_BYTES)?;
        let (mut files, mut stems) = (self.contents.read().files.clone(), Stems::default());
        for path in stamps.keys().filter(|path| listed.get(*path) != stamps.get(*path)) {
            writer.delete_term(Term::from_field_text(self.fields.path, path));
            files.remove(path);
        }
        let changed: BTreeSet<_> = listed.keys().filter(|path| listed.get(*path) != stamps.get(*path)).collect();
        for path in changed {
            let outcome = match self.folder.read(path) {
                Ok(text) => Ok(self.add(&writer, &mut stems, path, &text)?),
                Err(reason) => Err(reason),
            };
            files.insert(path.clone(), outcome);
        }
        writer.commit()?;
        writer.wait_merging_threads()?;
        self.reader.reload()?;
        let languages = files.values().flatten().copied().chain([Language::English]).collect();
        let left_out = files.iter().filter_map(|(path, file)| Some(format!("{path} ({})", file.err()?))).collect();
        *self.contents.write() = Contents { files, languages, left_out };
        *stamps = listed;
        Ok(listing)
    }

    fn add(&self, writer: &IndexWriter, stems: &mut Stems, path: &str, text: &str) -> tantivy::Result<Language> {
        let (fields, kind) = (&self.fields, Kind::of(path));
        let latin = if kind == Kind::Docs { latin_language(text) } else { Language::English };
        let name = path.rsplit_once('.').map_or(path, |(name, _)| name);
        for Passage { heading, first_line, text } in passages::split(text, kind) {
            let mut terms = String::new();
            for (_, word) in [name, &heading, &text].into_iter().flat_map(words) {
                terms.extend(stems.of(word, latin).into_iter().flat_map(|stem| [stem, " "]));
            }
            writer.add_document(doc!(
                fields.path => path, fields.heading => heading, fields.first_line => first_line as u64,
                fields.kind => kind as u64, fields.text => text, fields.terms => terms,
            ))?;
        }
        Ok(latin)
    }

    fn stored(&self, document: &TantivyDocument) -> (String, Passage) {
        let fields = &self.fields;
        let text = |field| document.get_first(field).and_then(|it| it.as_str()).unwrap_or_default().to_owned();
        let first_line = document.get_first(fields.first_line).and_then(|it| it.as_u64()).unwrap_or(1) as usize;
        (text(fields.path), Passage { heading: text(fields.heading), first_line, text: text(fields.text) })
    }
}
