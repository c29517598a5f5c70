//! The two sides of a comparison.

use dump_api::message;
use dump_core::FileError;
use std::ops::{Index, IndexMut};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// The run under examination.
    Target,
    Reference,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Target, Self::Reference];

    pub fn opposite(self) -> Self {
        match self {
            Self::Target => Self::Reference,
            Self::Reference => Self::Target,
        }
    }

    /// Marks an error in a file of the reference, since both sides have the same relative paths.
    pub fn annotate_error(self, mut error: FileError) -> FileError {
        if self == Self::Reference {
            let context = message!("compare.error.in_reference", "%{inner} (in the reference)");
            error.error = error.error.with_context(context);
        }
        error
    }
}

/// One value for each side. The derived ordering compares the target's value first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sides<T> {
    pub target: T,
    pub reference: T,
}

impl<T> Sides<T> {
    pub fn new(target: T, reference: T) -> Self {
        Self { target, reference }
    }

    pub fn from_fn(mut get_value: impl FnMut(Side) -> T) -> Self {
        Self::new(get_value(Side::Target), get_value(Side::Reference))
    }

    pub fn as_ref(&self) -> Sides<&T> {
        Sides::new(&self.target, &self.reference)
    }

    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Sides<U> {
        Sides::new(convert(self.target), convert(self.reference))
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> + Clone {
        [&self.target, &self.reference].into_iter()
    }

    pub fn are_equal(&self) -> bool
    where
        T: PartialEq,
    {
        self.target == self.reference
    }
}

impl<T> Sides<Option<T>> {
    /// Returns both values, or `None` if either is missing.
    pub fn transpose(self) -> Option<Sides<T>> {
        Some(Sides::new(self.target?, self.reference?))
    }

    /// Whether both values are known and unequal.
    pub fn are_known_to_differ(&self) -> bool
    where
        T: PartialEq,
    {
        self.target.is_some() && self.reference.is_some() && self.target != self.reference
    }
}

impl<T> From<[T; 2]> for Sides<T> {
    fn from([target, reference]: [T; 2]) -> Self {
        Self { target, reference }
    }
}

impl<T> From<Sides<T>> for [T; 2] {
    fn from(sides: Sides<T>) -> Self {
        [sides.target, sides.reference]
    }
}

impl<T> Index<Side> for Sides<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        match side {
            Side::Target => &self.target,
            Side::Reference => &self.reference,
        }
    }
}

impl<T> IndexMut<Side> for Sides<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        match side {
            Side::Target => &mut self.target,
            Side::Reference => &mut self.reference,
        }
    }
}
