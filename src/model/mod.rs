pub mod id;
pub mod reply;
pub mod review;
