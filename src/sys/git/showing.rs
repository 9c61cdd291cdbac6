//! Reads each changed file, to decide what reviewers get of it.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::attributes::Attributes;
use super::diff::DiffTerms;
use super::trees::{Difference, Object, SUBMODULE};
use super::{LARGEST_FILE, Trees};
use crate::model::coverage::Omission;
use crate::redact;
use crate::rules::diff::content::{self, is_binary, is_lock_file, is_media, lfs_pointer};
use crate::rules::diff::secret::{self, SNIFFED, Secrecy};
use crate::sys::files;

/// How much content is in memory at once.
pub(super) const BATCH: u64 = 4 << 20;
/// How many bytes encryption may add to a file. git-crypt adds 22.
const FILTER_HEADER: u64 = 64;

/// What reviewers get of one changed file.
pub(super) struct Showing<'a> {
    pub difference: &'a Difference,
    /// Of the new file, or else of the old one.
    pub bytes: u64,
    /// `None` if it gets no patch.
    pub sides: Option<Sides>,
    pub omission: Option<Omission>,
}

/// The texts that are compared in place of a file's own bytes, where those will not do.
#[derive(Default)]
pub(super) struct Sides {
    pub old: Option<String>,
    pub new: Option<String>,
    /// The old content is secret or no text, so the file is shown as new.
    pub hides_old: bool,
}

impl Sides {
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.old.iter().chain(&self.new).map(String::as_str)
    }
}

/// One side of a changed file.
struct Content {
    /// All of it, or only its start if it has a `gap`.
    text: String,
    bytes: u64,
    /// The text is not what git holds.
    is_converted: bool,
    is_binary: bool,
    gap: Option<Omission>,
}

impl Trees {
    pub(super) fn showings<'a>(
        &self,
        differences: &'a [Difference],
        tree: &str,
        terms: &DiffTerms<'_>,
    ) -> Result<Vec<Showing<'a>>> {
        let paths: Vec<_> = differences.iter().map(|it| it.path.as_path()).collect();
        let (in_base, in_work) = (self.attributes(terms.base, &paths)?, self.attributes(tree, &paths)?);
        let sizes = self.sizes_of(differences)?;
        let small = |it: &'a Difference| {
            let ids = it.old.iter().chain(&it.new).map(|object| &object.id);
            ids.filter_map(|id| Some((id, *sizes.get(id).filter(|&&size| size <= LARGEST_FILE)?)))
        };
        let secrets = self.secret_texts(differences, &sizes)?;
        let is_filtered = |it: &&Difference| in_base.get(&it.path).is_some_and(|base| base.is_filtered);
        let deleted_filtered: Vec<_> = differences.iter().filter(|it| it.new.is_none()).filter(is_filtered).collect();
        let (mut showings, mut rest) = (Vec::new(), differences);
        while !rest.is_empty() {
            let mut total = 0;
            let fitting = rest.iter().take_while(|it| {
                total += small(it).map(|(_, size)| size).sum::<u64>();
                total <= BATCH
            });
            let batch;
            (batch, rest) = rest.split_at(fitting.count().max(1));
            let blobs = self.contents(batch.iter().flat_map(small).map(|(id, _)| id))?;
            for difference in batch {
                let path = &difference.path;
                let read = |object: &Object| self.content(path, object, blobs.get(&object.id), sizes.get(&object.id));
                let (old, new) = (difference.old.as_ref().map(read), difference.new.as_ref().map(read));
                let (base, work) = (in_base.get(path).copied().unwrap_or_default(), in_work.get(path));
                let bytes = new.as_ref().or(old.as_ref()).map_or(0, |content| content.bytes);
                // The encrypted content cannot be compared, so a file that was moved is known by its name or its size.
                let may_be_moved = |gone: &&Difference| {
                    let size = gone.old.as_ref().and_then(|old| sizes.get(&old.id));
                    gone.path.file_name() == path.file_name()
                        || size.is_some_and(|size| (bytes..=bytes + FILTER_HEADER).contains(size))
                };
                let attributes = Attributes {
                    is_filtered: base.is_filtered
                        || work.is_some_and(|it| it.is_filtered)
                        || (old.is_none() && deleted_filtered.iter().any(may_be_moved)),
                    is_generated: base.is_generated || terms.generated.covers(path),
                };
                let (sides, omission) = match decide(path, old, new, attributes, &secrets) {
                    Ok((sides, omission)) => (Some(sides), omission),
                    Err(omission) => (None, Some(omission)),
                };
                showings.push(Showing { difference, bytes, sides, omission });
            }
        }
        Ok(showings)
    }

    /// The size of each side that is at hand. A partial clone fetches those that only its remote has.
    fn sizes_of(&self, differences: &[Difference]) -> Result<BTreeMap<String, u64>> {
        let objects = || differences.iter().flat_map(|it| it.old.iter().chain(&it.new).map(move |side| (it, side)));
        let files = || objects().filter(|(_, side)| side.mode != SUBMODULE);
        let mut sizes = self.sizes(files().map(|(_, side)| &side.id))?;
        let is_remote =
            |(it, side): &(&Difference, &Object)| !sizes.contains_key(&side.id) && !self.is_hashed(&it.path);
        let remote: Vec<_> = files().filter(is_remote).map(|(_, side)| &side.id).collect();
        if !remote.is_empty() {
            // What cannot be fetched is withheld.
            let _ = self.repo.git(["cat-file", "--batch-check"]).input(super::lines(remote.iter())).run();
            sizes.extend(self.sizes(remote.into_iter())?);
        }
        Ok(sizes)
    }

    /// What the change's files of secrets held before it, by which their copies are known.
    fn secret_texts(&self, differences: &[Difference], sizes: &BTreeMap<String, u64>) -> Result<Vec<String>> {
        let named = differences.iter().filter(|it| secret::by_name(&it.path).is_some());
        let ids = named.filter_map(|it| Some(&it.old.as_ref()?.id));
        let blobs = self.contents(ids.filter(|id| sizes.get(*id).is_some_and(|&size| size <= SNIFFED as u64 * 4)))?;
        Ok(blobs.values().map(|bytes| content::text(bytes)).collect())
    }

    fn content(&self, path: &Path, object: &Object, blob: Option<&Vec<u8>>, size: Option<&u64>) -> Content {
        let whole = |bytes: &[u8], is_converted: bool| {
            let is_binary = is_binary(path, bytes);
            let text = content::text(if is_binary { &bytes[..bytes.len().min(SNIFFED)] } else { bytes });
            let is_converted = is_converted || text.as_bytes() != bytes;
            Content { text, bytes: bytes.len() as u64, is_converted, is_binary, gap: None }
        };
        let start_of = |file: &Path, size: Option<u64>| {
            let start = files::read_start(file, SNIFFED).ok();
            let bytes = size.or_else(|| Some(file.symlink_metadata().ok()?.len())).unwrap_or_default();
            let is_large = bytes > LARGEST_FILE || (size.is_none() && self.is_hashed(path));
            Content {
                text: content::text(start.as_deref().unwrap_or_default()),
                bytes,
                is_converted: false,
                is_binary: start.map_or_else(|| is_media(path), |start| is_binary(path, &start)),
                gap: Some(if is_large { Omission::TooLarge } else { Omission::Missing }),
            }
        };
        match blob {
            _ if object.mode == SUBMODULE => Content { gap: Some(Omission::Missing), ..whole(b"", false) },
            Some(bytes) => match lfs_pointer(bytes) {
                Some((hash, size)) => {
                    let file = self.repo.common_dir.join("lfs/objects").join(&hash[..2]).join(&hash[2..4]).join(hash);
                    let stored = if size <= LARGEST_FILE { files::read_plain(&file).ok() } else { None };
                    stored.map_or_else(|| start_of(&file, Some(size)), |bytes| whole(&bytes, true))
                }
                None => whole(bytes, false),
            },
            None => start_of(&self.files.join(path), size.copied()),
        }
    }
}

