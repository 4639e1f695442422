//! Statistics as text.

use std::fmt;

use comfy_table::{CellAlignment, Table, presets};
use mcpreel_cassettes::text::{count, excerpt, printable};

use super::{
    Account, Comparison, Figures, Row, Share, Stats,
    change::{self, Pair},
};
use crate::read::units;

const FOOTNOTE: &str = "~ Tokens are an estimate: one for every four bytes of text.";

#[derive(Clone, Copy)]
enum Unit {
    Count,
    Time,
    Size,
}

type Column = (&'static str, Unit, fn(&Figures) -> Option<f64>);

const COLUMNS: [Column; 11] = [
    ("calls", Unit::Count, |it| Some(it.calls as f64)),
    ("errors", Unit::Count, |it| Some(it.errors as f64)),
    ("no\nanswer", Unit::Count, |it| Some(it.unanswered as f64)),
    ("p50", Unit::Time, |it| it.p50_ms),
    ("p95", Unit::Time, |it| it.p95_ms),
    ("p99", Unit::Time, |it| it.p99_ms),
    ("max", Unit::Time, |it| it.max_ms),
    ("sent", Unit::Size, |it| Some(it.request_bytes as f64)),
    ("received", Unit::Size, |it| Some(it.response_bytes as f64)),
    ("result\n~tokens", Unit::Count, |it| Some(it.estimated_result_tokens as f64)),
    ("definition\n~tokens", Unit::Count, |it| Some(it.estimated_definition_tokens as f64)),
];

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for server in &self.servers {
            let mut table = table();
            for row in &server.rows {
                table.add_row(values(row.name(), &row.figures));
            }
            table.add_row(values("total".into(), &server.total));
            add_shares(&mut table, "by caller", &server.callers);
            add_shares(&mut table, "by test", &server.tests);
            writeln!(f, "{}\n{}\n", server.heading(), render(table))?;
        }
        f.write_str(if self.servers.is_empty() { "There is nothing to count." } else { FOOTNOTE })
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for servers in self.servers() {
            for (when, server) in ["before", "after "].into_iter().zip(servers) {
                writeln!(f, "{when}  {}", server.map_or("no such server".into(), Account::heading))?;
            }
            let mut table = table();
            for rows @ [before, after] in change::rows(servers) {
                let name = after.or(before).map(Row::name).unwrap_or_default();
                add_change(&mut table, name, rows.map(|row| row.map(|row| &row.figures)));
            }
            add_change(&mut table, "total".into(), servers.map(|server| server.map(|server| &server.total)));
            writeln!(f, "{}\n", render(table))?;
        }
        write!(f, "Each row has the figures after, and below them what changed.\n{FOOTNOTE}")
    }
}

impl Account {
    fn heading(&self) -> String {
        let startup =
            self.startup_ms.map(|ms| format!(", start-up {}", units::duration(ms))).unwrap_or_default();
        let tools = match self.listed_tools {
            0 => "no tool listed".into(),
            tools => format!(
                "{} defined in ~{} tokens",
                count(tools, "tool"),
                self.total.estimated_definition_tokens
            ),
        };
        format!("{}: {}{startup}, {tools}", excerpt(&self.server, 80), count(self.sessions, "session"))
    }
}

impl Row {
    fn name(&self) -> String {
        excerpt(self.tool.as_ref().unwrap_or(&self.method), 40)
    }
}

impl Unit {
    fn show(self, value: f64) -> String {
        match self {
            Self::Count => format!("{value}"),
            Self::Time => units::duration(value),
            Self::Size => units::size(value as u64),
        }
    }
}

fn table() -> Table {
    let mut table = Table::new();
    // Headings stand on the second of their two lines.
    let headings =
        COLUMNS.map(|(name, ..)| if name.contains('\n') { name.into() } else { format!("\n{name}") });
    table.load_style(presets::NOTHING).set_header([String::new()].into_iter().chain(headings));
    table
}

fn render(mut table: Table) -> String {
    for (at, column) in table.column_iter_mut().enumerate() {
        column.set_padding((2, 0));
        column.set_cell_alignment(if at == 0 { CellAlignment::Left } else { CellAlignment::Right });
    }
    table.trim_fmt()
}

fn values(name: String, figures: &Figures) -> Vec<String> {
    let cells = COLUMNS.map(|(_, unit, of)| of(figures).map_or("-".into(), |value| unit.show(value)));
    [name].into_iter().chain(cells).collect()
}

fn add_shares(table: &mut Table, heading: &str, shares: &[Share]) {
    const MOST: usize = 20;
    const LONGEST: usize = 50;
    if shares.is_empty() {
        return;
    }
    table.add_row([""]).add_row([heading]);
    for Share { name, figures } in shares.iter().take(MOST) {
        // Tests differ at the ends of their names.
        let name = match name.char_indices().nth_back(LONGEST) {
            Some((start, _)) => format!("…{}", &name[start..]),
            None => name.clone(),
        };
        table.add_row(values(format!("  {}", printable(&name)), figures).into_iter().take(COLUMNS.len()));
    }
    if shares.len() > MOST {
        table.add_row([format!("  and {} more, in --json", shares.len() - MOST)]);
    }
}

fn add_change(table: &mut Table, name: String, figures: Pair<Figures>) {
    let label = match figures {
        [None, _] => "  new",
        [_, None] => "  gone",
        _ => "  change",
    };
    let [before, after] = figures.map(|figures| figures.cloned().unwrap_or_default());
    let changes = COLUMNS.map(|(_, unit, of)| {
        match of(&after).zip(of(&before)).map(|(after, before)| after - before) {
            Some(change) if change > 0.0 => format!("+{}", unit.show(change)),
            Some(change) if change < 0.0 => format!("-{}", unit.show(-change)),
            _ => String::new(),
        }
    });
    table.add_row(values(name, &after));
    if changes.iter().any(|change| !change.is_empty()) {
        table.add_row([label.to_owned()].into_iter().chain(changes));
    }
}
