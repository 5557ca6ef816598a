"""The error to expect from a layout, before it is built. See docs/planning.md."""
