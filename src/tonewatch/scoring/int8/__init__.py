"""DeBERTa-v3 in 8-bit integers, for processors that multiply them twice as fast as bf16."""
