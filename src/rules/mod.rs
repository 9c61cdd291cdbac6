//! What every loop does, what each protocol adds, and how answers are read. No I/O and no clock.

pub mod answer;
pub mod diff;
pub mod machine;
pub mod protocol;
pub mod rule_file;
pub mod standing;
