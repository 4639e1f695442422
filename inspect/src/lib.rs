//! Internal to mcpreel: reports made from cassettes
