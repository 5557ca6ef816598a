"""A tag as a GPS receiver: its fixes as NMEA on a serial port."""
