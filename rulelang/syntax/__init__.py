"""Text to the AST. Lark's trees stay inside this package."""
