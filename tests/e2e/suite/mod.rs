//! The commands that serve a whole project.
