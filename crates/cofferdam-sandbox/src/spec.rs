use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What an enclosure shows and hides. Paths are absolute, and name places on the host.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spec {
    pub home: PathBuf,
    /// Absent inside, also if they are made or replaced later. So is whatever they lead to, if they are links.
    pub hidden: Vec<PathBuf>,
    /// Visible although they lie below a hidden path.
    pub exposed: Vec<PathBuf>,
    pub caches: Vec<Cache>,
    /// The folder that appears as `/tmp`.
    pub tmp: PathBuf,
    /// The folder that appears as `/var/tmp`.
    pub var_tmp: PathBuf,
}

/// A folder that reads like the host's, and keeps its writes to itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cache {
    pub folder: PathBuf,
    pub layers: Layers,
    /// Other sandboxes' writes to the same cache, which are read through.
    pub peers: Vec<PathBuf>,
}

/// The writable side of an overlay: two folders on one filesystem.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layers {
    pub upper: PathBuf,
    pub work: PathBuf,
}

/// One folder of a view.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mount {
    pub target: PathBuf,
    pub source: PathBuf,
    /// Where writes go. With none, they go straight to the source.
    pub layers: Option<Layers>,
}

/// A file, folder, socket or device of the host's that one command is shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bind {
    pub source: PathBuf,
    pub target: PathBuf,
    pub is_writable: bool,
}
