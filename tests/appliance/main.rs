//! The appliance through its front doors. One test binary, so that it links once.

mod passphrase;
mod site;
