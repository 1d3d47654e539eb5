"""Stories and outlet framing: frames in, frames out, with no SQL, clock, network or printing."""
