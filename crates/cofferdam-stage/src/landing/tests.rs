use std::fs;

use serde_json::json;

use super::{COMMITTED, Landing, OPEN};
use crate::overlay::Delivery;
use crate::{Identity, StageError};

/// Only the steps are damaged: a damaged place could name any folder of this machine.
#[test]
fn recovery_from_a_damaged_journal_loses_no_file_of_the_users() {
    const STEPS: &str = r#"[{"path":"new","action":"make-folder"},{"path":"kept","action":{"keep":{"found":KEPT}}},
        {"path":"edited","action":{"put":{"placed":PLACED,"found":FOUND}}},
        {"path":"old","action":{"remove-folder":{"along":["a"],"is_required":false}}}]"#;
    cofferdam_fuzz::text(1_000, &[STEPS], |steps| {
        let folder = tempfile::tempdir().unwrap();
        let [tree, scratch] = ["a/b/c/d/e/tree", "landing"].map(|name| folder.path().join(name));
        [tree.join("new"), scratch.clone()].iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
        let mut steps = steps.to_owned();
        for (word, file) in [("KEPT", tree.join("kept")), ("PLACED", tree.join("edited")), ("FOUND", scratch.join("2"))]
        {
            fs::write(&file, word).unwrap();
            steps = steps.replace(word, &json!(Identity::from(&rustix::fs::stat(file).unwrap())).to_string());
        }
        let (places, delivery) =
            (json!([{ "name": "", "root": tree, "scratch": scratch }]), json!(Delivery::default()));
        let content = format!(r#"{{"steps":{steps},"places":{places},"delivery":{delivery},"receipt":null}}"#);
        let name = if steps.len() % 4 == 0 { COMMITTED } else { OPEN };
        fs::write(scratch.join(name), format!(r#"{{"version":1,"content":{content}}}"#)).unwrap();

        let recovered = Landing { folder: scratch.clone(), has_writer: |_| false }.recover::<()>();
        if let Err(StageError::Damaged { path, .. }) = recovered {
            assert!(path.ends_with(name) && scratch.join("2").exists());
        }
        let files = [&tree, &scratch].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap().flatten());
        let contents: Vec<String> = files.flat_map(|file| fs::read_to_string(file.path())).collect();
        assert!(["KEPT", "FOUND"].iter().all(|word| contents.iter().any(|content| content == word)), "{contents:?}");
    });
}
