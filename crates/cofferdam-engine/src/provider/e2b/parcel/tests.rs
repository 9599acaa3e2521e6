use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};

use cofferdam_core::RepoPath;
use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{Builder, EntryType, Header};
use tempfile::TempDir;

use super::Mirror;
use crate::provider::e2b::line::Packing;

const LARGEST: u64 = 1000;

/// A workspace `shop` that has been sent, beside a folder `outside` to which its link `door` leads.
fn sent() -> (TempDir, Mirror) {
    let top = TempDir::new().unwrap();
    let shop = top.path().canonicalize().unwrap().join("shop");
    fs::create_dir_all(shop.join("node_modules")).and(fs::create_dir(top.path().join("outside"))).unwrap();
    ["plain", "secret", "node_modules/unsent"].iter().for_each(|name| fs::write(shop.join(name), "mine").unwrap());
    symlink("../outside", shop.join("door")).unwrap();
    let (mut mirror, withheld) = (Mirror::open(&shop).unwrap(), vec![RepoPath::new("secret")]);
    let packing = Packing { words: Vec::new(), variables: Vec::new(), withheld, manifest: Default::default() };
    mirror.pack(packing, std::io::sink()).unwrap();
    (top, mirror)
}

/// The names go into the headers unchecked. A link's content is its target.
fn parcel(gone: &str, entries: &[(EntryType, &str, &str)]) -> File {
    let mut builder = Builder::new(GzEncoder::new(tempfile::tempfile().unwrap(), Compression::fast()));
    for &(kind, name, content) in [(EntryType::Regular, "gone", gone)].iter().chain(entries) {
        let (mut header, body) = (Header::new_gnu(), if kind.is_file() { content } else { "" });
        (&mut header.as_old_mut().name[..]).write_all(name.as_bytes()).unwrap();
        (&mut header.as_old_mut().linkname[..]).write_all(&content.as_bytes()[body.len()..]).unwrap();
        header.set_entry_type(kind);
        header.set_mode(0o6755);
        header.set_size(body.len() as u64);
        header.set_cksum();
        builder.append(&header, body.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap().finish().unwrap()
}

#[test]
fn an_unfit_parcel_changes_nothing() {
    use EntryType::{Block, Char, Fifo, GNUSparse, Link, Regular, Symlink};
    let large = "x".repeat(LARGEST as usize);
    let cases: [(&[_], &str); 16] = [
        (&[(Regular, "work/../outside/x", "")], "no path in the workspace"),
        (&[(Regular, "/work/x", "")], "no path in the workspace"),
        (&[(Regular, "work//x", "")], "no path in the workspace"),
        (&[(Regular, "work/", "")], "no path in the workspace"),
        (&[(Regular, "work/door/x", "")], "not in a folder"),
        (&[(Symlink, "work/new", "../outside"), (Regular, "work/new/x", "")], "not in a folder"),
        (&[(Regular, "work/absent/x", "")], "not in a folder"),
        (&[(Symlink, "work/new", "../outside/x"), (Regular, "work/new", "")], "comes twice"),
        (&[(Symlink, "work/new", "")], "leads nowhere"),
        (&[(Link, "work/new", "work/secret")], "no plain file"),
        (&[(Char, "work/new", "")], "no plain file"),
        (&[(Block, "work/new", "")], "no plain file"),
        (&[(Fifo, "work/new", "")], "no plain file"),
        (&[(GNUSparse, "work/new", "")], "refused"),
        (&[(Regular, "work/secret", "")], "was not sent"),
        (&[(Regular, "work/new", &large)], "larger than"),
    ];
    for (entries, expected) in cases {
        let (top, mut mirror) = sent();
        let parcel = parcel("work/plain\0", &[&[(Regular, "work/first", "1")], entries].concat());
        let error = mirror.unpack(&parcel, LARGEST, false).unwrap_err().to_string();
        assert!(error.contains(expected), "{entries:?}: {error}");
        assert!(top.path().join("shop/plain").exists() && !top.path().join("shop/first").exists());
        assert_eq!(fs::read_dir(top.path().join("outside")).unwrap().count(), 0);
    }
}

#[test]
fn a_parcel_that_is_cut_short_anywhere_is_refused() {
    let (top, mut mirror) = sent();
    let parcel = parcel("", &[(EntryType::Regular, "work/first", "1")]);
    for length in (0..parcel.metadata().unwrap().len()).rev() {
        parcel.set_len(length).unwrap();
        assert!(mirror.unpack(&parcel, LARGEST, false).is_err(), "{length}");
    }
    assert!(!top.path().join("shop/first").exists());
}

#[test]
fn only_what_was_sent_can_be_deleted_and_a_link_is_replaced_and_not_followed() {
    let (top, mut mirror) = sent();
    let gone = "work/plain\0work/secret\0work/node_modules/unsent\0";
    let entries = [(EntryType::Directory, "work/door/", ""), (EntryType::Regular, "work/door/x", "1")];
    mirror.unpack(&parcel(gone, &entries), LARGEST, false).unwrap();
    let exists =
        ["shop/plain", "shop/secret", "shop/node_modules/unsent", "outside/x"].map(|it| top.path().join(it).exists());
    assert_eq!(exists, [false, true, true, false]);
    assert_eq!(fs::metadata(top.path().join("shop/door/x")).unwrap().permissions().mode() & 0o7777, 0o755);
    assert!(mirror.unpack(&parcel("work/../outside\0", &[]), LARGEST, false).is_err());
}
