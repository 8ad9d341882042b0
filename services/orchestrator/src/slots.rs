//! A limit on what is in flight here, shared so that one busy tenant cannot starve another.

use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;

#[derive(Default)]
pub struct Slots(Arc<Mutex<Taken>>);

#[derive(Default)]
struct Taken {
    total: u32,
    by_tenant: HashMap<String, u32>,
}

/// Given back when dropped.
pub struct Slot {
    taken: Arc<Mutex<Taken>>,
    tenant_id: String,
}

impl Slots {
    /// Past `limit`, a reserve of a quarter as much again is open only to tenants that hold less than a twentieth.
    pub fn try_take(&self, tenant_id: &str, limit: u32) -> Option<Slot> {
        let mut taken = self.0.lock();
        let is_modest = taken.by_tenant.get(tenant_id).is_none_or(|held| *held < limit / 20);
        let limit = limit.saturating_add(if is_modest { limit.div_ceil(4) } else { 0 });
        (taken.total < limit).then(|| self.give(&mut taken, tenant_id))
    }

    /// For work that was accepted before, and is finished whatever the limit.
    pub fn take(&self, tenant_id: &str) -> Slot {
        self.give(&mut self.0.lock(), tenant_id)
    }

    pub fn in_use(&self) -> u32 {
        self.0.lock().total
    }

    fn give(&self, taken: &mut Taken, tenant_id: &str) -> Slot {
        taken.total += 1;
        *taken.by_tenant.entry(tenant_id.to_owned()).or_default() += 1;
        Slot { taken: self.0.clone(), tenant_id: tenant_id.to_owned() }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut taken = self.taken.lock();
        taken.total -= 1;
        match taken.by_tenant.get_mut(&self.tenant_id) {
            Some(held @ 2..) => *held -= 1,
            _ => drop(taken.by_tenant.remove(&self.tenant_id)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenant_that_takes_every_slot_leaves_room_for_others() {
        let slots = Slots::default();
        let take_all = |tenant: &str| Vec::from_iter(std::iter::from_fn(|| slots.try_take(tenant, 100)));
        let taken = ["busy", "a", "b", "c", "d", "e", "f"].map(take_all);
        assert_eq!(taken.each_ref().map(Vec::len), [100, 5, 5, 5, 5, 5, 0]);
        drop(taken);
        assert!(slots.in_use() == 0 && slots.0.lock().by_tenant.is_empty());
    }
}
