//! Paged lists. A token spells the sort key of the last item sent, so a page costs the same at any depth.

use crate::grpc::status::invalid;
use std::str::FromStr;
use tonic::Status;

const DEFAULT_SIZE: usize = 50;
const MAX_SIZE: usize = 200;

pub struct Page {
    size: usize,
    after: Vec<String>,
}

impl Page {
    pub fn new(page_size: u32, page_token: &str) -> Result<Self, Status> {
        let size = if page_size == 0 { DEFAULT_SIZE } else { MAX_SIZE.min(page_size as usize) };
        let key = hex::decode(page_token).ok().and_then(|bytes| String::from_utf8(bytes).ok()).ok_or_else(bad_token)?;
        Ok(Self { size, after: key.split_terminator('\n').map(str::to_owned).collect() })
    }

    /// One part of the last item's sort key. `None` on the first page.
    pub fn after<T: FromStr>(&self, part: usize) -> Result<Option<T>, Status> {
        if self.after.is_empty() {
            return Ok(None);
        }
        self.after.get(part).and_then(|text| text.parse().ok()).map(Some).ok_or_else(bad_token)
    }

    /// How many items to fetch: one more than the page, to learn whether another follows.
    pub fn limit(&self) -> i64 {
        self.size as i64 + 1
    }

    /// Cuts `items` to the page, and returns the token of the next.
    pub fn finish<T, const N: usize>(&self, items: &mut Vec<T>, key: impl Fn(&T) -> [String; N]) -> String {
        if items.len() <= self.size {
            return String::new();
        }
        items.truncate(self.size);
        hex::encode(key(&items[self.size - 1]).join("\n"))
    }
}

fn bad_token() -> Status {
    invalid("page_token", "is not a token that this list gave out")
}
