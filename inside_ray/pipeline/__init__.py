"""Ray sessions, resources and plans."""
