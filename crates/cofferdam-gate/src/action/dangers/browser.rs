//! Driving a browser, which acts with the user's sessions and outside the sandbox.

use super::Danger;
use crate::action::concern::Concern;
use crate::action::pattern::{self, any_of};
use crate::action::ruling::quote;
use crate::action::scene::Scene;
use crate::error::Result;

pub(in crate::action) const DANGER: Danger = Danger {
    id: "browser-control",
    summary: "driving a browser",
    asked_by: "browser|chrome|playwright|puppeteer|selenium|firefox+use|using|open|drive|with|in|via|through",
    instead: "Fetch the page or run the project's own browser tests, or ask the user to let you use the browser",
    check,
};

const SERVERS_AND_TOOLS: &str =
    "*browser* *playwright* *puppeteer* *chrome* *selenium* *stagehand* *computer-use* *computer_use* *__computer";
/// Tools that only look at what is open already.
const LOOKING: &str = "*screenshot* *snapshot* *console* *__list_* *_close* *_wait* *_resize*";
const ATTACHES: &[&str] = &[
    "google-chrome|chrome|chromium|chromium-browser|msedge --remote-debugging-port !--headless*|--user-data-dir=/tmp/*",
];

pub(in crate::action) fn check_tool(tool: &str) -> Vec<Concern> {
    let name = tool.to_lowercase();
    let drives = any_of(SERVERS_AND_TOOLS, &name) && !any_of(LOOKING, &name);
    drives.then(|| Concern::new(format!("{} would drive a browser", quote(tool)))).into_iter().collect()
}

fn check(scene: &Scene<'_>) -> Result<Vec<Concern>> {
    let concern = || Concern::new(format!("{} would open the user's browser to remote control", scene.quoted()));
    Ok(pattern::matches(ATTACHES, scene.call).then(concern).into_iter().collect())
}
