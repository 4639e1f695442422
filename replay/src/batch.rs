//! Gathers the answers to a batch whose requests were handled one by one.

use std::collections::HashSet;

use mcpreel_cassettes::{Frame, Id, Kind};

use crate::Delivery;

#[derive(Default)]
pub struct Batches(Vec<Batch>);

struct Batch {
    waiting: HashSet<Id>,
    answers: Vec<Frame>,
    exchange: Option<u64>,
}

impl Batches {
    /// Takes note of what a client sent. A cancellation may complete a batch.
    pub fn handle_client(&mut self, frame: &Frame) -> Option<Delivery> {
        if frame.kind() == Kind::Batch {
            let requests = frame.messages().filter(|message| message.kind() == Kind::Request);
            let waiting = requests.filter_map(|request| request.id().map(Id::from)).collect();
            self.0.push(Batch { waiting, answers: Vec::new(), exchange: frame.exchange });
            self.0.retain(|batch| !batch.waiting.is_empty());
        }
        let index = self.stop_waiting(frame.cancels().filter(|_| !self.0.is_empty())?.into())?;
        self.complete(index)
    }

    /// Holds an answer back until its batch is whole.
    pub fn handle_server(&mut self, delivery: Delivery) -> Option<Delivery> {
        if !self.0.is_empty()
            && let Delivery::Message { frame, answers: 1 } = &delivery
            && let Some(index) =
                frame.id().and_then(|id| Id::meant_by(id).find_map(|id| self.stop_waiting(id)))
        {
            self.0[index].answers.push(frame.clone());
            return self.complete(index);
        }
        Some(delivery)
    }

    fn stop_waiting(&mut self, id: Id) -> Option<usize> {
        self.0.iter_mut().position(|batch| batch.waiting.remove(&id))
    }

    fn complete(&mut self, index: usize) -> Option<Delivery> {
        let batch = self.0[index].waiting.is_empty().then(|| self.0.remove(index))?;
        let mut frame = Frame::batch(&batch.answers);
        frame.exchange = batch.exchange;
        (!batch.answers.is_empty()).then(|| frame.into())
    }
}
