"""The LED and the button, through the RPi.GPIO API. An anchor runs without either."""

import logging
from types import ModuleType

from chirpfix.live_messages import AnchorState
from chirpfix.site.services import NO_PIN

log = logging.getLogger(__name__)

SLOT_S = 0.125
PATTERNS: dict[AnchorState, str] = {  # one character a slot, lit at "#"
    "starting": "####....",
    "no_broker": "#.#.............",
    "listening": "#...............",
    "locked": "#",
    "fault": "#.",
}
DEBOUNCE_S = 0.3


def load_gpio() -> ModuleType | None:
    try:
        import RPi.GPIO
    except Exception as error:  # off a Pi, each implementation fails in its own way
        log.info("running without the LED and the button (%s)", error)
        return None
    return RPi.GPIO


class Panel:
    """The LED goes from its pin through a resistor to ground; the button from its pin to ground."""

    def __init__(self, gpio: ModuleType | None) -> None:
        self._gpio = gpio
        self._led_pin = self._button_pin = NO_PIN
        self._lit = False
        self._last_down_s = float("-inf")

    def use_pins(self, led_pin: int, button_pin: int) -> None:
        gpio = self._gpio
        if gpio is None or (led_pin, button_pin) == (self._led_pin, self._button_pin):
            return
        try:
            self.close()
            gpio.setmode(gpio.BCM)
            if led_pin != NO_PIN:
                gpio.setup(led_pin, gpio.OUT, initial=gpio.LOW)
                self._led_pin, self._lit = led_pin, False
            if button_pin != NO_PIN:
                gpio.setup(button_pin, gpio.IN, pull_up_down=gpio.PUD_UP)
                self._button_pin = button_pin
        except Exception as error:  # lgpio's errors share no narrower base
            log.warning("cannot use GPIO%d and GPIO%d (%s). Check led_pin and button_pin.", led_pin, button_pin, error)

    def show(self, state: AnchorState, now_s: float) -> None:
        pattern = PATTERNS[state]
        lit = pattern[int(now_s / SLOT_S) % len(pattern)] == "#"
        if self._gpio and self._led_pin != NO_PIN and lit != self._lit:
            self._gpio.output(self._led_pin, lit)
            self._lit = lit

    def newly_pressed(self, now_s: float) -> bool:
        """Polled, since RPi.GPIO's edge detection fails on current kernels."""
        if not self._gpio or self._button_pin == NO_PIN or self._gpio.input(self._button_pin):
            return False
        released_for_s, self._last_down_s = now_s - self._last_down_s, now_s
        return released_for_s > DEBOUNCE_S

    def close(self) -> None:
        pins = [pin for pin in (self._led_pin, self._button_pin) if pin != NO_PIN]
        self._led_pin = self._button_pin = NO_PIN
        if self._gpio and pins:
            self._gpio.cleanup(pins)
