//! Where `export` sends its spans: as the flags say, or else as OpenTelemetry's variables do.

use std::{env, path::PathBuf, time::Duration};

use anyhow::{Context, bail, ensure};
use mcpreel_harness::{Settings, spec::expand_or_fail};
use mcpreel_proxy::Remote;
use percent_encoding::percent_decode_str;

use super::server;
use crate::ship::Collector;

const PREFIX: &str = "OTEL_EXPORTER_OTLP_";

#[derive(clap::Args)]
#[command(next_help_heading = "Collector")]
pub(crate) struct CollectorArgs {
    /// Send spans to this OTLP/HTTP collector [default: $OTEL_EXPORTER_OTLP_ENDPOINT, or http://localhost:4318]
    #[arg(long, value_name = "URL", conflicts_with = "output")]
    endpoint: Option<Option<String>>,
    /// Send this header to it. ${VAR} is read from the environment, so that a token stays out of argv
    #[arg(long, value_name = "NAME: VALUE", requires = "endpoint")]
    header: Vec<String>,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE", requires = "endpoint")]
    ca_cert: Option<PathBuf>,
}

impl CollectorArgs {
    pub(crate) fn is_given(&self) -> bool {
        self.endpoint.is_some()
    }

    /// `heeds_variables` is whether the variables alone are enough to send the spans away.
    pub(crate) fn collector(self, heeds_variables: bool) -> anyhow::Result<Option<Collector>> {
        let url = match self.endpoint {
            Some(Some(url)) => {
                let url = expand_or_fail(&url)?.0;
                let has_path = url
                    .split_once("://")
                    .is_some_and(|(_, rest)| rest.trim_end_matches('/').contains(['/', '?']));
                if has_path { url } else { with_path(&url) }
            }
            None if !heeds_variables || setting("ENDPOINT").is_none() => return Ok(None),
            _ => {
                ensure!(
                    setting("PROTOCOL").is_none_or(|protocol| protocol != "grpc"),
                    "{PREFIX}PROTOCOL is grpc, and mcpreel speaks OTLP/HTTP; give --endpoint that port, usually 4318"
                );
                let base = variable("ENDPOINT").unwrap_or_else(|| "http://localhost:4318".into());
                variable("TRACES_ENDPOINT").unwrap_or_else(|| with_path(&base))
            }
        };
        ensure!(
            url.starts_with("http://") || url.starts_with("https://"),
            "--endpoint, like {PREFIX}ENDPOINT, takes the URL of an OTLP/HTTP collector, as in http://localhost:4318"
        );
        let mut headers = server::headers(&self.header, &mut Settings::default())?;
        for pair in setting("HEADERS").unwrap_or_default().split(',').filter(|pair| !pair.trim().is_empty()) {
            let (name, value) = pair
                .split_once('=')
                .with_context(|| format!("{PREFIX}HEADERS must be like name=value,name=value"))?;
            if !headers.iter().any(|(own, _)| own.eq_ignore_ascii_case(name.trim())) {
                headers
                    .push((name.trim().into(), percent_decode_str(value.trim()).decode_utf8_lossy().into()));
            }
        }
        let gzips = match setting("COMPRESSION").as_deref() {
            None | Some("none") => false,
            Some("gzip") => true,
            Some(_) => bail!("{PREFIX}COMPRESSION must be gzip or none"),
        };
        if gzips {
            headers.push(("content-encoding".into(), "gzip".into()));
        }
        let timeout = match setting("TIMEOUT").map(|ms| ms.parse()) {
            None => Duration::from_secs(30),
            Some(Ok(0)) => Duration::from_hours(24),
            Some(Ok(ms)) => Duration::from_millis(ms),
            Some(Err(_)) => bail!("{PREFIX}TIMEOUT must be a number of milliseconds"),
        };
        if setting("CLIENT_CERTIFICATE").is_some() {
            mcpreel_proxy::tell(format_args!(
                "{PREFIX}CLIENT_CERTIFICATE is ignored: mcpreel has no client certificates"
            ));
        }
        let ca_cert = self.ca_cert.or(setting("CERTIFICATE").map(Into::into));
        Ok(Some(Collector {
            remote: Remote::new(&url, &headers, ca_cert.as_deref())?,
            timeout,
            gzips,
            sent: 0,
        }))
    }
}

fn with_path(base: &str) -> String {
    format!("{}/v1/traces", base.trim_end_matches('/'))
}

/// The variable for traces goes before the general one.
fn setting(name: &str) -> Option<String> {
    variable(&format!("TRACES_{name}")).or_else(|| variable(name))
}

fn variable(name: &str) -> Option<String> {
    env::var(format!("{PREFIX}{name}")).ok().filter(|value| !value.is_empty())
}
