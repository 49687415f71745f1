"""Builds a test program, runs it plain and traced, and compares the report with its header."""
