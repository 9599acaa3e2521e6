pub(crate) mod enforcement;
pub(crate) mod rules;
pub(crate) mod sandbox;
