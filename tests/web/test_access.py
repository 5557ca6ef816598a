"""Who may see and change what."""

import socket
import stat
from urllib.error import URLError

import pytest

from chirpfix.errors import ChirpfixError
from chirpfix.site.web import Floor, Web
from chirpfix.web.keys import Keys
from chirpfix_tools.provisioning.certificates import new_authority, new_server
from chirpfix_tools.simulator import scenes
from live import eventually, is_listening

REMOVAL = {"edit": "remove", "kind": "tag", "name": "tag-1"}
POSTS = ["image", "edit", "channel", "mute", "phone-link", "survey", "survey/save"]
MAP_REQUESTS = [("/api/changes", None), ("/api/image", None), *((f"/api/{path}", REMOVAL) for path in POSTS)]


def test_by_default_it_listens_on_loopback_and_keeps_its_token_private(serve, caplog):
    caplog.set_level("INFO")
    site = serve()
    assert site.origin.startswith("http://127.0.0.1:")
    assert stat.S_IMODE(site.path.with_name(".site.toml.keys").stat().st_mode) == 0o600
    assert site.origin in caplog.text and site.token not in caplog.text + site.path.read_text()


def test_a_request_without_the_token_is_refused(serve):
    site = serve()
    before = site.path.read_text()
    for secret in (None, "wrong", site.token[:-1], "caf\xe9", site.phone_key("tag-1")):
        assert {site.ask(path, body, secret)[0] for path, body in MAP_REQUESTS} == {401}
    assert site.ask("/api/phone", secret=None)[0] == site.ask("/api/phone/ping?rate=48000", secret=None)[0] == 401
    assert site.path.read_text() == before
    assert site.ask("/api/edit", REMOVAL)[0] == 200


def test_no_answer_invites_another_origin_or_a_frame(serve):
    site = serve()
    for method, path in (("GET", "/"), ("GET", "/api/changes"), ("OPTIONS", "/api/edit")):
        site.ask(path, method=method, Origin="http://localhost:1")
        assert not [name for name in site.headers if name.lower().startswith(("access-control", "set-cookie"))]
        assert "frame-ancestors 'none'" in site.headers["Content-Security-Policy"]


def test_a_phone_sees_only_its_own_tag(serve):
    site = serve(scenes.walk(seconds=30, tags=2, tags_from_s=2))
    keys = [site.phone_key(tag) for tag in ("tag-1", "tag-2")]
    site.until(lambda: all("fix" in site.ask("/api/phone", secret=key)[1] for key in keys))
    status = site.ask("/api/phone?tag=tag-2", secret=keys[0])[1]
    assert status["tag"] == "tag-1" and "tag-2" not in str(status)
    assert status["fix"]["x"] != site.ask("/api/phone", secret=keys[1])[1]["fix"]["x"]


def test_a_link_outlasts_a_restart_but_not_its_tag(serve):
    site = serve()
    token, key = site.token, site.phone_key("tag-1")
    site.map.close()
    site.open_map()
    assert site.token == token and site.ask("/api/phone", secret=key)[0] == 200
    site.ask("/api/edit", REMOVAL)
    assert site.ask("/api/edit", {"edit": "tag", "name": "tag-1", "new": True})[0] == 200
    assert site.ask("/api/phone", secret=key)[0] == 401


def test_beyond_loopback_there_is_no_map_without_a_certificate_and_then_only_https(serve, chirpfix):
    site = serve(web=Web(listen="0.0.0.0", host="localhost", port=0))
    assert site.map.server.link is None and "chirpfix provision" in site.map.server.problem
    chirpfix("provision", site.path)
    eventually(lambda: site.map.server.link)
    with pytest.raises(URLError, match="CERTIFICATE_VERIFY_FAILED"):
        site.ask("/api/changes")
    site.trusted = site.path.with_name("site-secrets") / "ca.crt"
    assert site.ask("/api/changes")[0] == 200 and site.ask("/api/changes", secret=None)[0] == 401
    assert site.ask("/api/phone-link", {"name": "tag-1"})[1]["url"].startswith(f"{site.origin}/phone#")


