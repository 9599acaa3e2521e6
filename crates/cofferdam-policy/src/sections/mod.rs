pub(crate) mod credentials;
pub(crate) mod enforcement;
pub(crate) mod network;
pub(crate) mod rules;
pub(crate) mod sandbox;
