"""The live map and the phone page, served by the hub. See docs/map.md."""
