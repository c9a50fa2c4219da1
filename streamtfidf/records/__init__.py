"""Records and files to documents."""
