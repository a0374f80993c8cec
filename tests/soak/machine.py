"""A QEMU guest. Its two links end in a namespace that has no other, so it has no route out.

The front link faces the clients and is filtered. The back link carries commands, the upstream's
traffic and Redis's. The guest's side of both is set up by guest/init.
"""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import ROOT, Namespace, Process, connect, is_listening, wait_until
from harness.process import Word

FRONT_IP, FRONT_IP6 = "198.51.100.1", "2001:db8::1"
HOST_BACK_IP = "192.0.2.254"
SHELL_ADDRESS = "192.0.2.1:23"

# A client may take any address of these.
CLIENT_NETWORKS = ["198.18.0.0/15", "2001:db8:1::/48"]

# Verifying the filter takes an emulated guest many seconds, and a busy host multiplies that.
COMMAND_PATIENCE_S = 300

# virtio-net refuses native XDP while the host may hand it merged or unsummed packets.
NO_OFFLOADS = "guest_csum=off,guest_tso4=off,guest_tso6=off,guest_ecn=off,guest_ufo=off"

KERNEL_ARGUMENTS = [
    "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests",
    # On a busy host an emulated guest misjudges the TSC's rate, and fails the timer's self-test.
    "tsc=unstable no_timer_check",
    # Merging pages in the background raises a process's memory by megabytes, as a leak would.
    "transparent_hugepage=never",
]

COMPLAINT = re.compile(
    r"^<[0-3]>|WARNING:|BUG:|Oops|Call Trace|segfault|traps:|Out of memory|unregister_netdevice"
)


class Machine:
    def __init__(self, host: Namespace) -> None:
        self.host = host

    def run(self, script: str) -> str:
        """Returns what a shell script prints in the guest. It must succeed."""
        with connect(SHELL_ADDRESS, namespace=self.host, timeout=COMMAND_PATIENCE_S) as shell:
            shell.send(f'(set -e\n{script}\n) </dev/null 2>&1; printf "\\n$?"; exit\n')
            output, _, status = shell.read_to_end().decode(errors="replace").rpartition("\n")
        assert status == "0", f"{script[:200]!r} exited with {status} in the guest:\n{output}"
        return output

    def write(self, path: str, text: str) -> None:
        self.run(f"cat >{path} <<'END'\n{text}\nEND")

    def read_numbers(self, script: str) -> dict[str, float]:
        lines = (line.split() for line in self.run(script).splitlines())
        return {name: float(number) for name, number in lines}

    def take_complaints(self) -> list[str]:
        """The errors, warnings and crashes that the kernel has logged since the last call."""
        return [line for line in self.run("dmesg -r -c").splitlines() if COMPLAINT.search(line)]


def _mac(link: int) -> str:
    return f"52:54:00:00:00:0{link}"


def _wire(host: Namespace) -> None:
    for tap in ("tap0", "tap1"):
        host.ip(f"tuntap add {tap} mode tap", f"link set {tap} up")
    host.add_addresses("tap0", "198.51.100.254/24", "2001:db8::fe/64")
    host.add_addresses("tap1", f"{HOST_BACK_IP}/24")
    host.ip(*(f"route add local {network} dev lo" for network in CLIENT_NETWORKS))
    with host.entered():
        Path("/proc/sys/net/ipv6/ip_nonlocal_bind").write_text("1")


def _qemu(kernel: str, kvm: bool) -> list[Word]:
    files = ROOT / "build/kernels" / kernel
    command: list[Word] = ["qemu-system-x86_64", "-nodefaults", "-no-reboot", "-display", "none"]
    command += ["-accel", "kvm", "-cpu", "host"] if kvm else ["-accel", "tcg"]
    command += ["-smp", 2, "-m", 1024, "-serial", "stdio", "-append", " ".join(KERNEL_ARGUMENTS)]
    command += ["-kernel", files / "vmlinuz", "-initrd", files / "initramfs"]
    for link in (0, 1):
        command += ["-netdev", f"tap,id=link{link},ifname=tap{link},script=no,downscript=no"]
        device = f"virtio-net-pci,netdev=link{link},mac={_mac(link)},romfile=,{NO_OFFLOADS}"
        command += ["-device", device]
    return command


@contextmanager
def boot(kernel: str, kvm: bool, console: Path) -> Iterator[Machine]:
    with Namespace("soak") as host:
        _wire(host)
        with Process(host.command(*_qemu(kernel, kvm)), console) as qemu:
            wait_until(
                lambda: "the guest is up" in qemu.log or not qemu.running,
                f"the guest to boot; see {console}",
                COMMAND_PATIENCE_S,
            )
            assert qemu.running, f"the guest did not boot:\n{qemu.log}"
            # A link that has lost its carrier forgets its neighbours, so this waits for the guest.
            for address in (FRONT_IP, FRONT_IP6):
                host.ip(f"neighbour replace {address} lladdr {_mac(0)} dev tap0 nud permanent")
            machine = Machine(host)
            qemu.wait_until(lambda: is_listening(SHELL_ADDRESS, host), "the guest's shell")
            machine.run(f"date -s @{time.time():.0f}; dmesg -c >/run/boot.log")
            yield machine
