//! Record, replay and break Model Context Protocol sessions.
