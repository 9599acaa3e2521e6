use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};

use crate::Result;
use crate::error::Doing;

/// Whether this process has been asked to end.
#[derive(Clone, Default)]
pub struct Signals(Arc<AtomicBool>);

impl Signals {
    /// From now on, the first SIGINT or SIGTERM is only noted. A second ends the process.
    pub fn catch() -> Result<Self> {
        let signals = Self::default();
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register_conditional_default(signal, signals.0.clone())
                .and_then(|_| signal_hook::flag::register(signal, signals.0.clone()))
                .doing("catch signals")?;
        }
        Ok(signals)
    }

    pub fn has_come(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
