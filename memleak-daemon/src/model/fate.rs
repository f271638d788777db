//! What became of a program that is gone.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::names::Ended;

/// The signals by which a program dies of its own fault.
const CRASHES: [&str; 7] =
    ["SIGSEGV", "SIGABRT", "SIGBUS", "SIGILL", "SIGFPE", "SIGSYS", "SIGTRAP"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fate {
    /// `exit`, `exec` or `oom`.
    pub how: Ended,
    /// When that was seen, in seconds since the Unix epoch. Zero if it is not known.
    #[serde(default)]
    pub at: f64,
    /// Of an exit, one of these is set if the kernel told.
    pub status: Option<i32>,
    pub signal: Option<String>,
}

impl Fate {
    /// `None` unless `how` is the end of the program.
    pub fn of(how: Ended, at: f64) -> Option<Self> {
        let is_gone = matches!(how, Ended::Exit | Ended::Exec | Ended::Oom);
        is_gone.then_some(Self { how, at, status: None, signal: None })
    }

    /// `crashed (SIGSEGV)`. It is not yet safe for a terminal.
    pub fn words(&self) -> String {
        match (self.how, &self.signal, self.status) {
            (Ended::Exec, ..) => "ran another program".to_owned(),
            (Ended::Oom, ..) => "was killed for lack of memory".to_owned(),
            (_, Some(signal), _) if CRASHES.contains(&&**signal) => format!("crashed ({signal})"),
            (_, Some(signal), _) => format!("was killed ({signal})"),
            (.., Some(0)) => "exited".to_owned(),
            (.., Some(status)) => format!("exited with status {status}"),
            _ => "ended".to_owned(),
        }
    }

    /// The same, with when.
    pub fn dated(&self) -> String {
        let when = (self.at > 0.0).then(|| format!(" at {}", date(self.at)));
        self.words() + &when.unwrap_or_default()
    }
}

/// In seconds since the Unix epoch.
pub fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

/// `2027-01-02 09:30:00 UTC`.
pub fn date(seconds: f64) -> String {
    // The formatter refuses years of five digits.
    let time = Duration::try_from_secs_f64(seconds.min(2.5e11)).unwrap_or_default();
    let text = humantime::format_rfc3339_seconds(UNIX_EPOCH + time).to_string();
    text.replace('T', " ").replace('Z', " UTC")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_end_of_unknown_cause_is_not_called_an_exit() {
        let fate = |status, signal: Option<&str>| {
            Fate { how: Ended::Exit, at: 86_400.0, status, signal: signal.map(Into::into) }.dated()
        };
        assert_eq!(fate(None, None), "ended at 1970-01-02 00:00:00 UTC");
        assert!(fate(Some(0), None).starts_with("exited at"));
        assert!(fate(None, Some("SIGSEGV")).starts_with("crashed (SIGSEGV) at"));
        assert!(fate(None, Some("SIGTERM")).starts_with("was killed (SIGTERM) at"));
        assert!(date(f64::MAX).starts_with("98") && date(f64::NAN).ends_with("UTC"));
    }
}
