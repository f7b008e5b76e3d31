//! NVIDIA's libraries, behind calls that take our types.

pub mod cublas;
pub mod cudnn;
pub mod cusolver;
pub mod nccl;
