//! Keeps the views of long-running processes up with the host, on a thread of its own.

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use cofferdam_core::RepoPath;
use cofferdam_stage::{Folder, Ground, HostEdit, Layout, Mirror, Store, Tree};

use super::tenancy::{Premises, Tenancy};
use super::watch::Watch;
use crate::bed::{Bed, hidden_within};
use crate::error::Doing;
use crate::{Result, Sandbox};

/// Most commands are over by then, and cost the watcher nothing.
const LONG_RUNNING: Duration = Duration::from_millis(150);
const TICK: Duration = Duration::from_millis(25);
/// How often the tree is scanned when the kernel has run out of watches.
const SCAN_INTERVAL: Duration = Duration::from_secs(2);
/// The watches are kept this long after the last process, for the next one.
const LINGER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Watcher {
    /// With the roots that the thread watches.
    thread: Option<(Sender<Weak<Premises>>, Vec<PathBuf>)>,
    attended: Vec<Weak<Premises>>,
}

impl Watcher {
    /// Takes on the tenancies that have been running for a while.
    pub fn attend(&mut self, tenancies: &[Tenancy], sandbox: &Sandbox<'_>, layout: &Layout, hidden: &[PathBuf]) {
        self.attended.retain(|premises| premises.strong_count() > 0);
        for Tenancy { premises, since, .. } in tenancies.iter().filter(|it| it.is_live() && it.stage_path().is_some()) {
            let weak = Arc::downgrade(premises);
            let is_due = since.elapsed() >= LONG_RUNNING || premises.is_watched.load(Ordering::Relaxed);
            if !is_due || self.attended.iter().any(|known| known.ptr_eq(&weak)) {
                continue;
            }
            self.attended.push(weak.clone());
            let roots: Vec<PathBuf> = premises.mounts.iter().map(|mount| mount.source.clone()).collect();
            if self
                .thread
                .as_ref()
                .is_some_and(|(queue, watched)| *watched == roots && queue.send(weak.clone()).is_ok())
            {
                continue;
            }
            let (queue, arrivals) = mpsc::channel();
            let _ = queue.send(weak);
            let targets: Vec<PathBuf> = premises.mounts.iter().map(|mount| mount.target.clone()).collect();
            let hidden = hidden_within(hidden, &sandbox.workspace.layout, &targets);
            let (layout, store, watched) = (layout.clone(), sandbox.workspace.store.clone(), roots.clone());
            std::thread::spawn(move || {
                let served = Bed::open(layout, &watched).and_then(|bed| Relay { bed, store, hidden }.serve(&arrivals));
                served.unwrap_or_else(|error| eprintln!("running processes will not see the host's edits: {error}"));
            });
            self.thread = Some((queue, roots));
        }
    }
}

struct Relay {
    bed: Bed,
    store: Store,
    hidden: Vec<RepoPath>,
}

struct Listener {
    premises: Weak<Premises>,
    /// It has been told of the edits from before the watches were ready.
    is_caught_up: bool,
}

impl Relay {
    fn serve(&self, arrivals: &Receiver<Weak<Premises>>) -> Result<()> {
        let mut watch: Option<Watch<'_>> = None;
        let mut listeners: Vec<Listener> = Vec::new();
        let mut last_scan = Instant::now();
        loop {
            listeners.retain(|listener| listener.premises.strong_count() > 0);
            let arrived = match arrivals.try_recv() {
                Err(TryRecvError::Empty) if listeners.is_empty() => arrivals.recv_timeout(LINGER).ok().or_else(|| {
                    watch = None;
                    arrivals.recv().ok()
                }),
                Err(TryRecvError::Disconnected) if listeners.is_empty() => return Ok(()),
                arrived => arrived.ok(),
            };
            let watch = match &mut watch {
                Some(watch) => watch,
                none => none.insert(Watch::new(&self.bed.tree, &self.bed.layout).doing("watch the workspace")?),
            };
            if let Some(premises) = arrived {
                if listeners.is_empty() {
                    // What piled up while nobody listened is old news, but may have brought folders to watch.
                    watch.next(Duration::ZERO);
                }
                let _ = premises.upgrade().map(|premises| premises.view.refresh());
                listeners.push(Listener { premises, is_caught_up: false });
            }

            let must_scan =
                std::mem::take(&mut watch.has_overflowed) || (watch.is_deaf && last_scan.elapsed() > SCAN_INTERVAL);
            for listener in &mut listeners {
                let Some(premises) = listener.premises.upgrade() else { continue };
                // A refresh is all that the others need, and a scan of a large tree is not free.
                let needs_edits = premises.is_watched.load(Ordering::Relaxed) || !premises.start().is_foreground;
                if must_scan || (needs_edits && !listener.is_caught_up) {
                    let edits = watch.scan(Some(premises.began)).in_order(&self.bed.tree);
                    self.show(&premises, &edits);
                    (listener.is_caught_up, last_scan) = (needs_edits, Instant::now());
                }
            }
            if let Some(edits) = watch.next(TICK) {
                let edits = edits.in_order(&self.bed.tree);
                listeners
                    .iter()
                    .filter_map(|it| it.premises.upgrade())
                    .for_each(|premises| self.show(&premises, &edits));
            }
        }
    }

    fn show(&self, premises: &Premises, edits: &[HostEdit]) {
        // A watch on a file hears only of a write through the name that it was made with, so that comes first.
        let is_watched = premises.is_watched.load(Ordering::Relaxed);
        let refresh = || Ok(premises.view.refresh()?);
        let mirror = || self.mirror(premises, edits, is_watched);
        let shown = if is_watched { mirror().and(refresh()) } else { refresh().and(mirror()) };
        shown.unwrap_or_else(|error| eprintln!("cannot show the host's edits: {error}"));
    }

    fn mirror(&self, premises: &Premises, edits: &[HostEdit], is_watched: bool) -> Result<()> {
        let Some(stage) =
            premises.stage.as_ref().filter(|stage| !edits.is_empty() && (is_watched || !stage.is_untouched()))
        else {
            return Ok(());
        };
        let Some(lock) = stage.lock()?.filter(|_| premises.is_live.load(Ordering::Relaxed)) else { return Ok(()) };
        let mounted = self.bed.tree.roots().iter().zip(premises.view.roots());
        let roots = mounted.map(|((name, _), root)| Ok((name.clone(), Folder::from(root.try_clone()?))));
        let view = &Tree::new(roots.collect::<std::io::Result<_>>().doing("open a view")?);
        let (Bed { layout, tree }, start) = (&self.bed, &premises.start());
        let ground =
            &Ground { layout, lower: tree, store: &self.store, hidden: &self.hidden, is_listed_artefact: &|_| false };
        Ok(stage.mirror(&lock, &Mirror { ground, start, view, is_watched }, edits)?)
    }
}
