"""A workbook on reinforcement learning. Import a subject: `from bfkit import bf, rasp, returns`."""

__version__ = "0.1.0"
