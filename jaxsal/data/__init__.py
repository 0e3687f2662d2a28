"""Data sets, their preparation, augmentation and loading."""
