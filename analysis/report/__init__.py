"""Presents results: tables for the terminal, figures and the HTML report."""
