//! Stands between one client and whatever answers it, and fires the faults.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    time::Duration,
};

use mcpreel_cassettes::{FaultNote, Frame, Id, json::Json};

use super::{
    Fault, Faults, Kind,
    kinds::{Answer, Script},
    when::Random,
};
use crate::{Action, Delivery, Entry, Fired, Ledger, Match, Play, Time, notes::milliseconds};

/// What becomes of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disposition {
    /// No fault touches it.
    Untouched,
    /// It goes on, and its answer will be tampered with.
    Watched(Play),
    /// It goes no further.
    Stopped,
}

impl Disposition {
    /// How the request goes on, if it does.
    pub fn play(self) -> Option<Play> {
        match self {
            Self::Untouched => Some(Play::Use),
            Self::Watched(play) => Some(play),
            Self::Stopped => None,
        }
    }
}

/// Show it each request before a responder gets it, and pass all that is meant for the client through
/// [`Self::handle_server`]. Call [`Self::handle_time`] at each [`Self::deadline`], and carry out its actions in order.
#[derive(Default)]
pub struct Injector {
    /// Requests that have gone on, until their answers come. Stateless HTTP clients may share an id.
    watched: HashMap<Id, Vec<Hit>>,
    /// By when each is due, and by its number.
    running: BTreeMap<(Time, u64), Running>,
    /// While a message goes out in parts: its number in `running`, and the deliveries that wait for it.
    dripping: Option<(u64, VecDeque<Delivery>)>,
    started: u64,
    client_has_left: bool,
}

/// A request, and the faults that hit it.
struct Hit {
    request: Frame,
    since: Time,
    faults: Vec<(Fault, Random)>,
    /// The server may answer all the same, and that must not slip past the faults.
    is_cancelled: bool,
}

struct Running {
    request: Frame,
    next: Delivery,
    rest: Script,
    /// The answer is whole but late, so its recording counts as used only once it has gone out.
    confirms: bool,
}

impl Injector {
    /// Counts one start of the server, and says whether a fault prevents it.
    pub fn is_unavailable(faults: &Faults, now: Time, ledger: &mut Ledger) -> bool {
        let mut is_hit = false;
        for fault in faults.list.iter().filter(|fault| fault.hits_start()) {
            if fault.count(b"", faults.seed, ledger).is_some() {
                fire(fault, None, now, ledger);
                is_hit = true;
            }
        }
        is_hit
    }

    pub fn handle_request(
        &mut self,
        request: &Frame,
        matched: &Match,
        faults: &Faults,
        now: Time,
        ledger: &mut Ledger,
        actions: &mut Vec<Action>,
    ) -> Disposition {
        let (seed, selecting) =
            (faults.seed, faults.list.iter().filter(|fault| fault.selects(request, matched)));
        let mut faults: Vec<_> = selecting
            .filter_map(|fault| Some((fault.clone(), fault.count(&request.key(), seed, ledger)?)))
            .collect();
        // Of the kinds that do not add up, the first that was given wins.
        let mut is_decided = false;
        faults.retain(|(fault, _)| fault.kind.traits().adds_up || !std::mem::replace(&mut is_decided, true));
        // The id of a cancelled request may be used again.
        self.unwatch(request, |hit| hit.is_cancelled && hit.request.id() == request.id());
        let Some(id) = request.id().filter(|_| !faults.is_empty()) else { return Disposition::Untouched };
        // A patch has fired only once it finds something to change.
        for (fault, _) in faults.iter().filter(|(fault, _)| !matches!(fault.kind, Kind::Patch(..))) {
            fire(fault, Some(request), now, ledger);
        }
        let hit = Hit { request: request.detached(), since: now, faults, is_cancelled: false };
        if hit.faults.iter().any(|(fault, _)| !fault.forward) {
            self.start(hit, Frame::success(id, "{}"), now, ledger, actions);
            return Disposition::Stopped;
        }
        let is_slow = hit.faults.iter().any(|(fault, _)| fault.kind.traits().is_slow);
        let is_sure = hit.delivers_the_answer() && !is_slow;
        self.watched.entry(id.into()).or_default().push(hit);
        Disposition::Watched(if is_sure { Play::Use } else { Play::Tentatively })
    }

    /// A cancelled request gets no late answer.
    pub fn handle_notification(&mut self, notification: &Frame) {
        let Some(id) = notification.cancels().map(Id::from) else { return };
        let exchange = notification.exchange;
        // A stateless client cancels within its own exchange, and an older one in a new exchange.
        let is_named = |request: &Frame| {
            request.id().is_some_and(|own| Id::from(own) == id)
                && (exchange.is_none() || exchange == request.exchange || !request.is_stateless())
        };
        for hit in self.watched.get_mut(&id).into_iter().flatten() {
            hit.is_cancelled |= is_named(&hit.request);
        }
        let dripping = self.dripping.as_ref().map(|(number, _)| *number);
        self.running.retain(|(_, number), running| !is_named(&running.request) || Some(*number) == dripping);
    }

