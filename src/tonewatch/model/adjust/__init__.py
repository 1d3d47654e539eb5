"""From scored articles to readings: sums, and the corrections for copies, outlets and weekdays."""
