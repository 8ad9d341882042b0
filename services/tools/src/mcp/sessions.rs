//! A connection for each user, so that a server which keeps state cannot show one user's to another.

use super::Failure;
use super::bearer::Bearer;
use super::connection::Connection;
use caravan_proto::common::Caller;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::OnceCell;

/// The tenant, the user, and when they connected the account that they use.
type Holder = (String, String, Option<i64>);

pub struct Sessions {
    max_open: usize,
    seats: Mutex<HashMap<Holder, Arc<Seat>>>,
}

/// A user's place in the pool. It is busy while anyone but the pool holds it.
pub struct Seat {
    pub bearer: Bearer,
    connection: OnceCell<Arc<Connection>>,
    last_used: Mutex<Instant>,
}

/// The use of a connection for one call.
pub struct Line {
    /// Of the tokens that it carries.
    pub token_version: Option<String>,
    connection: Arc<Connection>,
    seat: Option<Arc<Seat>>,
}

impl Sessions {
    pub fn new(max_open: usize) -> Self {
        Self { max_open, seats: Mutex::default() }
    }

    /// The caller's seat. A full pool gives up its longest idle one, and `None` means that all are busy.
    pub fn seat(&self, caller: &Caller, account: Option<i64>) -> Option<Arc<Seat>> {
        let user = (caller.tenant_id.clone(), caller.user.clone(), account);
        let mut seats = self.seats.lock();
        match seats.get(&user) {
            Some(seat) if !seat.connection.get().is_some_and(|open| open.is_closed()) => return Some(seat.clone()),
            None if seats.len() >= self.max_open => {
                let idle = seats.iter().filter(|(_, seat)| !is_busy(seat));
                let oldest = idle.min_by_key(|(_, seat)| *seat.last_used.lock())?.0.clone();
                seats.remove(&oldest);
            }
            _ => {}
        }
        let seat = Arc::new(Seat {
            bearer: Bearer::default(),
            connection: OnceCell::new(),
            last_used: Mutex::new(Instant::now()),
        });
        seats.insert(user, seat.clone());
        Some(seat)
    }

    pub fn reap(&self, max_idle: Duration) {
        self.seats.lock().retain(|_, seat| is_busy(seat) || seat.last_used.lock().elapsed() < max_idle);
    }
}

fn is_busy(seat: &Arc<Seat>) -> bool {
    Arc::strong_count(seat) > 1
}

impl Seat {
    /// Calls that arrive together wait for one connection.
    pub async fn line<F>(self: Arc<Self>, open: impl FnOnce() -> F) -> Result<Line, Failure>
    where
        F: Future<Output = Result<Connection, Failure>>,
    {
        let connection = self.connection.get_or_try_init(|| async { open().await.map(Arc::new) }).await?.clone();
        Ok(Line { token_version: None, connection, seat: Some(self) })
    }
}

impl Line {
    pub(super) fn shared(connection: Arc<Connection>) -> Self {
        Self { token_version: None, connection, seat: None }
    }
}

impl Deref for Line {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        if let Some(seat) = &self.seat {
            *seat.last_used.lock() = Instant::now();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn user(tenant: &str, name: &str) -> Caller {
        Caller { tenant_id: tenant.into(), user: name.into(), ..Caller::default() }
    }

    #[test]
    fn a_full_pool_gives_up_an_idle_seat_and_never_a_busy_one() {
        let pool = Sessions::new(2);
        let (ann, namesake) =
            (pool.seat(&user("a", "ann"), None).unwrap(), pool.seat(&user("b", "ann"), None).unwrap());
        assert!(!Arc::ptr_eq(&ann, &namesake));
        assert!(pool.seat(&user("a", "bob"), None).is_none());

        drop(namesake);
        assert!(pool.seat(&user("a", "bob"), None).is_some());
        assert!(Arc::ptr_eq(&ann, &pool.seat(&user("a", "ann"), None).unwrap()));
        assert_eq!(pool.seats.lock().len(), 2);
    }

    #[test]
    fn only_seats_that_have_been_idle_for_long_are_reaped() {
        let pool = Sessions::new(2);
        let busy = pool.seat(&user("a", "ann"), None).unwrap();
        let idle = Arc::downgrade(&pool.seat(&user("a", "bob"), None).unwrap());
        pool.reap(Duration::from_secs(600));
        assert!(idle.upgrade().is_some());

        pool.reap(Duration::ZERO);
        assert!(idle.upgrade().is_none() && is_busy(&busy));
    }
}
