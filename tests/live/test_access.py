"""Who gets in, and what becomes of a client that sends nonsense."""

import json
import socket
import subprocess
import time
import urllib.error
import urllib.request
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
from gymnasium.spaces import Box
from live_fleet import LINE, PATIENCE, Rig, until
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

import fleetlearn as fl
from fleetlearn.robots.spaces import Spaces

HELLO = {"type": "hello", "protocol": 1, "hz": 20, "spaces": Spaces(*LINE.values()).to_json()}
STEP = {"type": "step", "number": 1, "observation": np.float32([0]).tobytes()}
NAN = np.float32([np.nan]).tobytes()
HUGE = {"type": "Box", "shape": [10**6, 10**6], "dtype": "float32", "low": [0], "high": [1]}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """One server for all these tests, with a robot that must come to no harm."""
    with Rig(tmp_path_factory.mktemp("live")) as rig:
        rig.serve(frozen=True, stall_seconds=0, origins=["https://fleet.example"])
        rig.bystander = rig.arm("bystander", extras={"proposal": [0.5]})
        yield rig


def refusal(rig, route, token, *messages, **options):
    """Send these over a plain WebSocket, and return why the server then closed it."""
    codec = msgspec.msgpack if route == "robot" else msgspec.json
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    address = f"{rig.url.replace('http', 'ws')}/{route}"
    with connect(
        address, additional_headers=headers, proxy=None, max_queue=None, **options
    ) as link:
        heard = []
        with pytest.raises(ConnectionClosed) as closed:  # noqa: PT012
            for message in messages:
                link.send(codec.encode(message) if isinstance(message, dict) else message)
            while True:
                heard.append(codec.decode(link.recv(PATIENCE)))
        heard += [codec.decode(late) for late in _rest(link)]
    assert closed.value.rcvd.code == 4000
    rig.bystander.await_mode("policy")
    return heard[-1]["reason"]


def _rest(link):
    try:
        yield from link
    except ConnectionClosed:
        return


def get(rig, path, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        return opener.open(urllib.request.Request(rig.url + path, headers=headers))
    except urllib.error.HTTPError as response:
        return response


def test_only_the_health_check_and_the_page_are_open(fleet):
    robot = fleet.tokens.issue("robot", "r")

    statuses = [get(fleet, path).status for path in ("/health", "/", "/metrics", "/.tokens.json")]

    assert statuses == [200, 200, 401, 404]
    assert get(fleet, "/metrics", robot).status == 401
    assert "default-src 'self'" in get(fleet, "/").headers["Content-Security-Policy"]


def test_prometheus_can_read_the_metrics(fleet):
    fleet.bystander.next_commands()

    text = get(fleet, "/metrics", fleet.tokens.issue("monitor", "m")).read().decode()

    families = {family.name: family for family in text_string_to_metric_families(text)}
    assert families["fleetlearn_steps"].samples[0].value >= 4
    assert sum(sample.value for sample in families["fleetlearn_robots"].samples) >= 1


@pytest.mark.parametrize(
    ("route", "role", "reason"),
    [
        ("robot", None, "missing, wrong or revoked"),
        ("operator", None, "missing, wrong or revoked"),
        ("operator", "robot", "for the role robot"),
        ("operator", "monitor", "for the role monitor"),
        ("robot", "operator", "for the role operator"),
    ],
)
def test_each_socket_needs_a_token_of_its_own_role(fleet, route, role, reason):
    assert reason in refusal(fleet, route, role and fleet.tokens.issue(role, "someone"))


def test_a_page_from_another_origin_is_refused_even_with_a_token(fleet):
    token = fleet.tokens.issue("operator", "someone")

    reasons = [
        refusal(fleet, "operator", token, "{", origin=origin)
        for origin in ("http://other.example", "null", "https://fleet.example", fleet.url)
    ]

    assert ["another origin" in reason for reason in reasons] == [True, True, False, False]


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        ([b"\xc1"], "malformed"),
        (["text"], "malformed"),
        ([b"\x82\xa4type\xa5hello\xa1x" + b"\x91" * 100_000 + b"\x00"], "malformed"),
        ([STEP], "must be hello"),
        ([HELLO | {"protocol": 2}], "protocol 1, not 2"),
        ([HELLO | {"hz": 50}], "50 Hz, but the fleet at 20 Hz"),
        ([HELLO | {"spaces": {"observation": HUGE}}], "too large"),
        ([HELLO | {"spaces": {"observation": 3}}], "cannot be read"),
        ([HELLO | {"handover_speed": [1]}], "handover_speed, unlike the fleet"),
        ([HELLO, HELLO], "only once"),
        ([HELLO, STEP | {"observation": NAN}], "observation is not finite"),
        ([HELLO, STEP | {"observation": bytes(8)}], "2 numbers, not 1"),
        ([HELLO, STEP | {"proposal": NAN}], "proposal is not finite"),
        ([HELLO, STEP | {"frame": b"<svg onload=x>"}], "not a JPEG"),
        ([HELLO, STEP | {"last": {"executed": True, "reward": np.nan}}], "reward"),
    ],
)
def test_a_bad_message_drops_that_robot_alone(fleet, messages, reason):
    assert reason in refusal(fleet, "robot", fleet.tokens.issue("robot", "bad"), *messages)


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        (['{"type": "input", "robot": 0, "tick": 0, "action": [NaN]}'], "malformed"),
        (['{"type": "input", "robot": 0, "tick": 0, "action": [0, 0]}'], "2 numbers, not 1"),
        (['{"type": "reboot"}'], "reboot"),
        ([json.dumps({"type": "discard", "note": "x" * 70_000})], "65,536 bytes"),
    ],
)
def test_a_bad_message_drops_that_operator_alone(fleet, messages, reason):
    assert reason in refusal(fleet, "operator", fleet.tokens.issue("operator", "bad"), *messages)


