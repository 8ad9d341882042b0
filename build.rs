//! The binary embeds `apps/`, which Cargo would not otherwise watch.

fn main() {
    println!("cargo::rerun-if-changed=apps");
}
