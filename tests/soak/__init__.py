"""Runs the daemon in virtual machines under traffic and faults. See docs/soak.md."""
