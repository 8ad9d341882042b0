//! The export on disk, read again whenever it is replaced, and who may see which of its tickets.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::export::{Format, Ticket, plain_id};
use super::notes::Notes;
use crate::ServeError;
use crate::kit::{Business, Call, Settings, Sight, ToolError, blocking};

const PATH: &str = "TICKETS_PATH";
const NOTES_PATH: &str = "TICKETS_NOTES_PATH";
const BYTES_MAX: u64 = 64 << 20;

type Loaded = Result<Arc<Vec<Ticket>>, String>;
/// Differs whenever the file has been written or replaced.
type Stamp = (u64, u64, i64, i64);

pub(super) struct Desk {
    path: PathBuf,
    format: Format,
    business: Business,
    notes: Notes,
    loaded: Mutex<Option<(Stamp, Loaded)>>,
}

/// The desk as one caller may see it.
pub(super) struct View<'a> {
    pub caller: Sight,
    pub notes: &'a Notes,
    tickets: &'a [Ticket],
}

impl Desk {
    pub(super) fn open(settings: &Settings) -> Result<Self, ServeError> {
        let path = settings.get(PATH).ok_or(ServeError::Setting(PATH, "set to a JSON or CSV export of tickets"))?;
        let notes = Notes(settings.get(NOTES_PATH).unwrap_or_else(|| format!("{path}.notes.jsonl")).into());
        let (format, business) = (Format::of(settings)?, Business::of(settings));
        let desk = Self { path: path.into(), format, business, notes, loaded: Mutex::default() };
        desk.tickets().map_err(|fault| ServeError::File(PATH, fault))?;
        if desk.notes.0.canonicalize().ok() == desk.path.canonicalize().ok() {
            return Err(ServeError::Setting(NOTES_PATH, "another file than the export"));
        }
        Ok(desk)
    }

    /// Does `work` off the async threads, since it reads files.
    pub(super) async fn visit<T: Send + 'static>(
        self: &Arc<Self>,
        call: &Call,
        work: impl FnOnce(View) -> Result<T, ToolError> + Send + 'static,
    ) -> Result<T, ToolError> {
        let (desk, caller) = (self.clone(), self.business.sight(call)?);
        let visit = blocking(move || {
            let tickets = desk.tickets().map_err(|fault| {
                // The fault may quote anybody's ticket.
                let cause = if caller.is_staff { format!(": {fault}") } else { String::new() };
                ToolError::new(format!("The export cannot be read{cause}. Tell the user that tickets are unavailable."))
            })?;
            work(View { caller, notes: &desk.notes, tickets: &tickets })
        });
        visit.await?
    }

    fn tickets(&self) -> Loaded {
        let mut loaded = self.loaded.lock();
        let file = self.path.metadata().map_err(|error| error.to_string())?;
        let stamp = (file.ino(), file.len(), file.ctime(), file.ctime_nsec());
        if file.len() > BYTES_MAX {
            return Err(format!("it is larger than {} MiB. Export fewer months", BYTES_MAX >> 20));
        }
        loaded.take_if(|(known, _)| *known != stamp);
        let read = || self.format.read(&self.path, &std::fs::read(&self.path).map_err(|error| error.to_string())?);
        loaded.get_or_insert_with(|| (stamp, read().map(Arc::new))).1.clone()
    }
}

impl View<'_> {
    /// The most recently active first.
    pub(super) fn tickets(&self) -> impl Iterator<Item = &Ticket> {
        self.tickets.iter().filter(|ticket| self.caller.is_staff || ticket.is_of(&self.caller))
    }

    /// Another customer's ticket gets the same answer as one that does not exist.
    pub(super) fn ticket(&self, id: &str) -> Result<&Ticket, ToolError> {
        let id = plain_id(id);
        let found = self.tickets().find(|ticket| ticket.id.eq_ignore_ascii_case(&id));
        found.ok_or_else(|| ToolError::new("The user has no such ticket. Find its id with search_tickets."))
    }
}
