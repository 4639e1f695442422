//! Finds polling: one request made again and again, with no write in between.

use std::{collections::HashMap, time::Duration};

use mcpreel_cassettes::{Call, Frame, Period};

#[derive(Default)]
pub(super) struct Polls {
    series: Vec<Series>,
    /// For each request's line, its series and its place there.
    places: HashMap<usize, (usize, usize)>,
}

#[derive(Default)]
struct Series {
    /// When each request was made, and when it was answered.
    times: Vec<(f64, f64)>,
    answers: Vec<Frame>,
}

impl Polls {
    pub(super) fn of(calls: &[Call], is_read: impl Fn(&Frame) -> bool) -> Self {
        let (mut polls, mut open) = (Self::default(), HashMap::new());
        for call in calls {
            let (key, answer) =
                (call.request.key(), call.response.as_ref().filter(|answer| !answer.is_failure()));
            if !is_read(&call.request) {
                open.retain(|other, _| *other == key && answer.is_some());
            }
            let Some(answer) = answer else { continue };
            let index = *open.entry(key).or_insert(polls.series.len());
            polls.series.resize_with(polls.series.len().max(index + 1), Series::default);
            let series = &mut polls.series[index];
            polls.places.insert(call.line, (index, series.times.len()));
            series.times.push((call.ms, call.ms + call.duration.unwrap_or(0.0)));
            series.answers.push(answer.clone());
        }
        polls
    }

    /// A series whose answers never change is a client that asks twice, and waits for nothing.
    fn place(&self, call: &Call) -> Option<(&Series, usize)> {
        let (index, place) = *self.places.get(&call.line)?;
        let series = &self.series[index];
        let changes = series.answers.first()?.outcome() != series.answers.last()?.outcome();
        changes.then_some((series, place))
    }

    /// The pause before a poll and, for the last one, how long the live server may take to get there.
    pub(super) fn timing(&self, call: &Call) -> (Duration, Duration) {
        let Some((series, place @ 1..)) = self.place(call) else { return Default::default() };
        let pause = Period::from_ms(call.ms - series.times[place - 1].1).0;
        let patience = Period::from_ms(2.0 * (call.ms - series.times[0].0) + 1000.0).0;
        (pause, if place + 1 == series.times.len() { patience } else { Duration::ZERO })
    }

    /// For a poll that is not the last, answers from its whole series. Else nothing.
    pub(super) fn stages(&self, call: &Call) -> Vec<&Frame> {
        let Some((series, place)) = self.place(call).filter(|(series, place)| place + 1 < series.times.len())
        else {
            return Vec::new();
        };
        let near = place.saturating_sub(2)..(place + 3).min(series.answers.len());
        [place, 0, series.answers.len() - 1].into_iter().chain(near).map(|at| &series.answers[at]).collect()
    }
}
