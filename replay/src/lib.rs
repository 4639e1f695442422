//! Internal to mcpreel: matching, the player, faults and the verdict
