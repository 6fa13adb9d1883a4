"""Loopback servers, a raw HTTP client and a launcher for the real binary."""
