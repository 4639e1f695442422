//! Turns the chunks of a body, compressed or not, into messages.

use std::io::{self, Write};

use anyhow::{Context, bail, ensure};
use bytes::Bytes;
use flate2::write::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use http_body_util::BodyExt;
use hyper::{
    HeaderMap,
    body::{Body, Incoming},
    header::CONTENT_ENCODING,
};
use mcpreel_cassettes::{
    TooLong,
    json::Values,
    sse::{Event, Events},
};

use super::is_event_stream;

pub(crate) struct Decoder {
    inflaters: Inflaters,
    splitter: Splitter,
}

enum Splitter {
    Events(Events),
    Values(Values),
}

impl Decoder {
    pub(crate) fn new(headers: &HeaderMap, limit: usize) -> anyhow::Result<Self> {
        let splitter = match is_event_stream(headers) {
            true => Splitter::Events(Events::new(limit)),
            false => Splitter::Values(Values::new(limit)),
        };
        Ok(Self { inflaters: Inflaters::new(headers, limit)?, splitter })
    }

    /// The events that this chunk completes. A JSON value is an event with nothing but data.
    pub(crate) fn push(&mut self, chunk: &[u8]) -> anyhow::Result<Vec<Event>> {
        let inflated = self.inflaters.inflate(chunk)?;
        let chunk = inflated.as_deref().unwrap_or(chunk);
        match &mut self.splitter {
            Splitter::Events(events) => events.push(chunk),
            Splitter::Values(values) => values.push(chunk),
        }
        let next = || match &mut self.splitter {
            Splitter::Events(events) => events.pop().transpose(),
            Splitter::Values(values) => values.pop().map(|value| value.map(bare)).transpose(),
        };
        Ok(std::iter::from_fn(next).collect::<Result<_, _>>()?)
    }

    /// What is left at the end of the body.
    pub(crate) fn finish(&mut self) -> Option<Event> {
        match &mut self.splitter {
            Splitter::Events(events) => events.finish(),
            Splitter::Values(values) => values.rest().map(bare),
        }
    }

    /// A whole body, without its compression.
    pub(crate) fn plain(headers: &HeaderMap, body: &Bytes, limit: usize) -> anyhow::Result<Bytes> {
        Ok(Inflaters::new(headers, limit)?.inflate(body)?.map_or(body.clone(), Into::into))
    }
}

fn bare(data: Bytes) -> Event {
    Event { data, ..Event::default() }
}

pub(crate) async fn read_whole(mut body: Incoming, limit: usize) -> anyhow::Result<Bytes> {
    let (mut chunks, mut length) = (Vec::new(), 0);
    while length + body.size_hint().lower() <= limit as u64 {
        let Some(frame) = body.frame().await else {
            return Ok(if chunks.len() == 1 { chunks.remove(0) } else { chunks.concat().into() });
        };
        let chunk = frame?.into_data().unwrap_or_default();
        length += chunk.len() as u64;
        chunks.push(chunk);
    }
    Err(TooLong(limit).into())
}

/// One for each compression, from the last that was applied.
struct Inflaters(Vec<Inflater>);

impl Inflaters {
    fn new(headers: &HeaderMap, limit: usize) -> anyhow::Result<Self> {
        const MOST: usize = 5;
        let lists = headers.get_all(CONTENT_ENCODING).iter().filter_map(|list| list.to_str().ok());
        let names = lists.flat_map(|list| list.split(',')).rev();
        let all = names.filter_map(|name| Inflater::new(name.trim(), limit).transpose());
        let all = all.take(MOST + 1).collect::<anyhow::Result<Vec<_>>>()?;
        ensure!(all.len() <= MOST, "the body is compressed more than {MOST} times");
        Ok(Self(all))
    }

    /// `None` if there is no compression.
    fn inflate(&mut self, chunk: &[u8]) -> anyhow::Result<Option<Vec<u8>>> {
        let mut inflated: Option<Vec<u8>> = None;
        for inflater in &mut self.0 {
            inflated = Some(inflater.inflate(inflated.as_deref().unwrap_or(chunk))?);
        }
        Ok(inflated)
    }
}

enum Inflater {
    Gzip(MultiGzDecoder<Bounded>),
    Deflate(ZlibDecoder<Bounded>),
    /// Some servers leave the zlib wrapper out of `deflate`, and clients allow for that.
    BareDeflate(DeflateDecoder<Bounded>),
    Brotli(Box<brotli_decompressor::DecompressorWriter<Bounded>>),
}

impl Inflater {
    fn new(name: &str, limit: usize) -> anyhow::Result<Option<Self>> {
        let output = Bounded { bytes: Vec::new(), limit, has_overflowed: false };
        Ok(Some(match &*name.to_ascii_lowercase() {
            "gzip" | "x-gzip" => Self::Gzip(MultiGzDecoder::new(output)),
            "deflate" => Self::Deflate(ZlibDecoder::new(output)),
            "br" => Self::Brotli(Box::new(brotli_decompressor::DecompressorWriter::new(output, 32 * 1024))),
            other @ ("zstd" | "compress") => {
                bail!("the body is compressed as {other:?}, and only gzip, deflate and br can be read")
            }
            // Clients take what names no compression, such as `none` or `utf-8`, for `identity`.
            _ => return Ok(None),
        }))
    }

    fn inflate(&mut self, chunk: &[u8]) -> anyhow::Result<Vec<u8>> {
        if let Self::Deflate(zlib) = self
            && zlib.total_in() == 0
            && chunk.first().is_some_and(|method| method & 0x0f != 8)
        {
            let output = Bounded { bytes: Vec::new(), limit: zlib.get_ref().limit, has_overflowed: false };
            *self = Self::BareDeflate(DeflateDecoder::new(output));
        }
        let feed = |decoder: &mut dyn Write| decoder.write_all(chunk).and_then(|()| decoder.flush());
        let (fed, output) = match self {
            Self::Gzip(decoder) => (feed(decoder), decoder.get_mut()),
            Self::Deflate(decoder) => (feed(decoder), decoder.get_mut()),
            Self::BareDeflate(decoder) => (feed(decoder), decoder.get_mut()),
            Self::Brotli(decoder) => (feed(decoder), decoder.get_mut()),
        };
        ensure!(!output.has_overflowed, TooLong(output.limit));
        fed.context("cannot decompress the body")?;
        Ok(std::mem::take(&mut output.bytes))
    }
}

/// Stops a small chunk from expanding without end.
struct Bounded {
    bytes: Vec<u8>,
    limit: usize,
    has_overflowed: bool,
}

impl Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.has_overflowed |= self.bytes.len() + bytes.len() > self.limit;
        if self.has_overflowed { Err(io::ErrorKind::OutOfMemory.into()) } else { self.bytes.write(bytes) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
