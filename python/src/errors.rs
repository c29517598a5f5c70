//! Converts errors to the exceptions of `dumpscope/errors.py`.

use dump_engine::Error;
use dump_engine::formatting::escape_control_characters;
use pyo3::{PyErr, PyTypeInfo, import_exception};
use std::fmt::Display;

import_exception!(dumpscope.errors, DumpscopeError);
import_exception!(dumpscope.errors, DumpNotFoundError);
import_exception!(dumpscope.errors, InvalidArgumentError);
import_exception!(dumpscope.errors, InvalidSliceError);
import_exception!(dumpscope.errors, TensorNotFoundError);
import_exception!(dumpscope.errors, UnreadableFileError);

/// A message can have names from a dump, and a traceback goes to a terminal.
pub fn create_exception<T: PyTypeInfo>(error: impl Display) -> PyErr {
    PyErr::new::<T, _>(escape_control_characters(&format!("{error:#}")).into_owned())
}

pub fn convert_error(error: Error) -> PyErr {
    match error {
        Error::DumpNotFound(_) => create_exception::<DumpNotFoundError>(error),
        Error::Unreadable(_) => create_exception::<UnreadableFileError>(error),
        Error::NotFound(_) => create_exception::<TensorNotFoundError>(error),
        Error::InvalidRequest(_) | Error::TooLarge(_) => {
            create_exception::<InvalidArgumentError>(error)
        }
        Error::Unwritable { .. } | Error::Cancelled | Error::ThreadPool(_) => {
            create_exception::<DumpscopeError>(error)
        }
    }
}
