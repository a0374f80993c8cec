"""A certificate authority that lives for one run."""

import ipaddress
import itertools
import ssl
from dataclasses import dataclass
from pathlib import Path

from harness.process import Word, run


@dataclass(frozen=True)
class Certificate:
    cert: Path
    key: Path

    @property
    def config(self) -> dict[str, str]:
        """An item of a listener's `tls` list."""
        return {"cert": str(self.cert), "key": str(self.key)}


def _alternative_name(name: str) -> str:
    try:
        return f"IP:{ipaddress.ip_address(name)}"
    except ValueError:
        return f"DNS:{name}"


class Authority:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._numbers = itertools.count()
        self._root = self._create("Sluice test authority", rsa=False)
        self.cert = self._root.cert

    def issue(self, *names: str, rsa: bool = False) -> Certificate:
        """A new P-256 or RSA pair, by default for localhost and its addresses."""
        names = names or ("localhost", "127.0.0.1", "::1")
        return self._create(
            names[0],
            *("-CA", self._root.cert, "-CAkey", self._root.key),
            *("-addext", "basicConstraints=CA:FALSE"),
            *("-addext", f"subjectAltName={','.join(map(_alternative_name, names))}"),
            rsa=rsa,
        )

    def client_context(self, *protocols: str) -> ssl.SSLContext:
        """Trusts this authority alone, and offers `protocols` by ALPN."""
        context = ssl.create_default_context(cafile=self.cert)
        if protocols:
            context.set_alpn_protocols(protocols)
        return context

    def _create(self, subject: str, *options: Word, rsa: bool) -> Certificate:
        stem = self._folder / f"certificate-{next(self._numbers)}"
        pair = Certificate(stem.with_suffix(".pem"), stem.with_suffix(".key"))
        algorithm = ["rsa:2048"] if rsa else ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        request = ["openssl", "req", "-x509", "-noenc", "-days", "2", "-subj", f"/CN={subject}"]
        run(*request, "-newkey", *algorithm, "-out", pair.cert, "-keyout", pair.key, *options)
        return pair
