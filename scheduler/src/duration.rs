use crate::Millis;

const LONGEST: f64 = 100.0 * 366.0 * 86_400_000.0;

#[derive(Debug, thiserror::Error)]
#[error("{text:?} is not a duration: {problem}; write it like 90s, 15m or 1h30m")]
pub struct DurationError {
    text: String,
    problem: &'static str,
}

/// Reads a duration as Go writes it, to the millisecond. Negative ones are refused.
pub fn parse_duration(text: &str) -> Result<Millis, DurationError> {
    let fail = |problem| DurationError { text: text.to_owned(), problem };
    let is_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = text.trim();
    if rest == "0" {
        return Ok(0);
    }
    let mut total = 0.0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_number(c)).unwrap_or(rest.len()));
        let (unit, tail) = tail.split_at(tail.find(is_number).unwrap_or(tail.len()));
        let number: f64 = number.parse().map_err(|_| fail("it must start with a number that is not negative"))?;
        total += number
            * match unit {
                "h" => 3_600_000.0,
                "m" => 60_000.0,
                "s" => 1000.0,
                "ms" => 1.0,
                "us" | "µs" => 1e-3,
                "ns" => 1e-6,
                "" => return Err(fail("a number lacks its unit")),
                _ => return Err(fail("the units are h, m, s and ms (a day is 24h)")),
            };
        rest = tail;
        if rest.is_empty() {
            return if total > LONGEST { Err(fail("it is over 100 years")) } else { Ok(total.round() as Millis) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_go_durations() {
        for (text, millis) in [("0", 0), ("90s", 90_000), ("1h30m", 5_400_000), ("1.5s", 1500), (" 250ms ", 250)] {
            assert_eq!(parse_duration(text).unwrap(), millis, "{text}");
        }
    }

    #[test]
    fn names_what_is_wrong() {
        for (text, cause) in [("30", "unit"), ("1d", "24h"), ("-1s", "negative"), ("", "number"), ("9999999h", "100 years")] {
            assert!(parse_duration(text).unwrap_err().to_string().contains(cause), "{text}");
        }
    }
}
