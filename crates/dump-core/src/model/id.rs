//! Typed indices into one [`CallTable`](super::CallTable). Both sort in execution order.

macro_rules! define_table_id {
    ($(#[$documentation:meta])* $name:ident) => {
        $(#[$documentation])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $name {
            #[inline]
            pub fn from_index(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

define_table_id! {
    /// A call's index in its table. [`CallKey`](super::CallKey) identifies it across steps.
    CallId
}

define_table_id! {
    /// A tensor's index in its table. [`TensorKey`](super::TensorKey) identifies it across steps.
    TensorId
}
