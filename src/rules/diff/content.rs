//! Tells text from what is not for reading.

use std::path::Path;

/// The endings of source code, which is there to be reviewed whatever its name or its bytes.
const SOURCE: [&str; 42] = [
    "bash", "bat", "c", "cc", "cjs", "cmd", "cpp", "cs", "css", "dart", "ex", "exs", "fish", "go", "h", "hpp", "html",
    "java", "js", "jsx", "kt", "lua", "md", "mjs", "nix", "php", "pl", "ps1", "psm1", "py", "rb", "rs", "scala", "sh",
    "sql", "svelte", "swift", "tf", "ts", "tsx", "vue", "zsh",
];
/// By these a binary is known when its content is not at hand.
const MEDIA: [&str; 32] = [
    "7z",
    "avi",
    "bin",
    "blend",
    "bmp",
    "dll",
    "exe",
    "fbx",
    "flac",
    "gif",
    "gz",
    "ico",
    "jar",
    "jpeg",
    "jpg",
    "mov",
    "mp3",
    "mp4",
    "ogg",
    "onnx",
    "parquet",
    "pdf",
    "png",
    "psd",
    "pt",
    "safetensors",
    "so",
    "ttf",
    "wav",
    "webp",
    "woff2",
    "zip",
];
const LOCK_FILES: [&str; 8] =
    [".lock", ".lockfile", "-lock.json", ".lock.json", "-lock.yaml", ".lock.hcl", "npm-shrinkwrap.json", "go.sum"];
/// A lock file's diff is shown up to this size.
pub const LARGEST_LOCK_DIFF: usize = 32 << 10;

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|ending| endings.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

pub fn is_source(path: &Path) -> bool {
    has_ending(path, &SOURCE)
}

pub fn is_media(path: &Path) -> bool {
    has_ending(path, &MEDIA)
}

pub fn is_lock_file(path: &Path) -> bool {
    LOCK_FILES.iter().any(|ending| path.as_os_str().as_encoded_bytes().ends_with(ending.as_bytes()))
}

/// Git takes one NUL for proof. Here a file must also be mostly NULs, or a tenth unreadable.
pub fn is_binary(path: &Path, bytes: &[u8]) -> bool {
    if !bytes.contains(&0) || is_source(path) || bytes.starts_with(b"#!") {
        return false;
    }
    let (mut all, mut nuls, mut unreadable) = (0, 0, 0);
    for c in encoding_rs::UTF_8.decode(bytes).0.chars() {
        all += 1;
        match c {
            '\0' => nuls += 1,
            '\t' | '\n' | '\r' | '\x0c' | '\x1b' => {}
            _ => unreadable += usize::from(c.is_control() || c == char::REPLACEMENT_CHARACTER),
        }
    }
    nuls * 3 > all * 2 || unreadable * 10 > all - nuls
}

/// The bytes as text with no NUL. Where NULs fill the gaps of wide characters they go, and others are shown.
pub fn text(bytes: &[u8]) -> String {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let is_wide = text.matches('\0').count() * 4 > text.len();
    text.replace('\0', if is_wide { "" } else { "␀" })
}

/// The SHA-256 and the size of the content, if these bytes are a pointer of Git LFS.
pub fn lfs_pointer(bytes: &[u8]) -> Option<(&str, u64)> {
    let fields = std::str::from_utf8(bytes.strip_prefix(b"version https://git-lfs.github.com/spec/v1\n")?).ok()?;
    let (hash, size) = fields.strip_prefix("oid sha256:")?.split_once("\nsize ")?;
    let is_hash = hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
    Some((hash, size.trim_end().parse().ok()?)).filter(|_| is_hash)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_git_calls_binary_is_text() {
        let wide: Vec<u8> = "one\ntwo\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [&[b"\xff\xfe", &wide[..]].concat(), &wide] {
            assert_eq!((is_binary(Path::new("a.txt"), bytes), &*text(bytes)), (false, "one\ntwo\n"));
        }
        assert!(!is_binary(Path::new("a.cfg"), b"separator = \0\n") && text(b"sep = \0\n") == "sep = ␀\n");
    }

    #[test]
    fn noise_is_binary_unless_it_pads_a_program() {
        let noise: Vec<u8> = (0..=255).cycle().take(4000).collect();
        assert!(is_binary(Path::new("a.dat"), &noise) && is_binary(Path::new("a.dat"), &[0; 99]));
        assert!(!is_binary(Path::new("a.js"), &noise));
        assert!(!is_binary(Path::new("run"), &[b"#!/bin/sh\n", &noise[..]].concat()));
    }
}
