"""TLS towards clients, and the PROXY protocol that may come before it."""

import shutil
import socket
import ssl
import struct

import pytest

from harness import Connection, free_address, run, wait_until
from harness.metrics import read_metric

GET = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"


def with_tls(*pairs, **fields):
    return [{"address": free_address(), "tls": [pair.config for pair in pairs], **fields}]


def names_shown(daemon, authority, name):
    context = authority.client_context()
    context.check_hostname = False
    with daemon.connect(tls=context, server_name=name) as connection:
        return [value for _, value in connection.socket.getpeercert()["subjectAltName"]]


def test_upstream_learns_that_the_request_was_secure(sluice, upstream, authority):
    daemon = sluice(listen=with_tls(authority.issue()))
    body = bytes(range(256)) * 20_000
    upstream.default = lambda request: b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (
        len(request.body),
        request.body,
    )
    assert daemon.post("/", body=body, tls=authority.client_context()).body == body
    assert upstream.last.headers["X-Forwarded-Proto"] == "https"


def test_name_chooses_the_certificate(sluice, authority):
    pairs = [authority.issue("a.example"), authority.issue("*.b.example", rsa=True)]
    daemon = sluice(listen=with_tls(*pairs))
    assert names_shown(daemon, authority, "WWW.b.example") == ["*.b.example"]
    assert names_shown(daemon, authority, "a.example") == ["a.example"]
    assert names_shown(daemon, authority, "unknown.example") == ["a.example"]


def test_rsa_and_ecdsa_pairs_of_one_name_each_serve_their_clients(sluice, authority):
    others = [
        authority.issue("b.example"),
        authority.issue("a.example"),
        authority.issue("b.example", rsa=True),
    ]
    daemon = sluice(listen=with_tls(authority.issue("a.example", rsa=True), *others))
    for asked, shown in [(["-tls1_2", "-servername", "b.example"], "b"), (["-noservername"], "a")]:
        for offer, kind in [
            ("RSA-PSS+SHA256", "RSA-PSS"),
            ("ECDSA+SHA256", "ECDSA"),
            ("RSA-PSS+SHA256:ECDSA+SHA256", "ECDSA"),
        ]:
            options = ["-brief", "-sigalgs", offer, *asked]
            said = run("openssl", "s_client", "-connect", daemon.address, *options).stderr
            assert f"{shown}.example" in said and f"Signature type: {kind}" in said


def test_alpn_prefers_http2(sluice, authority):
    daemon = sluice(listen=with_tls(authority.issue()))
    for offered, chosen in [(["http/1.1", "h2"], "h2"), (["http/1.1"], "http/1.1")]:
        connection = daemon.connect(tls=authority.client_context(*offered))
        assert connection.socket.selected_alpn_protocol() == chosen


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_sessions_resume_on_any_worker(sluice, authority, version):
    pairs = [authority.issue("a.example"), authority.issue()]
    daemon = sluice(listen=with_tls(*pairs), monitor=free_address())
    context = authority.client_context()
    context.maximum_version = version
    session, resumed = None, []
    for _ in range(6):
        plain = daemon.connect().socket
        secure = context.wrap_socket(plain, server_hostname="localhost", session=session)
        with Connection(secure) as connection:
            connection.send(GET)
            assert connection.read_response().status == 200
            session = secure.session
            resumed.append(secure.session_reused)
    assert resumed == [False] + [True] * 5
    assert read_metric(daemon, "sluice_tls_handshakes_total", result="resumed") == 5


@pytest.mark.parametrize(
    "options",
    [
        ["-tls1_1", "-cipher", "ALL:@SECLEVEL=0"],
        ["-tls1_2", "-cipher", "AES128-GCM-SHA256"],
        ["-tls1_2", "-cipher", "ECDHE-RSA-AES128-SHA"],
    ],
    ids=["TLS 1.1", "no forward secrecy", "CBC"],
)
def test_weak_settings_are_refused(sluice, authority, options):
    daemon = sluice(listen=with_tls(authority.issue(rsa=True)), monitor=free_address())
    result = run("openssl", "s_client", "-connect", daemon.address, *options, check=False)
    assert result.returncode != 0 and "alert" in result.stderr
    assert read_metric(daemon, "sluice_tls_handshakes_total", result="failed") == 1


def test_plain_text_and_stalled_handshakes_are_closed(sluice, authority):
    daemon = sluice(listen=with_tls(authority.issue()), http={"header_timeout": "300ms"})
    plain, stalled = daemon.connect(), daemon.connect()
    plain.send(GET)
    stalled.send(b"\x16\x03\x01\x02\x00")
    assert b"HTTP" not in plain.read_to_end() and stalled.at_end()


def test_reload_swaps_the_pair_and_a_bad_one_keeps_the_old(sluice, authority):
    live, renewed, other = (authority.issue(name) for name in ("old", "new", "other"))
    daemon = sluice(listen=with_tls(live))
    open_client = daemon.client(tls=authority.client_context(), server_name="old")
    assert open_client.get().status == 200

    shutil.copy(renewed.cert, live.cert)
    shutil.copy(other.key, live.key)
    for result in (daemon.run("--check"), daemon.try_ctl("reload")):
        assert result.returncode == 1
        assert "listen[0].tls[0]" in result.stderr and str(live.key) in result.stderr
        assert "the key does not match the certificate" in result.stderr
    assert names_shown(daemon, authority, "any") == ["old"]

    shutil.copy(renewed.key, live.key)
    daemon.reload()
    assert names_shown(daemon, authority, "any") == ["new"]
    assert open_client.get().status == 200


