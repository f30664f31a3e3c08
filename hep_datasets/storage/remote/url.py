"""The parts of a URL, and the form of it that may be shown and stored."""

import hashlib
import re
from dataclasses import dataclass, replace
from urllib.parse import quote, unquote

WEB = ("http", "https")
_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]{0,30}://"
# A colon that starts no port starts a password, which may hold an unescaped slash as AWS secrets do. S3 has no ports.
_USERINFO = (
    r"""[^/?\s]*@|(?:(?<=s3://)[^/\s:@]+:[^@\s]|[^/?\s:@\[]*:(?!\d+(?:[/?\s'":,)]|$)|\s))[^@\n]*@"""
)
_URL = re.compile(rf"({_SCHEME})({_USERINFO})?([^/?#]*)(.*)", re.DOTALL)
_USERINFO_IN_TEXT = re.compile(rf"({_SCHEME})(?:{_USERINFO})")
_QUERY_IN_TEXT = re.compile(rf"""{_SCHEME}(?:(?!://)[^\n"?#])*[?#][^\s"<>]*[^\s"'<>:,.)}}\]]""")
_CHAIN = re.compile(r"\A[\w+.-]+::|::[\w+.-]+://")
_DIGEST = re.compile(r"~[0-9a-f]{16}")
# By their standards these grant access and never choose the content, so renewing one gives the same file.
_ONLY_ACCESS = re.compile(
    r"x-amz-(algorithm|credential|date|expires|security-token|signature|signedheaders)"
    r"|x-goog-(algorithm|credential|date|expires|signature|signedheaders)"
    r"|awsaccesskeyid|signature|expires|key-pair-id|authz|access_token|delegation|user\.name|xrd\..*",
    re.IGNORECASE,
)


@dataclass(frozen=True, repr=False)
class Url:
    scheme: str
    userinfo: str
    host: str
    """With the port."""
    path: str
    query: str

    @classmethod
    def parse(cls, text: str) -> "Url":
        found = _URL.fullmatch(text)
        assert found, "not a URL"
        scheme, rest = found[1][:-3].lower(), found[4]
        if scheme in WEB:
            path, _, query = rest.partition("#")[0].partition("?")
        else:  # here a lone ? is a wildcard
            path, query, *_ = [*re.split(r"\?(?=&?[\w.-]+=)", rest, maxsplit=1), ""]
        return cls(scheme, (found[2] or "")[:-1], found[3], path, query)

    def __repr__(self) -> str:
        """Without credentials. Any query may hold one, so a digest stands for the part that may choose the file."""
        query = "&".join(
            item
            for item in self.query.split("&")
            if not _ONLY_ACCESS.fullmatch(item.partition("=")[0])
        )
        if query and not _DIGEST.fullmatch(query):
            query = f"~{hashlib.sha256(query.encode(errors='replace')).hexdigest()[:16]}"
        return replace(self, userinfo="", query=query).whole

    @property
    def whole(self) -> str:
        """With credentials."""
        userinfo, query = self.userinfo and f"{self.userinfo}@", self.query and f"?{self.query}"
        return f"{self.scheme}://{userinfo}{self.host}{self.path}{query}"

    @property
    def login(self) -> tuple[str, str]:
        user, _, password = self.userinfo.partition(":")
        return unquote(user), unquote(password)

    @property
    def name(self) -> str:
        name = self.path.rstrip("/").rpartition("/")[2]
        return unquote(name) if self.scheme in WEB else name

    @property
    def parent(self) -> "Url":
        return replace(self, path=self.path.rpartition("/")[0])

    def below(self, path: str) -> "Url":
        """With the same credentials. XRootD wants two slashes between the host and an absolute path."""
        base = self.path.rstrip("/") or ("/" if self.scheme == "root" else "")
        return replace(self, path=f"{base}/{path.lstrip('/')}")

    def child(self, name: str) -> "Url":
        return self.below(quote(name) if self.scheme in WEB else name)

    def scrubbed(self, text: str) -> str:
        """Also without this URL's secrets where they stand alone, as in a server's answer."""
        secrets = {self.userinfo, self.userinfo.partition(":")[2], self.query}
        secrets |= {item.partition("=")[2] for item in self.query.split("&")}
        text = redacted(text)
        for secret in sorted(secrets | set(map(unquote, secrets)), key=len, reverse=True):
            text = text.replace(secret, "***") if len(secret) > 3 else text
        return text


def is_url(text: str) -> bool:
    return bool(re.match(_SCHEME, text))


def is_chain(text: str) -> bool:
    """Whether this is fsspec's `zip://a::https://b`."""
    return "://" in text and bool(_CHAIN.search(text))


def redacted(text: str) -> str:
    """`text` with the credentials taken out of every URL in it."""
    return _QUERY_IN_TEXT.sub(
        lambda found: str(Url.parse(found[0])), _USERINFO_IN_TEXT.sub(r"\1", text)
    )
