"""paho's client, made to read many packets at a time."""

import io
from collections.abc import Callable

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode

BATCH_BYTES = 64 << 10  # then paho gets to write, and to keep the connection alive


class BatchingClient(Client):
    """paho makes five system calls a packet, and after each its thread must win the interpreter back from the solver.

    This one reads all that has come, and then calls `after_batch`, with whether that emptied the socket.
    """

    def __init__(self, client_id: str, after_batch: Callable[[bool], None]) -> None:
        super().__init__(CallbackAPIVersion.VERSION2, client_id)
        self._after_batch = after_batch
        self._unread, self._room_bytes, self._more = io.BytesIO(), 0, False

    def loop_read(self, max_packets: int = 1) -> MQTTErrorCode:
        self._unread, self._room_bytes, self._more = io.BytesIO(), BATCH_BYTES, True
        result = MQTTErrorCode.MQTT_ERR_SUCCESS
        while self._more and not result:
            result = super().loop_read()
        self._after_batch(self._room_bytes > 0)
        return result

    def _sock_recv(self, bufsize: int) -> bytes:
        if part := self._unread.read(bufsize):
            return part
        self._more = False
        if not self._room_bytes:
            raise BlockingIOError  # paho keeps the part of a packet that it has
        received = super()._sock_recv(self._room_bytes)
        self._unread, self._room_bytes, self._more = io.BytesIO(received), self._room_bytes - len(received), True
        return self._unread.read(bufsize)
