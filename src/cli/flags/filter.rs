//! The flags that choose what a reader shows.

use anyhow::ensure;
use jiff::{
    Timestamp,
    civil::{DateTime, Time},
    tz::TimeZone,
};
use mcpreel_cassettes::Period;
use mcpreel_inspect::read::{Filter, Pattern};

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub(crate) struct FilterArgs {
    /// Only from this time on, in UTC: 2026-03-04, 2026-03-04T10:30, today, yesterday, or 2h for two hours ago
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<Timestamp>,
    /// Only before this time; a date stands for the start of that day
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<Timestamp>,
    /// Only this caller of an audit trail: its name, user, host or address, or a label as KEY=VALUE
    #[arg(long, value_name = "WHO")]
    caller: Vec<String>,
    /// Only the tests with this in their names
    #[arg(long, value_name = "TEXT")]
    test: Vec<String>,
    /// Only calls of this tool
    #[arg(long, value_name = "NAME")]
    tool: Vec<String>,
    /// Only messages with this method, such as resources/read
    #[arg(long, value_name = "NAME")]
    method: Vec<String>,
    /// Only this session: its id, or its number counted from 1
    #[arg(long, value_name = "SESSION")]
    session: Vec<String>,
    /// Only calls with this text in their request or response, and other messages with it; case is ignored
    #[arg(long, value_name = "TEXT")]
    grep: Vec<Pattern>,
    /// Only calls that failed or got no answer
    #[arg(long)]
    errors: bool,
}

impl FilterArgs {
    pub(crate) fn filter(self) -> anyhow::Result<Filter> {
        let Self { since, until, caller, test, tool, method, session, grep, errors } = self;
        if let Some((since, until)) = since.zip(until) {
            ensure!(
                since < until,
                "--since {since:.0} is not before --until {until:.0}; for one day, give --until the next day's date"
            );
        }
        Ok(Filter {
            tools: tool,
            methods: method,
            sessions: session,
            callers: caller,
            tests: test,
            texts: grep,
            only_errors: errors,
            since,
            until,
        })
    }
}

fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let (text, now) = (text.trim(), Timestamp::now());
    let today = TimeZone::UTC.to_datetime(now).date();
    let civil = match text {
        "today" => Some(today.to_datetime(Time::midnight())),
        "yesterday" => today.yesterday().ok().map(|day| day.to_datetime(Time::midnight())),
        _ => text.trim_end_matches(" UTC").parse::<DateTime>().ok(),
    };
    let ago = || now.checked_sub(text.trim_end_matches(" ago").parse::<Period>().ok()?.0).ok();
    let moment = text.parse().ok().or_else(|| TimeZone::UTC.to_timestamp(civil?).ok()).or_else(ago);
    moment.ok_or(
        "write a time like 2026-03-04, 2026-03-04T10:30, 2026-03-04T10:30+01:00, today, yesterday or 2h",
    )
}
