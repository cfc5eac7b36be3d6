"""The commands. One that is long, or needs an extra, has a module of its own."""
