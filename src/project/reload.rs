//! Serves a project's folder anew whenever it changes.

use caravan_project::{Current, Environment, Folder, Level, Project};
use std::time::Duration;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

/// Also how long the files must stay the same. An editor empties a file before it writes it, and an empty file of
/// rules denies nothing.
const LOOK_EVERY: Duration = Duration::from_millis(400);

/// Looks at the dates of the files, which works through links and on any mounted volume.
pub async fn follow(folder: Folder, current: Current, environment: Environment, is_demo: bool) {
    let (mut footprint, mut unsettled, mut is_broken) = (current.get().footprint.clone(), None, false);
    tell_degraded(&current.get());
    loop {
        sleep(LOOK_EVERY).await;
        let source = folder.clone();
        let look = move || {
            let edited = footprint.has_changed().then(|| Project::survey(&source));
            (edited.as_ref().map_or(footprint, |edited| edited.footprint.clone()), edited)
        };
        let Ok((seen, edited)) = spawn_blocking(look).await else { return };
        footprint = seen;
        let settled = match edited {
            Some(edited) => {
                let earlier = unsettled.replace(edited);
                // A log that grows in the folder changes its date all the time, and the project never.
                earlier.and_then(|earlier: Project| unsettled.take_if(|edited| edited.version == earlier.version))
            }
            None => unsettled.take(),
        };
        let Some(project) = settled else { continue };
        let vetted = project.unless_broken(&folder).map_err(anyhow::Error::from).and_then(|project| {
            caravan_orchestrator::vet(&project, &environment, is_demo)?;
            Ok(project)
        });
        match vetted {
            Ok(project) if project.version == current.get().version && !is_broken => {}
            Ok(project) => {
                let version = project.version.clone();
                tell_degraded(&project);
                current.replace(project);
                is_broken = false;
                tracing::info!(version, "reloaded the project");
            }
            Err(error) => {
                is_broken = true;
                tracing::error!(%error, "the edited project is broken: still serving the old one");
            }
        }
    }
}

fn tell_degraded(project: &Project) {
    for problem in project.problems.iter().filter(|problem| problem.level == Level::Degraded) {
        tracing::warn!(%problem, "a part of the project is degraded");
    }
}
