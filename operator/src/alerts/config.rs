//! The SMTP server and the channels, as whoever installs the operator defines them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use lettre::message::Mailbox;
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Certificate, Tls, TlsParameters};
use lettre::{AsyncSmtpTransport, Tokio1Executor};
use serde::Deserialize;
use url::Url;

pub const SEND_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    cluster: Option<String>,
    smtp: Option<SmtpFields>,
    channels: Option<BTreeMap<String, ChannelFields>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct SmtpFields {
    host: String,
    port: Option<u16>,
    tls: Option<String>,
    ca_file: Option<PathBuf>,
    username: Option<String>,
    password: Option<String>,
    from: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ChannelFields {
    #[serde(rename = "type")]
    kind: String,
    url: String,
    secret: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Webhook,
    Slack,
    DingTalk,
    WeCom,
    Feishu,
}

pub struct Channel {
    pub kind: Kind,
    pub url: Url,
    pub secret: Option<String>,
}

#[derive(Default)]
pub struct Config {
    /// Tells the alerts of several clusters apart.
    pub cluster: Option<String>,
    pub smtp: Option<(AsyncSmtpTransport<Tokio1Executor>, Mailbox)>,
    pub channels: BTreeMap<String, Channel>,
}

impl Config {
    pub fn parse(yaml: &str) -> anyhow::Result<Self> {
        // Only the first line of an error: the rest quotes the file, which holds secrets.
        let file: File = serde_saphyr::from_str(yaml)
            .map_err(|error| anyhow::anyhow!("{}", error.to_string().lines().next().unwrap_or_default()))?;
        let mut channels = BTreeMap::new();
        for (name, fields) in file.channels.unwrap_or_default() {
            channels.insert(name.trim().to_lowercase(), fields.channel().with_context(|| format!("channels.{name}"))?);
        }
        Ok(Self { cluster: file.cluster, smtp: file.smtp.map(SmtpFields::transport).transpose().context("smtp")?, channels })
    }
}

impl ChannelFields {
    fn channel(self) -> anyhow::Result<Channel> {
        let kind = match &*self.kind.trim().to_lowercase() {
            "webhook" => Kind::Webhook,
            "slack" => Kind::Slack,
            "dingtalk" => Kind::DingTalk,
            "wecom" => Kind::WeCom,
            "feishu" | "lark" => Kind::Feishu,
            other => bail!("type {other:?} is none of Webhook, Slack, DingTalk, WeCom and Feishu"),
        };
        let url = Url::parse(self.url.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        ensure!(
            self.secret.is_none() || !matches!(kind, Kind::Slack | Kind::WeCom),
            "{} signs nothing; remove secret",
            self.kind
        );
        let secret = self.secret.map(|secret| secret.trim().to_owned());
        Ok(Channel { kind, url: url.context("url must start with https:// or http://")?, secret })
    }
}

impl SmtpFields {
    fn transport(self) -> anyhow::Result<(AsyncSmtpTransport<Tokio1Executor>, Mailbox)> {
        let host = self.host.trim();
        let mut parameters = TlsParameters::builder(host.to_owned());
        if let Some(path) = &self.ca_file {
            let pem = std::fs::read(path).with_context(|| format!("cannot read caFile {}", path.display()))?;
            parameters = parameters.add_root_certificate(Certificate::from_pem(&pem).context("caFile")?);
        }
        let usual = if self.port == Some(465) { "tls" } else { "starttls" };
        let (tls, usual_port) = match &*self.tls.as_deref().unwrap_or(usual).trim().to_lowercase() {
            "starttls" => (Tls::Required(parameters.build()?), 587),
            "tls" => (Tls::Wrapper(parameters.build()?), 465),
            "none" if self.password.is_some() => bail!("a password is never sent without TLS; set tls to StartTls or Tls"),
            "none" => (Tls::None, 25),
            other => bail!("tls {other:?} is none of StartTls, Tls and None"),
        };
        let builder = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(host).port(self.port.unwrap_or(usual_port));
        let builder = match (self.username, self.password) {
            (Some(user), Some(password)) => builder.credentials(Credentials::new(user, password)),
            (None, None) => builder,
            _ => bail!("set both username and password, or neither"),
        };
        let from = self.from.trim().parse().context("from must be an address such as xxl@example.com")?;
        Ok((builder.tls(tls).timeout(Some(SEND_TIMEOUT)).build(), from))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_file_as_people_save_it() {
        let config =
            Config::parse("\u{feff}channels:  \r\n  Ops: {type: ' DINGTALK', url: 'https://a.example/x ', secret: 12345}\r\n")
                .unwrap();
        assert!(config.channels["ops"].kind == Kind::DingTalk && config.channels["ops"].secret.as_deref() == Some("12345"));
    }

    #[test]
    fn names_the_mistake_and_no_secret() {
        for (yaml, cause) in [
            ("channels: {a: {type: Teams, url: 'https://a.example/hunter2'}}", "channels.a: type \"teams\""),
            ("channels: {a: {type: Slack, url: 'a.example/hunter2'}}", "url must start"),
            ("channels: {a: {type: Slack, URL: 'https://a.example/hunter2'}}", "URL"),
            ("smtp: {host: a, from: a@b.example, tls: None, username: a, password: hunter2}", "never sent without TLS"),
            ("smtp: {host: a, from: nobody, password: hunter2, username: a}", "from must be"),
        ] {
            let message = format!("{:#}", Config::parse(yaml).err().unwrap());
            assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
        }
    }
}
