//! The local web page that shows cassettes.
