//! The figures as Markdown.

use crate::arena::{Arena, Contestant};
use crate::contest::Contest;
use crate::jobs::{Measure, Row};
use crate::suite::Figure;

/// Returns whether each part gave its figures.
pub(crate) fn print_suites<'a>(parts: impl Iterator<Item = (&'a str, anyhow::Result<Vec<Figure>>)>) -> bool {
    let mut is_sound = true;
    for (index, (name, figures)) in parts.enumerate() {
        if index == 0 {
            print_headings(&["Under `run`", "mcpreel", "Compared with", "Ratio"]);
        }
        if let Err(error) = &figures {
            print_row(&[name.to_owned(), format!("failed: {error:#}")]);
            is_sound = false;
        }
        for (title, ours, other, what) in figures.unwrap_or_default() {
            let ratio = match ours / other {
                ratio @ 0.5.. => format!("{ratio:.2}"),
                ratio => format!("1/{:.1}", ratio.recip()),
            };
            print_row(&[title, seconds(ours), format!("{} ({what})", seconds(other)), ratio]);
        }
    }
    is_sound
}

pub(crate) fn print(contests: &[Contest], arena: &Arena) {
    let others = [Contestant::OtherBuild].into_iter().chain(Contestant::PEERS);
    let peers: Vec<_> = others.filter(|peer| arena.has(*peer)).collect();
    let mut headings = vec!["Work", "mcpreel", "Floor", "Ratio"];
    headings.extend(peers.iter().map(|peer| peer.name()));
    print_headings(&headings);
    for contest in contests {
        for row in &contest.job.rows {
            print_row(&cells(contest, row, &peers));
        }
    }
    for contest in contests {
        for (who, result) in &contest.results {
            if let Err(error) = result {
                println!("\n{} failed in {}: {error}", who.name(), contest.job.name);
            }
        }
    }
}

fn cells(contest: &Contest, row: &Row, peers: &[Contestant]) -> Vec<String> {
    let median = |who| contest.median(who, row.measure);
    let figure = |who| match (median(who), row.measure) {
        (Some(figure), Measure::Memory) => bytes(figure),
        (Some(figure), _) => seconds(figure),
        (None, _) if contest.results.contains_key(&who) => "failed".to_owned(),
        (None, _) => "–".to_owned(),
    };
    let ours = median(row.ours);
    let over_floor = ours.zip(row.floor.and_then(median)).map(|(ours, floor)| ours / floor);

    let mut cells = vec![
        row.title.clone(),
        figure(row.ours),
        row.floor.map_or("–".to_owned(), |floor| format!("{} ({})", figure(floor), floor.name())),
        over_floor.map_or("–".to_owned(), |ratio| format!("{ratio:.2}")),
    ];
    cells.extend(peers.iter().copied().map(figure));
    cells
}

pub(crate) fn print_headings(headings: &[&str]) {
    println!("\n| {} |\n|{}", headings.join(" | "), "---|".repeat(headings.len()));
}

pub(crate) fn print_row(cells: &[String]) {
    println!("| {} |", cells.join(" | "));
}

pub(crate) fn median(figures: impl IntoIterator<Item = f64>) -> f64 {
    let mut figures = Vec::from_iter(figures);
    figures.sort_by(f64::total_cmp);
    figures[(figures.len() - 1) / 2].midpoint(figures[figures.len() / 2])
}

pub(crate) fn seconds(seconds: f64) -> String {
    scaled(seconds * 1e6, ["µs", "ms", "s"])
}

pub(crate) fn bytes(bytes: f64) -> String {
    scaled(bytes, ["B", "KB", "MB"])
}

/// Three significant digits, in units that are each a thousand times the last.
fn scaled(value: f64, units: [&str; 3]) -> String {
    let (value, unit) = match value {
        ..1e3 => (value, units[0]),
        ..1e6 => (value / 1e3, units[1]),
        _ => (value / 1e6, units[2]),
    };
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$} {unit}")
}

pub(crate) fn thousands(count: usize) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", thousands(count / 1000), count % 1000),
    }
}
