"""One typed, frozen configuration."""
