//! The text behind `/metrics`.

use crate::hub::Hub;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn render(hub: &Hub) -> anyhow::Result<String> {
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &hub.metrics.registry)?;
    Ok(text)
}
