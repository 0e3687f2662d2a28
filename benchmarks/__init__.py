"""Side-by-side timings. docs/speed.md has the figures."""
