"""Support for editors: a language server, and syntax highlighting."""
