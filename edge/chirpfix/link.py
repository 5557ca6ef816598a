"""One program's link to the broker: typed messages in and out, with limits, and reconnection."""

import logging
import secrets
import socket
import ssl
import sys
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

import msgspec
from paho.mqtt.client import Client, MQTTMessage

from chirpfix.connection import Connection
from chirpfix.errors import ChirpfixError
from chirpfix.live_messages import Online
from chirpfix.mqtt_client import BatchingClient

log = logging.getLogger(__name__)
T = TypeVar("T")
Clock = Callable[[], float]

KEEPALIVE_S = 5  # a dead network is noticed within twice this, which also bounds what waits to be sent
RETRY_S = 2
REPEAT_ONLINE_S = 5.0  # the longest that another process's last will stands
ONLINE = msgspec.json.encode(Online(online=True))
PATIENCE_S = 15  # longer than a connection attempt and its TLS handshake can take
INBOX_MESSAGES = 10_000  # about three seconds of a 200-anchor site
INBOX_BYTES = 32 << 20
BUSY_PER_S, GATHER_S = 300, 0.005  # above this rate, messages gather a moment, since each waking costs as much as one
LARGEST_MESSAGE_BYTES = 16 << 10  # an arrival with all its features is under 4 KiB
LARGEST_SITE_BYTES = 8 << 20
MOST_PER_S = 200  # on one topic; a room's air carries far fewer pings


@dataclass(frozen=True, slots=True)
class Received(Generic[T]):
    topic: str
    message: T
    at_s: float  # when it came off the network, on the link's clock
    retained: bool  # the broker kept it from before this subscription


@dataclass(frozen=True)
class _Subscription:
    decode: Callable[[Any], Any]
    handler: Callable[[Received[Any]], None]
    largest_bytes: int
    most_per_s: int


