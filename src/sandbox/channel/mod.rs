//! The sandbox's side of each channel, in a file each.

pub mod app;
pub mod bot;
pub mod bot_socket;
pub mod bridge;
pub mod broadcast;
mod content;
pub mod kf;
pub mod kf_api;
pub mod media;
pub mod shop;
pub mod webhook;
pub mod welcome;

#[derive(Default)]
pub struct Channels {
    app: app::App,
    bot: bot::Bot,
    bot_socket: bot_socket::BotSocket,
    bridge: bridge::Bridge,
    broadcasts: broadcast::Broadcasts,
    kf: kf::Kf,
    media: media::Library,
    shop: shop::Shop,
    webhook: webhook::Webhook,
    welcomes: welcome::Welcomes,
}
