"""Windows, the state-space model and its checks: arrays and frames in, frames out."""