@pytest.mark.parametrize("source", ["own", "systemd"])
def test_it_uses_the_certificate_that_it_is_given(serve, tmp_path, monkeypatch, source):
    authority = new_authority("elsewhere")
    pair = new_server(authority, ["localhost"])
    for name, content in {
        "ca.crt": authority.certificate,
        "server.crt": pair.certificate,
        "server.key": pair.key,
    }.items():
        (tmp_path / name).write_bytes(content)
    if source == "systemd":
        monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    own = {"certificate": "server.crt", "key": "server.key"} if source == "own" else {}
    site = serve(web=Web(listen="0.0.0.0", host="localhost", port=0, **own))
    site.trusted = tmp_path / "ca.crt"
    assert site.ask("/api/changes")[0] == 200


def test_a_busy_port_or_a_reader_that_never_reads_does_not_stop_the_hub(serve):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        port = squatter.getsockname()[1]
        site = serve(web=Web(port=port))
        site.run(1)
        assert f"port {port} (Address already in use)" in site.map.server.problem
    eventually(lambda: site.map.server.link)
    with socket.create_connection(("127.0.0.1", port)) as stalled:
        stalled.sendall(
            f"GET /api/changes HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {site.token}\r\n\r\n".encode() * 20
        )
        site.until(lambda: "fix" in [kind for kind, *_ in site.ask("/api/changes")[1]["changes"]])
    site.path.write_text(site.path.read_text().replace("[web]", "[web]\nenabled = false"))
    site.until(lambda: not is_listening(port))


def test_bad_requests_get_a_reason_and_change_nothing(serve):
    site = serve(floors={"ground": Floor(image="gone.png")})
    before = site.path.read_text()
    for path, body, reason in [
        ("/api/edit", b"{", "cannot read"),
        ("/api/edit", b" " * 70_000, "at most 64 KiB"),
        ("/api/edit", {"edit": "tag", "name": "TAG-1", "new": True}, "exists already"),
        ("/api/edit", {"edit": "tag", "name": "tag-1", "height": 120}, "divide centimetres"),
        ("/api/edit", {"edit": "zone", "name": "z", "new": True, "corners": [[0, 0], [1, 1], [1, 0], [0, 1]]}, "cross"),
        ("/api/edit", {"edit": "floor", "name": "ground", "areas": [], "image": "../other.png"}, "bare name"),
        ("/api/edit", {"edit": "floor", "name": "ground", "areas": [], "image": ".site.toml.keys"}, "bare name"),
        ("/api/image", b"<svg/>", "not a PNG"),
        ("/api/image?floor=ground", None, "gone.png: No such file"),
        ("/api/channel", {"name": "a1/#"}, "no anchor"),
        ("/api/survey/save", {}, "Run one first"),
    ]:
        status, answer = site.ask(path, body)
        assert status == 400 and reason in answer["problem"]
    assert site.path.read_text() == before
    site.hub.set_muted(True)
    assert "Unmute" in site.ask("/api/survey", {"name": "main"})[1]["problem"]


def test_an_edit_never_overwrites_a_file_that_someone_is_mending(serve):
    site = serve()
    site.path.write_text(broken := site.path.read_text() + "\n[zones.half\n")
    assert "not valid TOML" in site.ask("/api/edit", REMOVAL)[1]["problem"] and site.path.read_text() == broken


def test_a_link_that_cannot_be_saved_is_not_given_out_and_ends_no_other(tmp_path, monkeypatch):
    def full(*_, **__):
        raise ChirpfixError("no space")

    keys = Keys(tmp_path / "site.toml")
    saved = keys.phone_key("badge")
    monkeypatch.setattr("chirpfix.web.keys.write_atomically", full)
    for tag, renew in [("badge", True), ("new", False), ("new", False)]:
        with pytest.raises(ChirpfixError):
            keys.phone_key(tag, renew)
    assert keys.tag_of(saved) == "badge"
