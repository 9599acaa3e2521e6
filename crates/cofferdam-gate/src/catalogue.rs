use std::sync::LazyLock;

use cofferdam_policy::Catalogue;

use crate::kinds;
use crate::rules::BUILT_IN;

/// The rules that a gate can judge by. A policy is read against it.
pub fn catalogue() -> &'static Catalogue {
    static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| Catalogue {
        built_ins: BUILT_IN.iter().map(|(built_in, _)| *built_in).collect(),
        kinds: kinds::readers(),
    });
    &CATALOGUE
}
