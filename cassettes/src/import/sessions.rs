//! Recovers what other formats do not mark: the order of streamed messages, and where sessions begin.

use std::collections::{HashMap, HashSet};

use jiff::SignedDuration;

use super::Message;
use crate::{Header, Id, Kind, Side};

impl Message {
    fn id_if(&self, side: Side, kind: Kind) -> Option<Id> {
        self.frame.id().filter(|_| self.side == side && self.frame.kind() == kind).map(Id::from)
    }
}

/// Orders messages of which some were written late, when their stream closed.
pub(super) fn by_time(mut messages: Vec<Message>) -> Vec<Message> {
    messages.sort_by(|one, other| one.ms.total_cmp(&other.ms));
    let (mut asked, mut early) = (HashSet::new(), HashMap::new());
    let mut ordered = Vec::with_capacity(messages.len());
    for message in messages {
        // Times are whole milliseconds, so a quick reply may still stand before its question.
        if let Some(id) = message.id_if(Side::Client, Kind::Response).filter(|id| !asked.remove(id)) {
            ordered.extend(early.insert(id, message));
            continue;
        }
        let question = message.id_if(Side::Server, Kind::Request);
        ordered.push(message);
        if let Some(id) = question {
            match early.remove(&id) {
                Some(reply) => ordered.push(reply),
                None => _ = asked.insert(id),
            }
        }
    }
    ordered.extend(early.into_values());
    ordered
}

/// Starts a session at each new handshake, and at each id that a client uses again.
pub(super) fn split(header: Header, messages: Vec<Message>) -> Vec<(Header, Vec<Message>)> {
    let mut sessions: Vec<(Header, Vec<Message>)> = Vec::new();
    let (mut used, mut waiting) = (HashSet::new(), HashSet::new());
    let (mut is_past_probe, mut start, mut latest) = (false, 0.0, 0.0);
    for message in messages {
        let (request, method) = (message.id_if(Side::Client, Kind::Request), message.frame.method());
        let starts_anew =
            request.as_ref().is_some_and(|id| is_past_probe && (method == "initialize" || used.contains(id)));
        // Over HTTP several clients may talk at once, and an answer must stay with its request.
        if sessions.is_empty() || (starts_anew && (header.transport == "stdio" || waiting.is_empty())) {
            (used, waiting, is_past_probe, latest) = <_>::default();
            start = if sessions.is_empty() { 0.0 } else { message.ms };
            let offset = SignedDuration::from_millis(start as i64);
            let started = header.started.and_then(|started| started.checked_add(offset).ok());
            sessions.push((Header { started, ..header.clone() }, Vec::new()));
        }
        is_past_probe |= request.is_some() && method != "server/discover";
        used.extend(request.clone());
        waiting.extend(request);
        message.id_if(Side::Server, Kind::Response).map(|id| waiting.remove(&id));
        latest = f64::max(latest, message.ms - start);
        if let Some((_, messages)) = sessions.last_mut() {
            messages.push(Message { ms: latest, ..message });
        }
    }
    sessions
}
