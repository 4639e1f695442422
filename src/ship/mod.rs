//! Sends calls on as they complete. It only reads the trail, so no recorder ever waits for it.

mod collector;
mod cursor;

use std::{
    collections::HashSet,
    fs::File,
    io::{self, Write},
    path::Path,
    time::Duration,
};

use anyhow::Context;
pub(crate) use collector::Collector;
use cursor::CursorFile;
use mcpreel_inspect::read::{
    Filter, Merge, Source,
    export::{Logged, csv, json, otlp::Spans},
};
use mcpreel_proxy::{
    platform::{Signals, allow_many_files},
    tell,
};

const POLL: Duration = Duration::from_millis(200);

pub(crate) enum Destination {
    Stdout,
    File(File, String),
    Collector(Box<Collector>),
}

impl Destination {
    pub(crate) fn new(output: Option<&Path>, collector: Option<Collector>) -> anyhow::Result<Self> {
        Ok(match (output, collector) {
            (_, Some(collector)) => Self::Collector(Box::new(collector)),
            (Some(path), None) => {
                let cannot = format!("cannot write {}", path.display());
                Self::File(
                    File::options().create(true).append(true).open(path).context(cannot.clone())?,
                    cannot,
                )
            }
            (None, None) => Self::Stdout,
        })
    }
}

enum Encoding {
    Jsonl,
    Csv,
    Spans(Spans),
}

/// The calls that have been read and not yet sent, and where they go.
pub(crate) struct Shipment {
    destination: Destination,
    encoding: Encoding,
    text: String,
}

impl Shipment {
    pub(crate) fn jsonl(destination: Destination) -> Self {
        Self { destination, encoding: Encoding::Jsonl, text: String::new() }
    }

    pub(crate) fn csv(destination: Destination) -> Self {
        let has_header = matches!(&destination, Destination::File(file, _) if file.metadata().is_ok_and(|it| it.len() > 0));
        let text = if has_header { String::new() } else { csv::Columns::ALL.header() };
        Self { destination, encoding: Encoding::Csv, text }
    }

    pub(crate) fn spans(destination: Destination, with_payloads: bool) -> Self {
        Self { destination, encoding: Encoding::Spans(Spans::new(with_payloads)), text: String::new() }
    }

    /// Ships what the sources hold, and if it `follows`, what they get. The cursor moves only after a batch has
    /// been sent, so a crash repeats calls and loses none.
    pub(crate) async fn run(
        &mut self,
        sources: &dyn Fn() -> anyhow::Result<Vec<Source>>,
        filter: &Filter,
        cursor: Option<&Path>,
        follows: bool,
    ) -> anyhow::Result<()> {
        allow_many_files();
        let mut cursor = cursor.map(CursorFile::open).transpose()?;
        // A signal must not come between sending a batch and noting that.
        let mut signals = if cursor.is_some() { Some(Signals::new()?) } else { None };
        let mut stopped = async || match &mut signals {
            Some(signals) => _ = signals.stop().await,
            None => std::future::pending().await,
        };
        let mut merge =
            Merge::new(filter).shipping(cursor.as_ref().map(CursorFile::saved).unwrap_or_default());
        let (mut known, mut has_more) = (HashSet::new(), false);
        loop {
            if !has_more {
                let replaced = merge.refresh();
                known.retain(|(path, _)| !replaced.contains(path));
                for source in sources()?.into_iter().filter(|source| known.insert(source.key())) {
                    merge.add(source);
                }
            }
            // What came before a damaged line is still sent.
            let gathered = self.gather(&mut merge, filter);
            for warning in merge.take_warnings() {
                tell(warning);
            }
            tokio::select! {
                biased;
                sent = self.send(follows) => sent?,
                () = stopped() => break,
            }
            if let Some(cursor) = &mut cursor {
                cursor.save(merge.cursor())?;
            }
            has_more = gathered?;
            if !has_more && !follows {
                break;
            }
            tokio::select! {
                biased;
                () = stopped() => break,
                () = tokio::time::sleep(if has_more { Duration::ZERO } else { POLL }) => {}
            }
        }
        if let Destination::Collector(collector) = &self.destination {
            tell(collector);
        }
        Ok(())
    }

    /// Reads a batch, and says whether more may be waiting.
    fn gather(&mut self, merge: &mut Merge, filter: &Filter) -> anyhow::Result<bool> {
        const MOST_ENTRIES: usize = 50_000;
        for _ in 0..MOST_ENTRIES {
            let Some(entry) = merge.next().transpose()? else { return Ok(false) };
            for call in filter.apply(entry).filter_map(Logged::completed) {
                match &mut self.encoding {
                    Encoding::Jsonl => self.text += &(json::line(&call) + "\n"),
                    Encoding::Csv => self.text += &csv::Columns::ALL.line(&call),
                    Encoding::Spans(spans) => spans.add(&call),
                }
            }
            if self.text.len() >= 1 << 20
                || matches!(&self.encoding, Encoding::Spans(spans) if spans.is_full())
            {
                break;
            }
        }
        Ok(true)
    }

    async fn send(&mut self, persists: bool) -> anyhow::Result<()> {
        if let Encoding::Spans(spans) = &mut self.encoding
            && let Some(request) = spans.take()
        {
            if let Destination::Collector(collector) = &mut self.destination {
                if let Some(rejected) = collector.send(&request, persists).await? {
                    tell(rejected);
                }
                return Ok(());
            }
            self.text = request.json + "\n";
        }
        let text = std::mem::take(&mut self.text);
        match &mut self.destination {
            _ if text.is_empty() => {}
            Destination::File(file, cannot) => {
                file.write_all(text.as_bytes()).context(cannot.clone())?;
                // A device or a pipe cannot be synced, and need not be.
                _ = file.sync_data();
            }
            _ => io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush())?,
        }
        Ok(())
    }
}
