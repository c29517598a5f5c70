//! The verdicts of a verification, on recorded dumps in which a result is edited.

mod causes;
mod dumps;
mod incomplete_dumps;
mod recorded;
mod subgraphs;
