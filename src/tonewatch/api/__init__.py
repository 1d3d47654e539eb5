"""The public functions: frames in, frames out, and no store."""
