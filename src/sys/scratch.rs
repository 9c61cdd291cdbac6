//! A temporary folder that only its user can enter, and that goes even if the process is killed.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use tempfile::TempDir;

/// A script that deletes the folder once its input ends, which happens however this process ends.
const CLEANER: &str = r#"read -r _; rm -rf -- "$0""#;

/// The folder. It is deleted when this is dropped.
pub struct Scratch {
    folder: TempDir,
    cleaner: Child,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("loop-").permissions(Permissions::from_mode(0o700)).tempdir();
        let folder = folder.context("cannot create a temporary folder; see that TMPDIR is writable")?;
        let mut cleaner = Command::new("/bin/sh");
        cleaner.args(["-c", CLEANER]).arg(folder.path()).current_dir("/");
        // In a process group of its own, the cleaner does not get the terminal's Ctrl-C.
        cleaner.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { folder, cleaner: cleaner.spawn().context("cannot run /bin/sh")? })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(self.folder.path());
        let _ = self.cleaner.kill();
        let _ = self.cleaner.wait();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_private_and_goes_without_a_destructor() {
        let mut scratch = Scratch::new().unwrap();
        std::fs::write(scratch.path().join("file"), "").unwrap();
        assert_eq!(scratch.path().metadata().unwrap().permissions().mode() & 0o777, 0o700);
        // Waiting closes the pipe, as the end of this process would.
        scratch.cleaner.wait().unwrap();
        assert!(!scratch.path().exists());
    }
}
