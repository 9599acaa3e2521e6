//! The payload of a `GIT binary patch`: zlib, then lines of base 85 that each start with their length.

use std::io::{self, Write};

use bstr::ByteSlice;
use diffy::binary::{BinaryData, BinaryPatch};
use gix::zlib::{Compression, Inflate, Status, stream::deflate};

const DIGITS: &[u8; 85] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
/// The letter at place `n` starts a line of `n + 1` bytes.
const LENGTHS: &[u8; 52] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const MAX_SIZE: u64 = 1 << 30;

pub(super) fn write(old: &[u8], new: &[u8], out: &mut dyn Write) -> io::Result<()> {
    out.write_all(b"GIT binary patch\n")?;
    write_literal(new, out)?;
    write_literal(old, out)
}

fn write_literal(content: &[u8], out: &mut dyn Write) -> io::Result<()> {
    let mut compressor = deflate::Write::new(Vec::new(), Compression::BEST_SPEED);
    compressor.write_all(content)?;
    compressor.flush()?;
    writeln!(out, "literal {}", content.len())?;
    for bytes in compressor.into_inner().chunks(LENGTHS.len()) {
        let mut line = vec![LENGTHS[bytes.len() - 1]];
        for group in bytes.chunks(4) {
            let mut word = [0; 4];
            word[..group.len()].copy_from_slice(group);
            let word = u32::from_be_bytes(word);
            line.extend([4, 3, 2, 1, 0].map(|place| DIGITS[(word / 85_u32.pow(place) % 85) as usize]));
        }
        line.push(b'\n');
        out.write_all(&line)?;
    }
    writeln!(out)
}

pub(super) fn apply(patch: &BinaryPatch<'_>, old: &[u8]) -> Result<Vec<u8>, String> {
    let BinaryPatch::Full { forward, .. } = patch else {
        return Err("is binary, and its content is left out; make the patch with `git diff --binary`".into());
    };
    if forward.data.size > MAX_SIZE {
        return Err("has more than 1 GiB of binary content".into());
    }
    // Given a stream that was cut short, diffy never returns.
    if !is_whole(&forward.data) {
        return Err("has binary content that is damaged or cut short".into());
    }
    patch.apply(old).map_err(|cause| format!("does not take its binary change ({cause})"))
}

fn is_whole(payload: &BinaryData<'_>) -> bool {
    let mut inflated = vec![0; payload.size as usize + 1];
    decode(payload.data)
        .is_some_and(|stream| matches!(Inflate::default().once(&stream, &mut inflated), Ok((Status::StreamEnd, ..))))
}

fn decode(text: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    for line in text.lines() {
        let (&length, digits) = line.split_first()?;
        let end = bytes.len() + LENGTHS.find_byte(length)? + 1;
        for group in digits.chunks(5) {
            let push_digit = |word: u32, &digit| word.checked_mul(85)?.checked_add(DIGITS.find_byte(digit)? as u32);
            bytes.extend(group.iter().try_fold(0, push_digit)?.to_be_bytes());
        }
        bytes.truncate(end);
    }
    Some(bytes)
}
