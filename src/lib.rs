pub mod config;
pub mod infer;
pub mod metrics;
pub mod model;
pub mod net;
pub mod sandbox;
pub mod sheet;
pub mod wecom;
