use std::fs;
use std::path::Path;

use serde_json::json;

use super::{COMMITTED, Landing, OPEN};
use crate::overlay::Delivery;
use crate::{Identity, StageError};

const STEPS: &str = r#"[{"path":"new","action":"make-folder"},{"path":"kept","action":{"keep":{"found":KEPT}}},
        {"path":"edited","action":{"put":{"placed":PLACED,"found":FOUND}}},
        {"path":"old","action":{"remove-folder":{"along":["a"],"is_required":false}}}]"#;

/// Only the steps are damaged: a damaged place could name any folder of this machine.
#[test]
fn recovery_from_a_damaged_journal_loses_no_file_of_the_users() {
    cofferdam_fuzz::text(500, &[STEPS], |steps| {
        [OPEN, COMMITTED].iter().for_each(|journal| assert_recovery_keeps_the_users_files(journal, steps));
    });
}

#[test]
fn a_step_with_a_damaged_path_restores_its_file_nowhere_but_in_the_tree() {
    for path in ["ed../ited", "../edited", "new/../../edited", "/edited"] {
        assert_recovery_keeps_the_users_files(OPEN, &STEPS.replace("edited", path));
    }
}

fn assert_recovery_keeps_the_users_files(journal: &str, steps: &str) {
    let folder = tempfile::tempdir().unwrap();
    let [tree, scratch] = ["a/b/c/d/e/tree", "landing"].map(|name| folder.path().join(name));
    [tree.join("new"), scratch.clone()].iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
    let mut steps = steps.to_owned();
    for (word, file) in [("KEPT", tree.join("kept")), ("PLACED", tree.join("edited")), ("FOUND", scratch.join("2"))] {
        fs::write(&file, word).unwrap();
        steps = steps.replace(word, &json!(Identity::from(&rustix::fs::stat(file).unwrap())).to_string());
    }
    let (places, delivery) = (json!([{ "name": "", "root": tree, "scratch": scratch }]), json!(Delivery::default()));
    let content = format!(r#"{{"steps":{steps},"places":{places},"delivery":{delivery},"receipt":null}}"#);
    fs::write(scratch.join(journal), format!(r#"{{"version":1,"content":{content}}}"#)).unwrap();

    let recovered = Landing { folder: scratch.clone(), has_writer: |_| false }.recover::<()>();
    if let Err(StageError::Damaged { path, .. }) = recovered {
        assert!(path.ends_with(journal) && scratch.join("2").exists());
    }
    let contents = [contents_below(&tree), contents_below(&scratch)].concat();
    assert!(["KEPT", "FOUND"].iter().all(|word| contents.iter().any(|content| content == word)), "{contents:?}");
}

fn contents_below(path: &Path) -> Vec<String> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| contents_below(&entry.unwrap().path())).collect(),
        Err(_) => vec![fs::read_to_string(path).unwrap()],
    }
}
