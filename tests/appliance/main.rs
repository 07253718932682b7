//! The appliance through its front doors. One test binary, so that it links once.

mod access;
mod backup;
mod channels;
mod commands;
mod console;
mod conversations;
mod customers;
mod delivery;
mod description;
mod doctor;
mod gateways;
mod intake;
mod metrics;
mod operator;
mod org;
mod org_property;
mod passphrase;
mod perception;
mod process;
mod restore;
mod shadow;
mod shadow_property;
mod simulation;
mod site;
mod systemd;
mod tls;
