//! How a cassette departs from another, or from a contract.
