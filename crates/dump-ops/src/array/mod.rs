//! A lazy array of float64 values, each with a bound on the error that a correct kernel may have.
//!
//! A reference kernel combines a few primitives as NumPy code would. Each primitive propagates the
//! bound (a running error analysis) and knows its derivative, so a composite kernel needs neither
//! an error analysis nor a backward pass of its own. Evaluation is by region, in blocks of constant
//! size, so memory use does not depend on the size of a tensor.

pub mod arithmetic;
pub mod functions;
pub mod gradient;
pub mod indexing;
pub mod layout;
pub mod node;
pub mod precision;
pub mod product;
pub mod reduction;
pub mod region;
pub mod simd;
pub mod window;
