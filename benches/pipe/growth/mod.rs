//! Whether anything grows faster than its input: each shape of work, at one size and at ten times that.

mod files;
mod limits;
mod recording;
mod replaying;
mod trial;

use anyhow::Result;

use crate::arena::Arena;
use crate::table::{bytes, print_headings, print_row, seconds, thousands};
use trial::Trial;

/// Does the work at a size, and checks what comes of it.
type Work = fn(&Trial, usize) -> Result<()>;

/// A name to select it by, a title that says what the size counts, and the smaller size.
type Shape = (&'static str, &'static str, usize, Work);

fn shapes() -> impl Iterator<Item = &'static Shape> {
    [recording::SHAPES, replaying::SHAPES, files::SHAPES].into_iter().flatten()
}

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    shapes().map(|shape| shape.0).chain(limits::INPUTS.iter().map(|input| input.0))
}

/// Returns whether every answer was right.
pub(crate) fn print(arena: &Arena, wanted: impl Fn(&str) -> bool, shrink: usize) -> bool {
    let mut is_sound = true;
    let mut row = |title: &str, cells: Result<Vec<String>>| {
        is_sound &= cells.is_ok();
        let failed = |error| vec![format!("failed: {error:#}").replace('\n', " ")];
        print_row(&[vec![title.to_owned()], cells.unwrap_or_else(failed)].concat());
    };
    for (index, &(_, title, size, work)) in shapes().filter(|shape| wanted(shape.0)).enumerate() {
        if index == 0 {
            print_headings(&["Work", "Sizes", "CPU", "Ratio", "Memory"]);
        }
        row(title, at_two_sizes(arena, size.div_ceil(shrink), work));
    }
    for (index, &(_, title, work)) in limits::INPUTS.iter().filter(|input| wanted(input.0)).enumerate() {
        if index == 0 {
            print_headings(&["Input", "CPU", "Memory"]);
        }
        row(title, Trial::measure(arena, work).map(|cost| vec![seconds(cost.cpu), bytes(cost.memory)]));
    }
    is_sound
}

fn at_two_sizes(arena: &Arena, size: usize, work: Work) -> Result<Vec<String>> {
    let small = Trial::measure(arena, |trial| work(trial, size))?;
    let large = Trial::measure(arena, |trial| work(trial, size * 10))?;
    Ok(vec![
        format!("{}; {}", thousands(size), thousands(size * 10)),
        format!("{}; {}", seconds(small.cpu), seconds(large.cpu)),
        format!("{:.1}", large.cpu / small.cpu),
        format!("{}; {}", bytes(small.memory), bytes(large.memory)),
    ])
}
