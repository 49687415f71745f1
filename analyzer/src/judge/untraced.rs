//! Which of the programs that were started left no trace, and may have run the user's code.

use foldhash::HashMap;
use gpuleak_format::{Header, Launch, Obstacle};

use crate::facts::image::Image;
use crate::knowledge::Knowledge;
use crate::read::padded_text;
use crate::report::Untraced;

/// In the order in which they were started.
pub fn find(images: &[Image], knowledge: &Knowledge) -> Vec<Untraced> {
    let process = |header: &Header, pid: u32| (header.boot, pid);
    let mut launches = HashMap::<_, Vec<&Launch>>::default();
    for image in images {
        for launch in &image.launches {
            launches.entry(process(&image.header, launch.pid)).or_default().push(launch);
        }
    }
    launches.values_mut().for_each(|launches| launches.sort_by_key(|launch| launch.time));
    // A pid can be used again, so each image answers for one launch: the latest before it began.
    for header in images.iter().map(|image| &image.header).filter(|header| header.flags & Header::FORKED == 0)
    {
        if let Some(launches) = launches.get_mut(&process(header, header.pid))
            && let Some(latest) = launches.iter().rposition(|launch| launch.time <= header.started)
        {
            launches.remove(latest);
        }
    }
    let mut left: Vec<&Launch> = launches.into_values().flatten().collect();
    left.sort_by_key(|launch| (launch.time, launch.pid));
    let untraced = left.into_iter().map(|launch| Untraced {
        path: padded_text(&launch.path),
        pid: Some(launch.pid).filter(|&pid| pid != 0),
        obstacle: Obstacle::from_code(launch.obstacle),
    });
    let is_helper = |each: &Untraced| {
        knowledge.installed.matches(&each.path) && !knowledge.launchers.runs_users_code(each.name())
    };
    untraced.filter(|each| !is_helper(each)).collect()
}
