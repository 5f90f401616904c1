"""Headless studies: short scripts to run, read and copy."""
