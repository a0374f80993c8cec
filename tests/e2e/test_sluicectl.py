"""The command line itself: help, mistakes, completion and the manual. No daemon runs."""

import re
import shlex

import pytest

from harness import BUILD, run

SLUICECTL = BUILD / "sluicectl"

COMMANDS = (
    "status,top,reload,explain,shadow,account set,account show,account list,account remove,"
    "account import,account export,key add,key list,key revoke,limit list,limit set,limit reset,"
    "usage show,usage reset,ban add,ban remove,ban list,ban import,allow add,allow remove,"
    "allow list,completion"
).split(",")


@pytest.fixture
def ctl(folder):
    environment = {"SLUICE_SOCKET": str(folder / "absent.sock")}
    return lambda *words: run(SLUICECTL, *words, check=False, environment=environment)


def test_help_and_the_manual_list_every_command(ctl):
    overview = ctl("--help")
    page = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", input=ctl("manual").stdout)
    assert (overview.returncode, page.stderr) == (0, "")
    for command in COMMANDS:
        assert re.search(rf"^  {command}  ", overview.stdout, re.MULTILINE)
        assert f"sluicectl {command}" in page.stdout or command == "status"


def test_every_example_in_the_manual_is_good_usage(ctl):
    examples = re.findall(r"^sluicectl(?! \\- )([^|<\n]*)", ctl("manual").stdout, re.MULTILINE)
    assert len(examples) > len(COMMANDS)
    for example in examples:
        result = ctl(*shlex.split(example.replace("\\-", "-")))
        assert result.returncode in (0, 1), result.stderr


@pytest.mark.parametrize("words", ["ban add --help", "help ban add", "ban -h"])
def test_help_for_a_command_has_its_options_and_an_example(ctl, words):
    result = ctl(*words.split())
    assert result.returncode == 0
    assert "sluicectl ban add PREFIX [--for TIME] [--reason TEXT]" in result.stdout
    assert "  sluicectl ban add 198.51.100.0/24" in result.stdout


def test_version(ctl):
    assert re.fullmatch(r"sluicectl \d+\.\d+\.\d+\n", ctl("--version").stdout)


@pytest.mark.parametrize(
    "words, complaint",
    [
        ("stauts", 'did you mean "status"?'),
        ("bans list", 'did you mean "ban"?'),
        ("account sett acme", 'did you mean "account set"?'),
        ("ban add 192.0.2.1 --resaon x", 'did you mean "--reason"?'),
        ("ban", "sluicectl ban remove PREFIX"),
        ("ban add", "the prefix is missing"),
        ("ban add 192.0.2.1 10m", "too many arguments"),
        ("ban add 192.0.2.1 --for", "--for needs"),
        ("ban add 192.0.2.1 --reason --for 1h", "--reason needs"),
        ("ban add 192.0.2.1 --for 1h --for 2h", "given twice"),
        ("ban list --plan pro", "does not take --plan"),
        ("account set acme", "needs --plan"),
        ("limit set links --rate 1/s", "needs --plan, --account, --route or --kernel"),
        ("limit set links --plan pro", "needs --rate or --burst"),
        ("limit set links --plan pro --kernel --rate 1/s", "only one of --plan or --kernel"),
        ("explain GET /", "needs --address or --key"),
        ("completion csh", "bash zsh fish"),
    ],
)
def test_bad_usage_exits_2_and_says_what_to_type(ctl, words, complaint):
    result = ctl(*words.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert complaint in result.stderr


def test_a_missing_socket_is_named_and_the_option_beats_the_environment(ctl, folder):
    result = ctl("status")
    assert result.returncode == 1
    assert f"{folder}/absent.sock" in result.stderr and "start sluiced" in result.stderr
    assert f"{folder}/other.sock" in ctl(f"--socket={folder}/other.sock").stderr
    assert f"{folder} is not a socket" in ctl(f"--socket={folder}").stderr


def offered_by_bash(script, line):
    words = shlex.join(line.split(" "))
    ask = f"COMP_WORDS=({words}); COMP_CWORD={line.count(' ')}; _sluicectl; echo ${{COMPREPLY[*]}}"
    return run("bash", "--norc", "-c", script + ask).stdout.split()


def offered_by_zsh(script, line):
    """Outside a terminal zsh has no completion system, so its two calls are recorded."""
    calls = 'compdef() { :; }; compadd() { shift; print -l -- ${(M)@:#"$PREFIX"*}; }\n'
    words = line.split(" ")
    ask = f"words=({shlex.join(words)}); CURRENT={len(words)}; PREFIX='{words[-1]}'; _sluicectl"
    return run("zsh", "-f", "-c", calls + script + ask).stdout.split()


def offered_by_fish(script, line):
    return run("fish", "--no-config", "-c", f"{script}complete -C '{line}'").stdout.split()


@pytest.mark.parametrize(
    "shell, offered",
    [("bash", offered_by_bash), ("zsh", offered_by_zsh), ("fish", offered_by_fish)],
)
def test_completion_offers_commands_verbs_and_options(ctl, shell, offered):
    script = ctl("completion", shell).stdout
    assert offered(script, "sluicectl acc") == ["account"]
    assert set(offered(script, "sluicectl --socket x key ")) == {"add", "list", "revoke"}
    assert offered(script, "sluicectl ban add 192.0.2.1 --rea") == ["--reason"]
    assert offered(script, "sluicectl ban add 192.0.2.1 --for ") == []
    assert offered(script, "sluicectl completion zs") == ["zsh"]
