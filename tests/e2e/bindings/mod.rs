//! The library, import and completions.
