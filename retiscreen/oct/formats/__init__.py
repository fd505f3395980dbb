"""Readers of OCT files, one a family. Each gives `Pages`: B-scans as stored, and what the file says of them."""