/// The sides to compare and what they leave out, or else why the file gets no patch.
fn decide(
    path: &Path,
    old: Option<Content>,
    new: Option<Content>,
    attributes: Attributes,
    secrets: &[String],
) -> Result<(Sides, Option<Omission>), Omission> {
    let was = old.as_ref().and_then(|old| secret::secrecy(path, &old.text));
    let is_unreadable = |old: &Content| old.is_binary || old.gap.is_some() || was == Some(Secrecy::Whole);
    let hides_old = old.as_ref().is_some_and(is_unreadable);
    let mut masks_values = was == Some(Secrecy::Values);
    match &new {
        None if hides_old || attributes.is_filtered || attributes.is_generated => return Err(Omission::Deleted),
        None => {}
        Some(new) => {
            let is_copy = || old.is_none() && secrets.iter().any(|secret| secret::is_copy_of(&new.text, secret));
            match secret::secrecy(path, &new.text).or_else(|| is_copy().then_some(Secrecy::Whole)) {
                Some(Secrecy::Whole) => return Err(Omission::Secret),
                Some(Secrecy::Values) => masks_values = true,
                None => {}
            }
            if attributes.is_filtered {
                return Err(Omission::Filtered);
            } else if attributes.is_generated {
                return Err(Omission::Generated);
            } else if new.is_binary {
                return Err(Omission::Binary);
            } else if let Some(gap) = new.gap {
                return Err(if gap == Omission::TooLarge && is_lock_file(path) { Omission::LockFile } else { gap });
            }
        }
    }
    let old = old.filter(|_| !hides_old);
    let before = old.as_ref().map_or("", |old| old.text.as_str());
    // Masking comes before the diff, since a hunk may show only the middle of a key or of a value.
    let rewrite = |side: &Content| {
        let masked = redact::private_keys(&side.text);
        let masked = if masks_values { secret::without_values(&masked, before).into() } else { masked };
        (side.is_converted || masked != side.text).then(|| masked.into_owned())
    };
    let sides = Sides { old: old.as_ref().and_then(rewrite), new: new.as_ref().and_then(rewrite), hides_old };
    let has_key = new.is_some_and(|new| secret::has_private_key(&new.text));
    Ok((sides, (masks_values || has_key).then_some(Omission::Masked)))
}
