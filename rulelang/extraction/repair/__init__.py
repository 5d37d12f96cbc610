"""The smallest changes to the user's theory that make it fit the labels."""
