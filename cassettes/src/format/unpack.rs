//! Reads a cassette that may be compressed with gzip.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use flate2::bufread::MultiGzDecoder;

const MAGIC: &[u8] = b"\x1F\x8B";

/// The content of a file. Its first bytes tell whether it is compressed, and its name does not.
pub struct Unpacked<R = File>(Source<R>);

enum Source<R> {
    Plain(BufReader<R>),
    Gzip(Box<MultiGzDecoder<BufReader<R>>>),
}

impl<R: Read> Unpacked<R> {
    pub fn new(source: R) -> io::Result<Self> {
        let mut source = BufReader::new(source);
        Ok(Self(match source.fill_buf()?.starts_with(MAGIC) {
            true => Source::Gzip(Box::new(MultiGzDecoder::new(source))),
            false => Source::Plain(source),
        }))
    }

    pub fn is_packed(&self) -> bool {
        matches!(self.0, Source::Gzip(_))
    }

    /// The file as it is stored.
    pub fn stored(&self) -> &R {
        match &self.0 {
            Source::Plain(source) => source.get_ref(),
            Source::Gzip(decoder) => decoder.get_ref().get_ref(),
        }
    }
}

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.0 {
            Source::Plain(source) => source.read(buffer),
            Source::Gzip(decoder) => decoder.read(buffer).map_err(|error| match error.raw_os_error() {
                Some(_) => error,
                None => io::Error::new(
                    io::ErrorKind::InvalidData,
                    format!("its gzip is cut or damaged ({error}); restore it from a copy"),
                ),
            }),
        }
    }
}

/// Whether this is a regular file that is compressed.
pub fn is_packed(path: &Path) -> bool {
    path.is_file() && File::open(path).and_then(Unpacked::new).is_ok_and(|content| content.is_packed())
}
