//! Unmounting waits for the kernel and removing a stage for the disk. Neither should hold up the next command.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use super::tenancy::Premises;

#[derive(Default)]
pub(super) struct Janitor {
    /// Started on first use: the keeper may have no thread until it has made its namespaces.
    worker: Option<(Sender<Arc<Premises>>, JoinHandle<()>)>,
}

impl Janitor {
    /// Unmounts a finished transaction and removes its empty stage.
    pub fn remove(&mut self, premises: Arc<Premises>) {
        let (queue, _) = self.worker.get_or_insert_with(|| {
            let (queue, work) = mpsc::channel();
            (queue, thread::spawn(move || work.into_iter().for_each(remove)))
        });
        let _ = queue.send(premises);
    }
}

fn remove(premises: Arc<Premises>) {
    let stage = premises.stage.as_ref().map(|stage| stage.path().to_owned());
    drop(premises);
    if let Some(Err(error)) = stage.map(|stage| cofferdam_stage::remove_tree(&stage)) {
        eprintln!("{error}");
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        if let Some((queue, thread)) = self.worker.take() {
            drop(queue);
            let _ = thread.join();
        }
    }
}
