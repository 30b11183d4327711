"""Seeded cases that are made on demand, to compare a device with the emulator."""
