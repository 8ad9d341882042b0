//! The gRPC contracts, compiled from `caravan/**/*.proto`.

mod conveniences;
mod json;
mod media;
pub mod oauth;

#[allow(clippy::all, clippy::unwrap_used)]
mod generated {
    macro_rules! packages {
        ($($name:ident)*) => {$(
            pub mod $name {
                pub mod v1 {
                    include!(concat!(env!("OUT_DIR"), "/caravan.", stringify!($name), ".v1.rs"));
                }
            }
        )*};
    }
    packages!(billing common conversations orchestrator tools);
}

pub use conveniences::{name_of, timestamp, unix_ms};
pub use generated::{
    billing::v1 as billing, common::v1 as common, conversations::v1 as conversations, orchestrator::v1 as orchestrator,
    tools::v1 as tools,
};
pub use media::{PDF, TEXT, image_type};

/// Every file's descriptor, for reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptor.bin"));