def test_an_operator_who_sends_too_fast_is_dropped(fleet, monkeypatch):
    now = time.monotonic()
    monkeypatch.setattr("fleetlearn.live.door.time", SimpleNamespace(monotonic=lambda: now))
    burst = ['{"type": "input", "robot": 0, "tick": 0}'] * 1001

    reason = refusal(fleet, "operator", fleet.tokens.issue("operator", "bad"), *burst)

    assert "500 messages a second" in reason


def test_a_robot_of_another_shape_hears_why(fleet):
    arm = fleet.arm("wide", action_space=Box(-2, 2, (1,)))

    assert "action space Box(-2.0, 2.0" in str(until(lambda: arm.error))


def test_other_joint_names_are_refused(rig):
    rig.serve(frozen=True)
    rig.arm("left", action_names=["elbow"])

    assert "['wrist'], but the fleet ['elbow']" in str(rig.arm("b", action_names=["wrist"]).error)


def test_a_revoked_robot_is_stopped_and_no_file_holds_a_token(rig, cli):
    token = cli("token", rig.out, robot="arm").out.strip()
    rig.serve(frozen=True)
    with fl.Robot(rig.url, token=token, stop=list, hz=20, **LINE) as robot:
        until(lambda: robot.ask([0], proposal=[1]).action is not None)
        assert cli("token", rig.out).out == "robot\tarm\n"

        cli("token", rig.out, revoke="arm")

        with pytest.raises(fl.FleetlearnError, match="revoked"):
            until(lambda: robot.ask([0]) is None)
    rig.close()
    rig.server.conclude()
    files = [path for path in rig.out.rglob("*") if path.is_file()]
    assert rig.out / "report.html" in files
    assert not any(token.encode() in path.read_bytes() for path in files)


def test_listening_beyond_loopback_needs_tls(rig):
    with pytest.raises(fl.FleetlearnError, match="--certificate, or add --insecure"):
        rig.serve(host="0.0.0.0")
    assert not rig.out.exists()


def test_a_port_in_use_is_named(rig):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with pytest.raises(fl.FleetlearnError, match=f"port {port}: Address already in use"):
            rig.serve(port=port)


def test_over_tls_a_client_checks_the_certificate(rig, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext"
    names = "subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), names, "-keyout", key, "-out", certificate], check=True)
    rig.serve(frozen=True, certificate=certificate, key=key)

    assert "not trusted" in str(rig.arm("wary").error)
    assert rig.arm(ca=certificate, extras={"proposal": [1]}).await_mode("policy")
