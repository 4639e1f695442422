//! The commands that serve a whole project.

mod wrap;
