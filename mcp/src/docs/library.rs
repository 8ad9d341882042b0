//! The index of a folder, in memory, and the work of keeping it current.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use caravan_search::{Index, Language, Stems, Terms, latin_language};
use parking_lot::{Mutex, RwLock};

use super::folder::{Folder, Kind, Stamp};
use super::passages::{self, Passage};

/// A folder this small is looked over before each call, which then never misses a change.
const SMALL_FOLDER_FILES: usize = 200;
/// A larger one is watched, for this share of one core at most.
const WATCH_SHARE: u32 = 50;
const WATCH_PAUSE_MIN: Duration = Duration::from_secs(1);

pub(crate) struct Library {
    folder: Folder,
    /// What is in the index. Its lock is held for the whole of a refresh.
    stamps: Mutex<HashMap<String, Stamp>>,
    contents: RwLock<Contents>,
}

#[derive(Default)]
struct Contents {
    /// Each document, or why it is not searched.
    files: BTreeMap<String, Result<Document, &'static str>>,
    index: Index,
    /// By their numbers in the index, each with its file's path.
    passages: HashMap<u32, (String, Passage)>,
    languages: HashSet<Language>,
    left_out: Vec<String>,
}

struct Document {
    latin: Language,
    passages: Vec<u32>,
}

/// A file that is ready to join the index.
type Parsed = Result<(Language, Vec<(Passage, Terms)>), &'static str>;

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
    pub(crate) fn open(folder: Folder) -> Arc<Self> {
        let library = Arc::new(Self { folder, stamps: Mutex::default(), contents: RwLock::default() });
        let watched = Arc::downgrade(&library);
        std::thread::spawn(move || {
            while let Some(listing) = watched.upgrade().map(|library| library.refresh()) {
                std::thread::sleep(WATCH_PAUSE_MIN.max(listing * WATCH_SHARE));
            }
        });
        library
    }

    /// Blocks.
    pub(super) fn search(&self, query: &str, only: Option<Kind>, limit: usize) -> Found {
        self.catch_up();
        let (contents, mut stems) = (self.contents.read(), Stems::default());
        let is_wanted = |number| only.is_none_or(|kind| Kind::of(&contents.passages[&number].0) == kind);
        let query = contents.index.query(query, &contents.languages, &mut stems, &is_wanted);
        let hits = contents.index.best(&query, limit, &is_wanted).into_iter().map(|number| {
            let (path, passage) = contents.passages[&number].clone();
            let latin = contents.files[&path].as_ref().map_or(Language::English, |document| document.latin);
            Hit { matches: query.matches(&passage.text, latin, &mut stems), path, passage }
        });
        Found { hits: hits.collect(), unknown_words: query.unknown_words, left_out: contents.left_out.clone() }
    }

    /// Blocks. `None` for a path that is not one of the folder's documents, so no path is built from a request.
    pub(super) fn read(&self, path: &str) -> Option<Result<String, &'static str>> {
        self.catch_up();
        let is_listed = self.contents.read().files.contains_key(path);
        is_listed.then(|| self.folder.read(path))
    }

    /// Nothing is listed until the first refresh has ended, so this also waits for that.
    fn catch_up(&self) {
        let is_small = self.contents.read().files.len() <= SMALL_FOLDER_FILES;
        if is_small {
            self.refresh();
        }
    }

    /// Indexes the files that have changed. Gives the time that listing the folder took.
    fn refresh(&self) -> Duration {
        let mut stamps = self.stamps.lock();
        let started = Instant::now();
        let listed = self.folder.list();
        let listing = started.elapsed();
        if listed != *stamps {
            let is_changed = |path: &&String| listed.get(*path) != stamps.get(*path);
            let (changed, mut stems) = (BTreeSet::from_iter(listed.keys().filter(is_changed)), Stems::default());
            // Searches go on meanwhile, in the folder as it was.
            let parsed = Vec::from_iter(changed.into_iter().map(|path| (path.clone(), self.parse(path, &mut stems))));
            self.contents.write().replace(stamps.keys().filter(is_changed), parsed);
            *stamps = listed;
        }
        listing
    }

    fn parse(&self, path: &str, stems: &mut Stems) -> Parsed {
        let (text, kind) = (self.folder.read(path)?, Kind::of(path));
        let latin = if kind == Kind::Docs { latin_language(&text) } else { Language::English };
        let name = path.rsplit_once('.').map_or(path, |(name, _)| name);
        let with_terms = |passage: Passage| {
            let terms = Terms::of(&[name, &passage.heading, &passage.text], latin, stems);
            (passage, terms)
        };
        Ok((latin, passages::split(&text, kind).into_iter().map(with_terms).collect()))
    }
}

impl Contents {
    fn replace<'a>(&mut self, stale: impl Iterator<Item = &'a String>, fresh: Vec<(String, Parsed)>) {
        let stale = stale.filter_map(|path| self.files.remove(path)?.ok()).flat_map(|document| document.passages);
        let stale = Vec::from_iter(stale);
        self.index.remove(&stale);
        stale.iter().for_each(|number| drop(self.passages.remove(number)));
        for (path, parsed) in fresh {
            let mut add = |(passage, terms)| {
                let number = self.index.add(terms);
                self.passages.insert(number, (path.clone(), passage));
                number
            };
            let document =
                parsed.map(|(latin, all)| Document { latin, passages: all.into_iter().map(&mut add).collect() });
            self.files.insert(path, document);
        }
        self.languages = self.files.values().flatten().map(|it| it.latin).chain([Language::English]).collect();
        let left_out = self.files.iter().filter_map(|(path, file)| Some(format!("{path} ({})", file.as_ref().err()?)));
        self.left_out = left_out.collect();
    }
}
