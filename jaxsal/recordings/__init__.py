"""From an eye tracker's or a headset's export to a folder data set."""
