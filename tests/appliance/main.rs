//! The appliance through its front doors. One test binary, so that it links once.

mod channels;
mod commands;
mod conversations;
mod customers;
mod delivery;
mod gateways;
mod intake;
mod org;
mod org_property;
mod passphrase;
mod process;
mod shadow;
mod shadow_property;
mod simulation;
mod site;
