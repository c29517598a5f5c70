//! The id of a step within its run.

use std::{fmt, str::FromStr};

/// Identifies one iteration of one rank in one execution. Its string form is `r0-i2`, `r0-i2-e1` in
/// the second execution, or `r0-constants`. Steps sort by rank, execution and iteration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StepId {
    pub rank: u32,
    /// The index of the job execution among those that wrote to the same directory.
    pub execution: u32,
    /// `None` for the constants, which apply to every iteration.
    pub iteration: Option<u32>,
}

impl fmt::Display for StepId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.iteration {
            Some(iteration) => write!(f, "r{}-i{iteration}", self.rank)?,
            None => write!(f, "r{}-constants", self.rank)?,
        }
        if self.execution > 0 { write!(f, "-e{}", self.execution) } else { Ok(()) }
    }
}

impl FromStr for StepId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse_field = |field: &str, prefix: char| field.strip_prefix(prefix)?.parse().ok();
        let parse = || {
            let mut fields = text.splitn(3, '-');
            let rank = parse_field(fields.next()?, 'r')?;
            let iteration = match fields.next()? {
                "constants" => None,
                field => Some(parse_field(field, 'i')?),
            };
            let execution = fields.next().map_or(Some(0), |field| parse_field(field, 'e'))?;
            Some(Self { rank, execution, iteration })
        };
        parse().ok_or("expected a step id such as r0-i2, r0-i2-e1 or r0-constants")
    }
}

crate::impl_serde_as_string!(StepId, "r0-i2", "^r[0-9]+-(i[0-9]+|constants)(-e[0-9]+)?$");
