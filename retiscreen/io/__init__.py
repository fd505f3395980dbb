"""Files, archives, tables, bundles, and the one writer of output folders."""
