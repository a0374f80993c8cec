"""How sluiced reads its configuration: --check, failed start-ups and the command line."""

import gzip
import os

import pytest

from harness import BUILD, ROOT, Reply, free_address, is_listening, run

CREATE = {"per": "address", "kind": "rolling", "rate": "2/min"}
BAD_RATE = [{"match": "/a", "limits": {"create": CREATE | {"rate": "ten/min"}}}]


def check(path, *arguments):
    return run(BUILD / "sluiced", "--config", path, "--check", *arguments, check=False)


@pytest.mark.parametrize("name", ["endpoints", "guessing", "quota", "tiers"])
def test_an_example_passes_the_check_and_nothing_is_created(folder, name):
    path = folder / "site.json"
    path.write_bytes((ROOT / "examples" / f"{name}.json").read_bytes())
    result = check(path)
    assert result.returncode == 0 and "warning" not in result.stderr
    assert os.listdir(folder) == ["site.json"]


@pytest.mark.parametrize("arguments", [["--check"], []])
def test_a_bad_value_is_named_and_nothing_starts(sluice, arguments):
    daemon = sluice(routes=BAD_RATE, start=False)
    result = daemon.run(*arguments)
    assert result.returncode == 1
    assert (
        f'{daemon.config_path}: routes[0].limits.create.rate: "ten/min" is not a rate; '
        'write it like "10/min" or "1/15s"'
    ) in result.stderr
    assert not (daemon.folder / "state").exists()


@pytest.mark.parametrize(
    "text, message",
    [
        (b"", "it is empty"),
        (b'{"lisen": []}', 'did you mean "listen"?'),
        (b'{"shadow": true, "Shadow": false}', "is repeated"),
        (b'{\n"shadow": true\n"workers": 1}', "line 3"),
        ("{}".encode("utf-16"), "save the file as UTF-8"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(folder, text, message):
    (folder / "site.json").write_bytes(text)
    result = check(folder / "site.json")
    assert result.returncode == 1
    assert "site.json" in result.stderr and message in result.stderr


def test_a_missing_file_and_a_folder_are_named(folder):
    assert 'gone.json": No such file or directory' in check(folder / "gone.json").stderr
    assert "Is a directory" in check(folder).stderr


@pytest.mark.parametrize(
    "unit, count, message",
    [(b" ", 64 << 20, "larger than 8 MiB"), (b"[", 1 << 20, "nest more than 32 deep")],
)
def test_a_file_past_a_bound_is_refused_within_a_cap_on_memory_and_time(
    folder, unit, count, message
):
    path = folder / "site.json"
    path.write_bytes(gzip.compress(unit * count, compresslevel=1))
    # ASan reserves terabytes of addresses, so the cap on memory is its own.
    result = run(
        *["prlimit", "--cpu=5", BUILD / "sluiced", "--config", path, "--check"],
        check=False,
        environment={"ASAN_OPTIONS": "max_allocation_size_mb=32"},
    )
    assert result.returncode == 1 and message in result.stderr


def test_the_check_warns_of_a_route_that_is_never_reached(sluice):
    result = sluice(routes=[{"match": "/**"}, {"match": "/a"}], start=False).run("--check")
    assert result.returncode == 0
    assert 'routes[1]: "/a" is never reached' in result.stderr


@pytest.mark.parametrize("url", ["reddis://:hunter2@127.0.0.1", "redis://:hunter2@127.0.0.1:port"])
def test_a_bad_redis_url_fails_the_check_without_showing_its_password(sluice, url):
    result = sluice(redis={"url": url}, start=False).run("--check")
    assert result.returncode == 1 and "redis.url" in result.stderr
    assert "hunter2" not in result.stdout + result.stderr


def test_a_reload_refuses_a_redis_url_that_the_next_start_would(sluice):
    daemon = sluice()
    daemon.configure(redis={"url": "reddis://:hunter2@127.0.0.1"}, shadow=True)
    result = daemon.try_ctl("reload")
    assert result.returncode == 1 and "redis.url" in result.stderr
    assert "hunter2" not in result.stderr + daemon.log
    assert not daemon.ctl_json("status")["shadow"]


def test_the_command_line_replaces_the_files_addresses(sluice, upstream):
    daemon = sluice(start=False)
    written, given = daemon.address, free_address()
    daemon.configure(upstream=[free_address()])
    daemon.start("--listen", given, "--upstream", upstream.address)
    assert not is_listening(written)
    daemon.config["listen"] = [given]
    assert daemon.get("/").status == 200


def test_a_file_saved_on_windows_in_another_case_is_enforced(sluice):
    daemon = sluice(routes=[{"match": "post /a", "limits": {"create": CREATE}}], start=False)
    head, routes = daemon.config_path.read_text().split('"routes"')
    text = f'{head}"Routes"{routes.upper()}'.replace("\n", " \r\n\r\n")
    daemon.config_path.write_bytes(text.encode("utf-8-sig"))
    daemon.start()
    assert [daemon.post("/a").status for _ in range(3)] == [200, 200, 429]


def test_the_guessing_example_counts_only_misses(sluice, upstream):
    daemon = sluice("guessing")
    with daemon.client() as client:
        assert {client.request("GET", "/real").status for _ in range(30)} == {200}
        upstream.script(*[Reply(404)] * 20)
        assert {client.request("GET", f"/guess{i}").status for i in range(20)} == {404}
        assert client.request("GET", "/real").status == 429
    assert daemon.get("/real", source="127.0.0.2").status == 200
