//! The SMTP server and the channels, as whoever installs the operator defines them.

use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use url::Url;

use super::mail::{Smtp, SmtpFields};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    cluster: Option<String>,
    smtp: Option<SmtpFields>,
    channels: Option<BTreeMap<String, ChannelFields>>,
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
    pub smtp: Option<Smtp>,
    pub channels: BTreeMap<String, Channel>,
}

impl Config {
    pub fn parse(yaml: &str) -> anyhow::Result<Self> {
        // Only the first line of an error: the rest quotes the file, which holds secrets.
        let file: File = serde_saphyr::from_str(yaml).map_err(|error| {
            anyhow::anyhow!("{}", error.to_string().lines().next().unwrap_or_default())
        })?;
        let mut channels = BTreeMap::new();
        for (name, fields) in file.channels.unwrap_or_default() {
            channels.insert(
                name.trim().to_lowercase(),
                fields
                    .channel()
                    .with_context(|| format!("channels.{name}"))?,
            );
        }
        Ok(Self {
            cluster: file.cluster,
            smtp: file
                .smtp
                .map(SmtpFields::server)
                .transpose()
                .context("smtp")?,
            channels,
        })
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
        let url = Url::parse(self.url.trim())
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()));
        ensure!(
            self.secret.is_none() || !matches!(kind, Kind::Slack | Kind::WeCom),
            "{} signs nothing; remove secret",
            self.kind
        );
        let secret = self.secret.map(|secret| secret.trim().to_owned());
        Ok(Channel {
            kind,
            url: url.context("url must start with https:// or http://")?,
            secret,
        })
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
        assert!(
            config.channels["ops"].kind == Kind::DingTalk
                && config.channels["ops"].secret.as_deref() == Some("12345")
        );
    }

    #[test]
    fn names_the_mistake_and_no_secret() {
        for (yaml, cause) in [
            (
                "channels: {a: {type: Teams, url: 'https://a.example/hunter2'}}",
                "channels.a: type \"teams\"",
            ),
            (
                "channels: {a: {type: Slack, url: 'a.example/hunter2'}}",
                "url must start",
            ),
            (
                "channels: {a: {type: Slack, URL: 'https://a.example/hunter2'}}",
                "URL",
            ),
            (
                "smtp: {host: a, from: a@b.example, tls: None, username: a, password: hunter2}",
                "never sent without TLS",
            ),
            (
                "smtp: {host: a, from: nobody, password: hunter2, username: a}",
                "from must be",
            ),
        ] {
            let message = format!("{:#}", Config::parse(yaml).err().unwrap());
            assert!(
                message.contains(cause) && !message.contains("hunter2"),
                "{message}"
            );
        }
    }
}
