"""The `subpixel` command. The engine loads only once a command runs, so help is instant."""
