//! Tuned shapes on disk: one file for each GPU model and version of the kernels. A file that cannot be used is ignored.

use super::shape::Shape;
use quatrefoil_kernels::launch::PTX_HASH;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs, io};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Contents {
    version: u32,
    gpu: String,
    ptx: String,
    shapes: BTreeMap<String, Shape>,
}

pub fn folder() -> Option<PathBuf> {
    let usual = || Some(directories::ProjectDirs::from("", "", "quatrefoil")?.cache_dir().to_owned());
    env::var_os("QUATREFOIL_CACHE").map(PathBuf::from).or_else(usual)
}

pub struct Cache {
    contents: Contents,
    file: Option<PathBuf>,
}

impl Cache {
    pub fn open(gpu: &str) -> Self {
        let name = format!("{}-{}.json", gpu.replace(|c: char| !c.is_ascii_alphanumeric(), "-"), &PTX_HASH[..12]);
        let contents = Contents { version: VERSION, gpu: gpu.into(), ptx: PTX_HASH.into(), shapes: BTreeMap::new() };
        let mut cache = Self { contents, file: folder().map(|folder| folder.join(name)) };
        cache.merge_file();
        cache
    }

    fn merge_file(&mut self) {
        let ours = &mut self.contents;
        let stored = self.file.as_ref().and_then(|file| serde_json::from_slice::<Contents>(&fs::read(file).ok()?).ok());
        if let Some(stored) = stored.filter(|it| (it.version, &it.gpu, &it.ptx) == (ours.version, &ours.gpu, &ours.ptx))
        {
            ours.shapes.extend(stored.shapes);
        }
    }

    pub fn get(&self, key: &str) -> Option<Shape> {
        self.contents.shapes.get(key).copied()
    }

    pub fn insert(&mut self, key: String, shape: Shape) {
        // Other processes may have added to the file.
        self.merge_file();
        self.contents.shapes.insert(key, shape);
        let _ = self.save();
    }

    fn save(&self) -> io::Result<()> {
        let Some((file, folder)) = self.file.as_ref().and_then(|file| Some((file, file.parent()?))) else {
            return Ok(());
        };
        fs::create_dir_all(folder)?;
        let temporary = tempfile::NamedTempFile::new_in(folder)?;
        fs::write(&temporary, serde_json::to_vec(&self.contents)?)?;
        temporary.persist(file)?;
        Ok(())
    }
}