def test_files_that_are_not_a_pair_are_named(sluice, authority):
    pair = authority.issue()
    locked = pair.key.with_suffix(".locked")
    run("openssl", "pkey", "-in", pair.key, "-aes128", "-passout", "pass:x", "-out", locked)
    for cert, key, cause in [
        (pair.key, pair.cert, "BEGIN CERTIFICATE"),
        (pair.cert, pair.cert, "not a PEM private key"),
        (pair.cert, locked, "without a passphrase"),
    ]:
        listen = [{"address": free_address(), "tls": [{"cert": str(cert), "key": str(key)}]}]
        result = sluice(listen=listen, start=False).run("--check")
        assert result.returncode == 1 and cause in result.stderr


def test_one_file_saved_on_windows_may_hold_key_and_chain(sluice, authority, folder):
    pair = authority.issue()
    text = pair.key.read_text() + pair.cert.read_text() + authority.cert.read_text()
    both = folder / "both.pem"
    both.write_text(text, encoding="utf-8-sig", newline="\r\n")
    daemon = sluice(
        listen=[{"address": free_address(), "tls": [{"cert": str(both), "key": str(both)}]}]
    )
    shown = run("openssl", "s_client", "-connect", daemon.address, "-showcerts").stdout
    assert shown.count("BEGIN CERTIFICATE") == 2


def test_route_redirects_to_https(sluice, upstream, authority):
    listen = [*with_tls(authority.issue()), free_address()]
    daemon = sluice(listen=listen, routes=[{"match": "/**", "redirect_https": True}])
    arguments = ["-sw", "%{http_code} %{redirect_url}", "-o", "/dev/null", "-H", "Host: a.example"]
    shown = run("curl", *arguments, f"http://{listen[1]}/Path?q=1").stdout
    assert shown.startswith("308 https://a.example") and shown.endswith("/Path?q=1")
    assert not upstream.requests
    assert daemon.get(tls=authority.client_context()).status == 200


def binary_header(command, family, payload):
    return b"\r\n\r\n\0\r\nQUIT\n" + struct.pack("!BBH", command, family, len(payload)) + payload


V4 = socket.inet_aton("203.0.113.9") + bytes(8)
V6 = socket.inet_pton(socket.AF_INET6, "2001:db8::9") + bytes(20)
PROXY_HEADERS = [
    (b"PROXY TCP4 203.0.113.9 192.0.2.1 50000 443\r\n", "203.0.113.9"),
    (b"PROXY TCP6 2001:db8::9 2001:db8::1 50000 443\r\n", "2001:db8::9"),
    (b"PROXY UNKNOWN\r\n", "127.0.0.1"),
    (binary_header(0x21, 0x11, V4 + b"\x04\x00\x01x"), "203.0.113.9"),
    (binary_header(0x21, 0x21, V6), "2001:db8::9"),
    (binary_header(0x20, 0x11, V4), "127.0.0.1"),
]


def behind_balancer(sluice, listener):
    listen = [{"address": free_address(), "proxy_protocol": True} | listener]
    return sluice(listen=listen, trusted_proxies=["127.0.0.1"], monitor=free_address())


def test_proxy_header_names_the_client(sluice, upstream):
    daemon = behind_balancer(sluice, {})
    for header, client in PROXY_HEADERS:
        for pieces in ([header + GET.encode()], [header[:3], header[3:-1], header[-1:], GET]):
            with daemon.connect() as connection:
                for piece in pieces:
                    connection.send(piece)
                assert connection.read_response().status == 200
            assert upstream.last.headers["X-Forwarded-For"] == client


def test_client_behind_a_proxy_header_cannot_name_another(sluice, upstream):
    connection = behind_balancer(sluice, {}).connect()
    connection.send(PROXY_HEADERS[0][0])
    connection.send("GET / HTTP/1.1\r\nHost: a\r\nX-Forwarded-For: 192.0.2.7\r\n\r\n")
    assert connection.read_response().status == 200
    assert upstream.last.headers["X-Forwarded-For"] == "203.0.113.9"


def test_proxy_header_may_share_a_packet_with_the_handshake(sluice, upstream, authority):
    daemon = behind_balancer(sluice, {"tls": [authority.issue().config]})
    plain = daemon.connect().socket
    plain.send(PROXY_HEADERS[0][0], socket.MSG_MORE)
    secure = authority.client_context().wrap_socket(plain, server_hostname="localhost")
    with Connection(secure) as connection:
        connection.send(GET)
        assert connection.read_response().status == 200
    assert upstream.last.headers["X-Forwarded-For"] == "203.0.113.9"


def test_missing_malformed_or_untrusted_proxy_header_closes(sluice, upstream):
    daemon = behind_balancer(sluice, {})
    bad = [b"", b"PROXY TCP4 2001:db8::9 192.0.2.1 1 2\r\n", binary_header(0x21, 0x11, b"ab")]
    for source, header in [*((None, each) for each in bad), ("127.0.0.2", PROXY_HEADERS[0][0])]:
        connection = daemon.connect(source)
        connection.send(header + GET.encode())
        assert connection.at_end()
    wait_until(lambda: read_metric(daemon, "sluice_bad_proxy_headers_total") == 4)
    assert not upstream.requests
