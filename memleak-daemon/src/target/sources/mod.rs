//! Debug files that do not lie beside their programs: in folders that the user names, or on servers.

mod debuginfod;
mod roots;
mod search;

use std::path::{Path, PathBuf};

use anyhow::Result;

use self::{debuginfod::Debuginfod, search::MOST_ENTRIES};
use super::{
    debug_file::{find_supplement, supplement_id},
    elf::Elf,
    image::Image,
};

pub struct Sources {
    folders: Vec<PathBuf>,
    servers: Option<Debuginfod>,
}

/// Hears of progress, and of what can't be had.
type Say<'a> = &'a mut dyn FnMut(String);

impl Sources {
    /// These folders, then the servers that the environment names. `None` if there are neither.
    pub fn new(folders: Vec<PathBuf>) -> Result<Option<Self>> {
        folders.iter().try_for_each(|folder| search::check(folder))?;
        let servers = Debuginfod::from_env()?;
        Ok((!folders.is_empty() || servers.is_some()).then_some(Self { folders, servers }))
    }

    /// The debug file of each build id, with its supplement. Each id is hex, of four digits or more,
    /// and comes with the name of its module.
    pub fn find(&mut self, wanted: &[(&str, &str)], say: Say) -> Vec<Option<(Elf, Option<Elf>)>> {
        let found = search::search(&self.folders, &Vec::from_iter(wanted.iter().map(|it| it.0)));
        if found.cut_short {
            say(format!(
                "warning: --debug-dir holds over {MOST_ENTRIES} entries; name a smaller folder"
            ));
        }
        let each = |&(id, module): &(&str, &str)| {
            let elf = self.open(&found, id, module, say)?;
            let supplement = find_supplement(&elf, Path::new("/proc/self")).or_else(|| {
                let id = supplement_id(&elf).filter(|id| id.len() >= 4)?;
                self.open(&search::search(&self.folders, &[&id]), &id, module, say)
            });
            Some((elf, supplement))
        };
        wanted.iter().map(each).collect()
    }

    fn open(&mut self, near: &search::Found, id: &str, module: &str, say: Say) -> Option<Elf> {
        let near = near.files.get(id).map(|(_, path)| path.clone());
        let path = near.or_else(|| self.servers.as_mut()?.find(id, module, say))?;
        Elf::open(&path)
            .map_err(|error| say(format!("warning: cannot read {}: {error:#}", path.display())))
            .ok()
    }

    /// Gives the images that have no DWARF their debug files.
    pub fn complete<'a>(&mut self, images: impl Iterator<Item = &'a mut Image>, say: Say) {
        let id = |image: &Image| {
            Some(image.file.as_ref()?.elf.build_id().filter(|id| id.len() >= 4)?.to_owned())
        };
        let lacking = Vec::from_iter(
            images.filter(|it| it.dwarf().is_none()).filter_map(|it| Some((id(it)?, it))),
        );
        let found = self
            .find(&Vec::from_iter(lacking.iter().map(|(id, image)| (&**id, &*image.name))), say);
        for ((_, image), files) in lacking.into_iter().zip(found) {
            files.into_iter().for_each(|files| image.adopt(files));
        }
    }
}
