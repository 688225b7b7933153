//! How often something must happen for a check to pass.

use serde::{Deserialize, Serialize};

/// A range of counts, written as `0`, `1+` or `2-5`. The default is once or more.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Times {
    /// The least.
    pub min: usize,
    /// The most, if there is a limit.
    pub max: Option<usize>,
}

impl Times {
    /// Once or more.
    pub const SOME: Self = Self { min: 1, max: None };
    /// Not at all.
    pub const NEVER: Self = Self { min: 0, max: Some(0) };

    pub(super) fn of_presence(is_wanted: bool) -> Self {
        if is_wanted { Self::SOME } else { Self::NEVER }
    }

    pub(super) fn allows(self, count: usize) -> bool {
        count >= self.min && self.max.is_none_or(|max| count <= max)
    }

    /// Puts the range into words around a participle: "used", "not used", "used 2-5 times".
    pub(super) fn describe(self, done: &str) -> String {
        match self {
            Self::SOME => done.to_owned(),
            Self::NEVER => format!("not {done}"),
            Self { min: 1, max: Some(1) } => format!("{done} exactly once"),
            _ => format!("{done} {} times", String::from(self)),
        }
    }
}

impl Default for Times {
    fn default() -> Self {
        Self::SOME
    }
}

impl From<Times> for String {
    fn from(Times { min, max }: Times) -> Self {
        match max {
            None => format!("{min}+"),
            Some(max) if max == min => min.to_string(),
            Some(max) => format!("{min}-{max}"),
        }
    }
}

impl TryFrom<String> for Times {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let number = |part: &str| {
            part.trim().parse().map_err(|_| format!("{text:?} is not a count such as 0, 1+ or 2-5"))
        };
        if let Some(min) = text.strip_suffix('+') {
            return Ok(Self { min: number(min)?, max: None });
        }
        let (min, max) = text.split_once('-').unwrap_or((&text, &text));
        Ok(Self { min: number(min)?, max: Some(number(max)?) })
    }
}