    /// Takes out the oldest request that has this message's id and is `wanted`.
    fn unwatch(&mut self, message: &Frame, wanted: impl Fn(&Hit) -> bool) -> Option<Hit> {
        if self.watched.is_empty() {
            return None;
        }
        let id = Id::meant_by(message.id()?).find(|id| self.watched.contains_key(id))?;
        let equals = self.watched.get_mut(&id)?;
        let hit = equals.remove(equals.iter().position(wanted)?);
        if equals.is_empty() {
            self.watched.remove(&id);
        }
        Some(hit)
    }

    /// Late answers still go out, but nobody may be reading them.
    pub fn handle_client_end(&mut self) {
        self.client_has_left = true;
    }

    pub fn handle_server(
        &mut self,
        delivery: Delivery,
        now: Time,
        ledger: &mut Ledger,
        actions: &mut Vec<Action>,
    ) {
        if let Delivery::Message { frame, answers: 1 } = &delivery
            && let Some(hit) = self.unwatch(frame, |hit| {
                frame.exchange.zip(hit.request.exchange).is_none_or(|(its, own)| its == own)
            })
        {
            return self.start(hit, frame.clone(), now, ledger, actions);
        }
        match &mut self.dripping {
            Some((_, held)) => held.push_back(delivery),
            None => actions.push(Action::Deliver(delivery)),
        }
    }

    pub fn deadline(&self) -> Option<Time> {
        self.next().map(|(due, _)| due)
    }

    pub fn handle_time(&mut self, now: Time, actions: &mut Vec<Action>) {
        while let Some((due, number)) = self.next().filter(|(due, _)| *due <= now)
            && let Some(Running { request, next, mut rest, confirms }) = self.running.remove(&(due, number))
        {
            let following = rest.next();
            let is_unfinished = following.is_some() && matches!(next, Delivery::Part { is_last: false, .. });
            if confirms
                && following.is_none()
                && !self.client_has_left
                && let Some(id) = request.id()
            {
                actions.push(Action::Confirm(id.into()));
            }
            actions.push(Action::Deliver(next));
            if is_unfinished {
                self.dripping.get_or_insert((number, VecDeque::new()));
            } else if let Some((_, held)) = self.dripping.take() {
                actions.extend(held.into_iter().map(Action::Deliver));
            }
            if let Some((pause, next)) = following {
                self.running.insert((now + pause, number), Running { request, next, rest, confirms });
            }
        }
    }

    /// The script that is due first, among those that may speak.
    fn next(&self) -> Option<(Time, u64)> {
        let may_speak = |own: u64| self.dripping.as_ref().is_none_or(|(number, _)| *number == own);
        self.running.keys().copied().find(|(_, number)| may_speak(*number))
    }

    fn start(
        &mut self,
        mut hit: Hit,
        answer: Frame,
        now: Time,
        ledger: &mut Ledger,
        actions: &mut Vec<Action>,
    ) {
        let mut answer = answer.in_exchange_of(&hit.request);
        hit.faults.retain(|(fault, _)| {
            let Kind::Patch(path, change) = &fault.kind else { return true };
            let Some(patched) = change.apply(path, &answer) else { return false };
            fire(fault, Some(&hit.request), now, ledger);
            answer = patched;
            true
        });
        let decisive = hit.faults.iter().map(|(fault, _)| &fault.kind).find(|kind| !kind.traits().adds_up);
        let unchanged = Kind::Delay(Duration::ZERO..=Duration::ZERO);
        let kind = if hit.is_cancelled { &Kind::Hang } else { decisive.unwrap_or(&unchanged) };
        for (fault, _) in &hit.faults {
            let is_unchanged = matches!(fault.kind, Kind::Delay(_)) || fault.kind.traits().is_slow;
            let delivered = if is_unchanged { Vec::new() } else { kind.describe(&hit.request, &answer) };
            let (id, call) =
                (hit.request.id().unwrap_or(Json::NULL).to_value(), ledger.secrets.title(&hit.request));
            actions.push(Action::Note(FaultNote { spec: fault.to_string(), id, call, delivered }));
        }
        let mut rest = kind.script(&hit.request, answer);
        if let Some((pause, next)) = rest.next() {
            // The time that the server took counts towards a delay.
            let due = now.max(hit.since + hit.delay()) + pause;
            let confirms = hit.delivers_the_answer();
            self.started += 1;
            self.running.insert((due, self.started), Running { request: hit.request, next, rest, confirms });
        }
        self.handle_time(now, actions);
    }
}

impl Hit {
    fn delivers_the_answer(&self) -> bool {
        self.faults.iter().all(|(fault, _)| fault.kind.traits().answer == Answer::Delivered)
    }

    fn delay(&self) -> Duration {
        let delays = self.faults.iter().map(|(fault, random)| match &fault.kind {
            Kind::Delay(range) => {
                *range.start() + (*range.end() - *range.start()).mul_f64(random.draw("delay"))
            }
            _ => Duration::ZERO,
        });
        delays.sum()
    }
}

fn fire(fault: &Fault, request: Option<&Frame>, now: Time, ledger: &mut Ledger) {
    let (method, tool) =
        (request.map(|request| request.method().into()), request.and_then(Frame::tool).map(Into::into));
    ledger.enter(Entry::Fired(Fired { fault: fault.to_string(), time_ms: milliseconds(now), method, tool }));
}
