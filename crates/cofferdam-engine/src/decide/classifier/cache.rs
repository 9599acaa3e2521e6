//! Remembers the model's answers for a day. Losing one only costs another request.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cofferdam_policy::Classifier;
use cofferdam_stage::document;

use super::{Answer, Question};

const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) struct Cache {
    folder: PathBuf,
    file: PathBuf,
}

impl Cache {
    pub fn new(folder: PathBuf, classifier: &Classifier, question: &Question) -> Self {
        let key = [&classifier.url, &classifier.model, &question.system, &question.user].map(String::as_str).join("\0");
        Self { file: folder.join(blake3::hash(key.as_bytes()).to_string()), folder }
    }

    pub fn get(&self) -> Option<Answer> {
        is_fresh(&self.file).then(|| document::read(&self.file).ok())??
    }

    pub fn put(&self, answer: &Answer) {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        files.filter(|file| !is_fresh(file)).for_each(|file| drop(fs::remove_file(file)));
        if fs::create_dir_all(&self.folder).is_ok() {
            let _ = document::write(&self.file, answer);
        }
    }
}

fn is_fresh(file: &Path) -> bool {
    let modified = fs::metadata(file).and_then(|metadata| metadata.modified());
    modified.is_ok_and(|modified| modified.elapsed().is_ok_and(|age| age < LIFETIME))
}