class Link:
    """Handlers run inside `deliver`, on the caller's thread, so the services need no locks.

    Everything goes at QoS 0, since a late position is worth nothing. Retained state is sent again on each connection.
    """

    def __init__(self, connection: Connection, online_topic: str | None = None, clock: Clock = time.monotonic) -> None:
        self.topics = connection.topics
        self.clock = clock
        self.dropped: Counter[str] = Counter()
        self.connected = False
        self.problem: str | None = None  # why there is no connection
        self._connection = connection
        self._online_topic = online_topic
        self._seen_online, self._repeat_online_s = False, float("-inf")
        self._subscriptions: dict[str, list[_Subscription]] = {}
        self._retained: dict[str, bytes] = {}
        self._inbox: deque[tuple[_Subscription, Received[bytes]]] = deque()
        self._inbox_bytes = 0
        self._second, self._this_second = 0, Counter[str]()
        self._admitted_this_second = self._admitted_last_second = 0
        self._acknowledged = 0
        self._changed = threading.Condition()
        self._client = self._make_client()

    def __enter__(self) -> Self:
        """Connects in the background, and keeps trying."""
        if self._online_topic:
            self.subscribe(self._online_topic, bytes, self._on_own_online)
            self.publish(self._online_topic, ONLINE, retain=True)
        address = self._connection.address
        self._client.connect_async(address.host, address.port, KEEPALIVE_S)
        self._client.loop_start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._online_topic:
            self.publish(self._online_topic, Online(online=False), retain=True)
            self.settle(RETRY_S)
        self.connected = False
        self._client.on_disconnect = None
        self._client.disconnect()
        self._client.loop_stop()

    def require_connection(self) -> None:
        """Waits for the first attempt, and raises its problem if it fails."""
        with self._changed:
            self._changed.wait_for(lambda: self.connected or self.problem, PATIENCE_S)
            if not self.connected:
                raise ChirpfixError(self.problem or self._explain(TimeoutError("no answer")))

    def subscribe(
        self,
        topic_filter: str,
        kind: type[T],
        handler: Callable[[Received[T]], None],
        *,
        largest_bytes: int = LARGEST_MESSAGE_BYTES,
        most_per_s: int = MOST_PER_S,
    ) -> None:
        """`kind` is the type that the JSON must have, or `bytes` for the bare payload."""
        decode: Callable[[bytes], Any] = bytes if kind is bytes else msgspec.json.Decoder(kind).decode
        with self._changed:
            sharing = self._subscriptions.setdefault(topic_filter, [])
            sharing.append(_Subscription(decode, handler, largest_bytes, most_per_s))
            self._client.message_callback_add(topic_filter, lambda _, __, message: self._admit(sharing, message))
            if self.connected:
                self._client.subscribe(topic_filter)

    def publish(self, topic: str, message: object, *, retain: bool = False) -> None:
        """Never waits. Bytes go as they are, and empty retained bytes clear a topic; anything else goes as JSON."""
        payload = message if isinstance(message, bytes) else msgspec.json.encode(message)
        with self._changed:
            if retain:
                self._retained[topic] = payload
            if self.connected:
                self._client.publish(topic, payload, retain=retain)
            elif not retain:
                self.dropped["no_broker"] += 1

    def deliver(self, timeout_s: float = 0) -> float:
        """Waits for a message, then handles all that have come. Returns the time up to which that is complete."""
        with self._changed:
            self._changed.wait_for(lambda: self._inbox, timeout_s)
            batch, now_s = list(self._inbox), self.clock()
            self._inbox.clear()
            self._inbox_bytes = 0
        for subscription, raw in batch:
            try:
                message = subscription.decode(raw.message)
            except (ValueError, msgspec.MsgspecError, RecursionError) as error:
                if not self.dropped["malformed"]:
                    log.warning("dropped a message on %r: %.200s. Further ones are only counted.", raw.topic, error)
                self.dropped["malformed"] += 1
            else:
                subscription.handler(Received(raw.topic, message, raw.at_s, raw.retained))
        self._stay_online(now_s)
        return now_s

    def settle(self, timeout_s: float = PATIENCE_S) -> bool:
        """One round trip: afterwards the broker has all that was published, and what it had sent is in the inbox."""
        with self._changed:
            _, awaited = self._client.unsubscribe(f"{self.topics.root}/nothing")
            self._changed.wait_for(lambda: self._acknowledged == awaited or not self.connected, timeout_s)
            return self._acknowledged == awaited

    def broker_certificate(self) -> dict[str, Any] | None:
        opened = self._client.socket()
        return opened.getpeercert() if isinstance(opened, ssl.SSLSocket) else None

    def drops(self) -> dict[str, int]:
        with self._changed:
            return dict(self.dropped)

    def _on_own_online(self, received: Received[bytes]) -> None:
        self._seen_online = received.message == ONLINE

    def _stay_online(self, now_s: float) -> None:
        """The last will of an earlier run, or of a namesake, can come at any time.

        So `online` is repeated until it is read back: for ever by an anchor, which may not read it, but seldom by the
        hub, whose subscribers take it for a restart.
        """
        topic = self._online_topic
        if topic and self._retained.get(topic) == ONLINE and not self._seen_online and now_s >= self._repeat_online_s:
            self._repeat_online_s = now_s + REPEAT_ONLINE_S
            self.publish(topic, ONLINE, retain=True)

    def _make_client(self) -> Client:
        connection = self._connection
        client = BatchingClient(f"chirpfix-{secrets.token_hex(7)}", self._after_batch)
        client.reconnect_delay_set(1, RETRY_S)
        if connection.user is not None:
            client.username_pw_set(connection.user, connection.password)
        if connection.address.tls:
            try:
                client.tls_set_context(ssl.create_default_context(cadata=connection.ca))
            except (ssl.SSLError, TypeError) as error:
                raise ChirpfixError('the connection file\'s "ca" is no certificate. Paste in its PEM text.') from error
        if self._online_topic:
            client.will_set(self._online_topic, msgspec.json.encode(Online(online=False)), retain=True)
        client.on_socket_open = _send_at_once
        client.on_connect = lambda _, __, flags, reason, properties: self._on_answer(reason)
        # paho passes no error to this callback, but calls it while handling one.
        client.on_connect_fail = lambda *_: self._on_loss(self._explain(sys.exception()))
        client.on_disconnect = lambda *_: self._on_loss(self.problem or self._explain(None))
        client.on_unsubscribe = lambda _, __, mid, *___: self._on_acknowledged(mid)
        return client

    def _on_answer(self, reason: Any) -> None:
        if reason.is_failure:
            who = f'user "{self._connection.user}"' if self._connection.user else "a client with no password"
            advice = 'Give a current connection file from "chirpfix provision".'
            self._on_loss(f"the broker at {self._connection.address} refused {who} ({reason}). {advice}")
            return
        with self._changed:
            for topic_filter in self._subscriptions:
                self._client.subscribe(topic_filter)
            for topic, payload in self._retained.items():
                self._client.publish(topic, payload, retain=True)
            self.connected, self.problem = True, None
            self._changed.notify_all()
        log.info("connected to the broker at %s", self._connection.address)

    def _on_loss(self, problem: str) -> None:
        with self._changed:
            self.connected, self.problem = False, problem
            self._changed.notify_all()

    def _on_acknowledged(self, mid: int) -> None:
        with self._changed:
            self._acknowledged = mid
            self._changed.notify_all()

    def _admit(self, subscriptions: list[_Subscription], raw: MQTTMessage) -> None:
        """Floods are stopped here, before they can push others' messages out of the inbox."""
        if not raw.payload:
            return  # someone cleared a retained topic
        with self._changed:
            now_s, topic = self.clock(), raw.topic
            if int(now_s) != self._second:
                self._second, self._this_second = int(now_s), Counter()
                self._admitted_last_second, self._admitted_this_second = self._admitted_this_second, 0
            self._this_second[topic] += 1
            for subscription in subscriptions:
                if len(raw.payload) > subscription.largest_bytes:
                    self.dropped["oversized"] += 1
                elif self._this_second[topic] > subscription.most_per_s:
                    self.dropped["flooding"] += 1
                else:
                    self._inbox.append((subscription, Received(topic, bytes(raw.payload), now_s, raw.retain)))
                    self._inbox_bytes += len(raw.payload)
                    self._admitted_this_second += 1
            while len(self._inbox) > INBOX_MESSAGES or self._inbox_bytes > INBOX_BYTES:
                self._inbox_bytes -= len(self._inbox.popleft()[1].message)
                self.dropped["backlog"] += 1

    def _after_batch(self, socket_empty: bool) -> None:
        with self._changed:
            self._changed.notify_all()
        if socket_empty and self._admitted_last_second > BUSY_PER_S:
            time.sleep(GATHER_S)

    def _explain(self, error: BaseException | None) -> str:
        broker = f"the broker at {self._connection.address}"
        if isinstance(error, ssl.SSLCertVerificationError):
            cause = error.verify_message.rstrip(".")
            return f'{broker} is not trusted ({cause}). Check the date here, and the connection file\'s host and "ca".'
        if error is None or isinstance(error, ssl.SSLError | ConnectionResetError):
            return (
                f'{broker} closed the connection. Check that it runs, and whether it expects "mqtts://" or "mqtt://".'
            )
        cause = getattr(error, "strerror", None) or str(error)
        return f'cannot reach {broker} ({cause}). Check the address, or start it: "sudo systemctl start mosquitto".'


def _send_at_once(client: Client, userdata: object, opened: Any) -> None:
    with suppress(OSError):  # the peer may already have gone, which paho will report
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
