//! The table of operators, with one file for each family and one entry for each operator.
//!
//! Two names belong in one entry only if they compute the same function, since a comparison of two
//! runs treats them as the same operator. An entry's reference kernel applies to all its aliases, so
//! an alias that orders its arguments differently needs a `variant`.

mod activations;
mod attention_variants;
mod communication;
mod creation;
mod elementwise;
mod experts;
mod fused_collectives;
mod layers;
mod layout;
mod losses;
mod optimizers;
mod reductions;
mod selection;

use crate::spec::OperatorSpec;

pub(crate) fn iter_specs() -> impl Iterator<Item = &'static OperatorSpec> {
    [
        activations::OPERATORS,
        attention_variants::OPERATORS,
        communication::OPERATORS,
        creation::OPERATORS,
        elementwise::OPERATORS,
        experts::OPERATORS,
        fused_collectives::OPERATORS,
        layers::OPERATORS,
        layout::OPERATORS,
        losses::OPERATORS,
        optimizers::OPERATORS,
        reductions::OPERATORS,
        selection::OPERATORS,
    ]
    .into_iter()
    .flatten()
}
