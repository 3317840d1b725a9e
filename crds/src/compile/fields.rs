//! Reads the text of a manifest's fields, with errors that name the field and the fix.

use std::fmt::Display;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::duration::ParseError;
use url::Url;
use xxl_scheduler::{Millis, Name, Requirement, Second, Seconds, Selector};

const LONGEST: Duration = Duration::from_hours(100 * 366 * 24);

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct FieldError {
    /// For the `Ready` condition.
    pub reason: &'static str,
    pub message: String,
}

impl FieldError {
    pub fn new(reason: &'static str, field: &str, problem: impl Display) -> Self {
        Self {
            reason,
            message: format!("{field}: {problem}"),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{text:?} is not a duration: {problem}; write it like 90s, 15m or 1h30m")]
pub struct DurationError {
    text: String,
    problem: &'static str,
}

/// Reads a duration as Go writes it, to the millisecond. Negative ones are refused.
pub fn parse_duration(text: &str) -> Result<Millis, DurationError> {
    let problem = match text.trim().parse::<kube::core::Duration>() {
        Ok(duration) if Duration::from(duration) > LONGEST => "it is over 100 years",
        Ok(duration) if !duration.is_negative() && !text.trim().is_empty() => {
            return Ok(((Duration::from(duration).as_micros() + 500) / 1000) as Millis);
        }
        Err(ParseError::Overflow) => "it is over 100 years",
        Err(ParseError::NoUnit) => "a number lacks its unit",
        Err(ParseError::InvalidUnit) => "the units are h, m, s and ms (a day is 24h)",
        _ => "it must start with a number that is not negative",
    };
    Err(DurationError {
        text: text.to_owned(),
        problem,
    })
}

pub fn duration_field(field: &str, text: &str) -> Result<Millis, FieldError> {
    parse_duration(text).map_err(|error| FieldError::new("InvalidDuration", field, error))
}

pub fn time_field(field: &str, text: &str) -> Result<Second, FieldError> {
    let time = text.trim().parse::<jiff::Timestamp>().map_err(|_| {
        FieldError::new(
            "InvalidTime",
            field,
            format!("{text:?} is not a time with an offset, like 2027-01-31T02:00:00+08:00"),
        )
    })?;
    Ok(Second::from(time) + i64::from(time.subsec_nanosecond() > 0))
}

pub fn whole_seconds(field: &str, text: &str) -> Result<Seconds, FieldError> {
    let millis = duration_field(field, text)?;
    if millis < 1000 || millis % 1000 != 0 {
        return Err(FieldError::new(
            "InvalidDuration",
            field,
            format!("{text} must be a whole number of seconds, 1s or more"),
        ));
    }
    Ok(millis / 1000)
}

/// A duration that may be unset, and else is 1s or more.
pub fn patience_field(field: &str, text: Option<&str>) -> Result<Option<Millis>, FieldError> {
    let millis = text.map(|text| duration_field(field, text)).transpose()?;
    if millis.is_some_and(|millis| millis < 1000) {
        return Err(FieldError::new(
            "InvalidDuration",
            field,
            "it must be 1s or more",
        ));
    }
    Ok(millis)
}

pub fn ttl_field(text: Option<&str>) -> Result<Option<Seconds>, FieldError> {
    let millis = text
        .map(|text| duration_field("spec.ttl", text))
        .transpose()?;
    Ok(millis.map(|millis| (millis + 999) / 1000))
}

/// The name of an object. With a slash, it would reach into another namespace or kind.
pub fn name_field(field: &str, text: &str) -> Result<Name, FieldError> {
    if text.contains('/') {
        let problem = format!("{text:?} is not a name; leave out the slash and what is before it");
        return Err(FieldError::new("InvalidName", field, problem));
    }
    Ok(text.trim().into())
}

pub fn executor_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text.trim())
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()) && url.has_host());
    let url = url.ok_or_else(|| "it must be a URL like http://10.1.2.3:9999/".to_owned())?;
    let is_plain = url.username().is_empty()
        && url.password().is_none()
        && url.query().is_none()
        && url.fragment().is_none();
    if is_plain {
        Ok(url)
    } else {
        Err("the URL must not have a user, a query or a fragment".to_owned())
    }
}

pub fn selector(field: &str, labels: &LabelSelector) -> Result<Selector, FieldError> {
    let mut requirements = Vec::new();
    for (key, value) in labels.match_labels.iter().flatten() {
        requirements.push(Requirement {
            key: key.clone(),
            values: vec![value.clone()],
            negated: false,
        });
    }
    for expression in labels.match_expressions.iter().flatten() {
        let values = expression.values.clone().unwrap_or_default();
        let negated = match (&*expression.operator, values.is_empty()) {
            ("In", false) | ("Exists", true) => false,
            ("NotIn", false) | ("DoesNotExist", true) => true,
            _ => {
                return Err(FieldError::new(
                    "InvalidSelector",
                    field,
                    "use In or NotIn with values, or Exists or DoesNotExist without",
                ));
            }
        };
        requirements.push(Requirement {
            key: expression.key.clone(),
            values,
            negated,
        });
    }
    Ok(Selector(requirements))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_form_of_duration_that_the_schema_lets_in() {
        for (text, millis) in [
            ("0", 0),
            ("90s", 90_000),
            ("1h30m", 5_400_000),
            ("30m1h", 5_400_000),
            ("1.5h30m", 7_200_000),
            ("1.5s", 1500),
            (".3s", 300),
            ("2.s", 2000),
            (" 250ms ", 250),
            ("1500µs", 2),
        ] {
            assert_eq!(parse_duration(text).unwrap(), millis, "{text}");
        }
    }

    proptest::proptest! {
        #[test]
        fn no_text_makes_the_duration_parser_panic(text in "([0-9.]{0,22}(h|m|s|ms|µs|e|-|.)){0,4}") {
            proptest::prop_assert!(parse_duration(&text).ok().is_none_or(|millis| millis >= 0));
        }
    }

    #[test]
    fn names_what_is_wrong_with_a_duration() {
        for (text, cause) in [
            ("30", "lacks its unit"),
            ("1d", "24h"),
            ("-1s", "negative"),
            ("", "number"),
            ("9999999h", "100 years"),
            ("99999999999999999999999999h", "100 years"),
        ] {
            assert!(
                parse_duration(text)
                    .unwrap_err()
                    .to_string()
                    .contains(cause),
                "{text}"
            );
        }
    }
}
