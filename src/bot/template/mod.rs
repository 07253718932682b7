//! The config's texts, which are templates: checking them at load, and rendering them.

mod check;
mod render;

pub use check::check_all;
pub use render::{AttributeView, Markup, render};
