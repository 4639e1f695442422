//! Our own client: scripted scenarios, and recorded requests sent again.

pub(crate) mod junit;
