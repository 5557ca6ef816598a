"""Impulse responses from a stream of comma-separated lines, as a board prints them on a serial port."""

import numpy as np

from chirpfix.uwb.features import Responses

LONGEST_LINE = 32_768  # bytes; 1016 magnitudes take about 5,000
# With no header, the number of cells tells the layout. These are the places of FP_IDX, RXPACC and CIR0.
LAYOUTS = {
    2 + 992: (0, 1, 2),  # at a pulse rate of 16 MHz
    2 + 1016: (0, 1, 2),  # at 64 MHz
    4 + 1016: (2, 3, 4),  # after LINK and NLOS
    15 + 1016: (2, 9, 15),  # eWINE's own
}


class LineDecoder:
    """Takes bytes in any portions. A header line, if one comes, sets the layout of the lines after it."""

    def __init__(self) -> None:
        self.dropped = 0
        self._layouts = LAYOUTS
        self._pending = b""

    def add(self, received: bytes) -> list[Responses]:
        """One single-row `Responses` for each good line that is now complete."""
        *lines, self._pending = (self._pending + received).replace(b"\r", b"\n").split(b"\n")
        if len(self._pending) > LONGEST_LINE:
            self._pending = b"?"  # spoils the rest of that line
        decoded = [self._decode(line.strip(b", \t").upper().split(b",")) for line in lines if line.strip()]
        return [response for response in decoded if response]

    def _decode(self, cells: list[bytes]) -> Responses | None:
        cells = [cell.strip() for cell in cells]
        try:
            if b"CIR0" in cells:
                self._layouts = {len(cells): (cells.index(b"FP_IDX"), cells.index(b"RXPACC"), cells.index(b"CIR0"))}
                return None
            first_path, symbols, start = self._layouts[len(cells)]
            values = np.array([[cells[first_path], cells[symbols], *cells[start:]]], float)
        except (KeyError, ValueError):
            self.dropped += 1
            return None
        response = Responses(values[:, 2:], values[:, 0], values[:, 1])
        if response.possible()[0]:
            return response
        self.dropped += 1
        return None
