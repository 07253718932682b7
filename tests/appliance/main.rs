//! The appliance through its front doors. One test binary, so that it links once.

mod backup;
mod channels;
mod commands;
mod conversations;
mod customers;
mod delivery;
mod doctor;
mod front;
mod gateways;
mod intake;
mod limits;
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
mod unconfirmed;
