//! What help desks call the parts of a ticket.

use std::collections::HashMap;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(super) enum Field {
    Id,
    Subject,
    Description,
    Status,
    Priority,
    Email,
    Name,
    User,
    Order,
    Created,
    Updated,
    Comment,
}

/// Each field, what `TICKETS_COLUMNS` calls it, and its columns' names as [`key`] spells them, the surest first.
#[rustfmt::skip]
const NAMES: [(Field, &str, &str); 12] = [
    (Field::Id, "id", "ticketid ticketnumber ticketno issuekey casenumber id number key ticket номер"),
    (Field::Subject, "subject", "subject ticketsubject summary title ticketname тема"),
    (Field::Description, "description", "descriptiontext description ticketdescription body message описание текст"),
    (Field::Status, "status", "status ticketstatus statusname state статус"),
    (Field::Priority, "priority", "priority ticketpriority priorityname приоритет"),
    (Field::Email, "email", "requesteremail customeremail contactemail reporteremail email emailaddress почта \
        requester customer reporter"),
    (Field::Name, "name", "requestername customername contactname fullname requester customer reporter клиент"),
    (Field::User, "user", "caravanuser"),
    (Field::Order, "order", "orderid ordernumber order заказ"),
    (Field::Created, "created", "createdat createdtime createddate createdate created date создан датасоздания дата"),
    (Field::Updated, "updated", "updatedat lastupdatetime lastupdated modifiedat updated обновлен обновлён"),
    (Field::Comment, "comment", "comment comments note notes internalnote internalnotes комментарий"),
];

/// The field that each column's name stands for, and how surely: 0 is the surest.
pub(super) struct Columns(HashMap<String, Vec<(Field, usize)>>);

impl FromStr for Columns {
    type Err = ();

    /// From the operator's own names, such as `id=Nr, subject=Betreff`. They replace the usual ones.
    fn from_str(given: &str) -> Result<Self, ()> {
        let mut chosen = HashMap::new();
        for pair in given.split(',').filter(|pair| !pair.trim().is_empty()) {
            let (name, column) = pair.split_once('=').ok_or(())?;
            let named = NAMES.iter().find(|(_, own, _)| *own == key(name));
            chosen.insert(named.ok_or(())?.0, key(column));
        }
        let mut columns = HashMap::<_, Vec<_>>::new();
        for (field, _, usual) in NAMES {
            for (rank, name) in chosen.get(&field).map_or(usual, String::as_str).split_whitespace().enumerate() {
                columns.entry(name.to_owned()).or_default().push((field, rank));
            }
        }
        Ok(Self(columns))
    }
}

impl Columns {
    pub(super) fn meanings(&self, name: &str) -> &[(Field, usize)] {
        self.0.get(&key(name)).map_or(&[], Vec::as_slice)
    }

    pub(super) fn means(&self, name: &str, wanted: Field) -> bool {
        self.meanings(name).iter().any(|(field, _)| *field == wanted)
    }
}

/// A name without its case, spaces and punctuation.
pub(super) fn key(name: &str) -> String {
    match name.trim() {
        "#" | "№" => "number".to_owned(),
        name => name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect(),
    }
}

/// One ticket as a file has it, whatever the file's format.
#[derive(Default)]
pub(super) struct Record {
    /// Where it is, for messages: "line 7".
    pub place: String,
    values: HashMap<Field, (usize, String)>,
    pub comments: Vec<Comment>,
    /// Staff opened it about the requester, who does not know of it.
    pub is_internal: bool,
}

#[derive(Clone, PartialEq)]
pub(super) struct Comment {
    pub author: Option<String>,
    pub at: Option<String>,
    pub text: String,
    /// Only if the export says so. What it leaves unsaid may be staff's talk among themselves.
    pub is_public: bool,
}

impl Record {
    pub(super) fn at(place: String) -> Self {
        Self { place, ..Self::default() }
    }

    /// Takes a cell whose column has these meanings. A field keeps the value of its surest column that has one.
    pub(super) fn put(&mut self, meanings: &[(Field, usize)], value: &str) -> Result<(), String> {
        let value = value.trim();
        for &(field, rank) in meanings.iter().filter(|_| !value.is_empty()) {
            match self.values.get(&field) {
                _ if field == Field::Comment => {
                    self.comments.push(Comment { author: None, at: None, text: value.to_owned(), is_public: false });
                }
                Some((held, other)) if *held == rank && other != value => {
                    return Err(format!("{}: two columns give its {field:?}, and they differ. Rename one", self.place));
                }
                Some((held, _)) if *held <= rank => {}
                _ => _ = self.values.insert(field, (rank, value.to_owned())),
            }
        }
        Ok(())
    }

    pub(super) fn get(&self, field: Field) -> Option<&str> {
        self.values.get(&field).map(|(_, value)| value.as_str())
    }
}
