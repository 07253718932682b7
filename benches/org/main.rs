//! The benchmarks of permissions. `benches/org/run` builds and runs them.

mod policy;
mod recompute;
mod versus_casbin;

/// The allocator that the product uses.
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
