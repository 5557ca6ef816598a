"""From arrivals to fixes. Pure: it is told the time and does no I/O."""
