//! Recording, replaying and faults over stdio.
