//! `cargo run --profile harness --example bench-org --features bench-casbin`.
//! With `-- casbin` or `-- recompute`, one part.

mod policy;
mod recompute;
mod versus_casbin;

/// The same as the binary's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<()> {
    let chosen: Vec<String> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let runs = |part: &str| chosen.is_empty() || chosen.iter().any(|name| name == part);
    if runs("casbin") {
        versus_casbin::run()?;
    }
    if runs("recompute") {
        recompute::run()?;
    }
    Ok(())
}
