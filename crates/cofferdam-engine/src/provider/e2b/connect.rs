//! The frames of the Connect protocol's streams: a flag, a big-endian length, and that many bytes.

use std::io::{self, Read};

pub const MEDIA_TYPE: &str = "application/connect+json";
pub const MESSAGE: u8 = 0;
/// The last frame of an answer, which holds the error if there is one.
pub const END: u8 = 2;

pub fn frame(flag: u8, content: &[u8]) -> Vec<u8> {
    [&[flag][..], &u32::try_from(content.len()).unwrap_or(u32::MAX).to_be_bytes(), content].concat()
}

/// `None` if the source ends between two frames. One that ends within a frame is an `UnexpectedEof`.
pub fn read_frame(mut source: impl Read, largest: usize) -> io::Result<Option<(u8, Vec<u8>)>> {
    let (mut flag, mut length, mut content) = ([0], [0; 4], Vec::new());
    match source.read_exact(&mut flag) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
        read => read.and_then(|()| source.read_exact(&mut length))?,
    }
    let length = u32::from_be_bytes(length) as usize;
    if length > largest {
        return Err(io::Error::new(io::ErrorKind::InvalidData, format!("a message claims to have {length} bytes")));
    }
    match source.take(length as u64).read_to_end(&mut content)? == length {
        true => Ok(Some((flag[0], content))),
        false => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_frame_of_a_fit_size_is_read() {
        let whole = frame(END, b"{}");
        assert_eq!(read_frame(&whole[..], 2).unwrap(), Some((END, b"{}".to_vec())));
        assert_eq!(read_frame(&whole[..0], 2).unwrap(), None);
        assert!((1..whole.len()).all(|length| read_frame(&whole[..length], 2).is_err()));
        assert!(read_frame(&whole[..], 1).is_err());
    }
}
