use crate::FactError;

/// What a name in a folder stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Node {
    File,
    Folder,
    Link,
}

/// Works something out from a file's path and content alone.
pub type Derive = fn(&str, &[u8]) -> Vec<u8>;

/// The working tree as it is now, for those who follow names from file to file. No link is followed.
///
/// Paths start at the workspace root, which is the empty one.
pub trait Disk: Send + Sync {
    /// Empty if there is no such folder.
    fn list(&self, folder: &str) -> Result<Vec<(String, Node)>, FactError>;

    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, FactError>;

    fn link_target(&self, path: &str) -> Result<Option<String>, FactError>;

    /// What `derive` gives for each path that holds a file. An answer is remembered for as long as its file stays as
    /// it is, so every call must pass the same function.
    fn derived(&self, paths: &[&str], derive: Derive) -> Result<Vec<Option<Vec<u8>>>, FactError>;
}
