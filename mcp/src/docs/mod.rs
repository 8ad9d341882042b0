//! The `docs` server: search over a folder of documents, and over a travel wiki.

mod folder;
mod library;
mod passages;
#[cfg(test)]
mod tests;
mod tools;
mod wiki;

pub use self::folder::is_unwritten;
pub(crate) use self::folder::{Folder, Kind, read_exactly, read_text};
pub(crate) use self::library::Library;
pub(crate) use self::passages::heading;
pub(crate) use self::tools::{Page, ReadInput, Results};
use self::tools::{ReadDoc, SearchDocs};
use self::wiki::SearchTravelGuide;
use crate::ServeError;
use crate::kit::{Server, Settings};

pub(crate) fn server(settings: &Settings) -> Result<Server, ServeError> {
    let mut server = Server::new("docs", settings)?;
    let (folder, wiki) = (Folder::of(settings)?, SearchTravelGuide::new(settings)?);
    if folder.is_none() && wiki.is_none() {
        return Err(ServeError::Setting(folder::SETTING, "set to a folder of documents"));
    }
    if let Some(folder) = folder {
        let library = Library::open(folder);
        server = server.with(SearchDocs(library.clone())).with(ReadDoc(library));
    }
    Ok(wiki.into_iter().fold(server, Server::with))
}
