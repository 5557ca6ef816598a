"""Reading Bluetooth tables, and comparing ways to locate from them."""
