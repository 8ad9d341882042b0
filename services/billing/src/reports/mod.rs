//! The books as their owners read them.

pub mod balances;
pub mod entries;
mod sums;
pub mod usage;

/// Who reads. Only the operator sees the markup, and what the providers were paid.
#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Operator,
    Customer,
}
