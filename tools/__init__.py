"""Programs that make the shipped models' extra training images, and their cards' pictures."""
