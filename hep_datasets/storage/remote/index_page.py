"""Reading a web server's index page as the listing of a folder."""

from html.parser import HTMLParser
from urllib.parse import unquote, urljoin, urlsplit

from hep_datasets.storage.remote.store import Entry


class _LinkCollector(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.links: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        for key, value in attrs:
            if tag == "a" and key == "href" and value:
                self.links.append(value)


def linked_entries(address: str, page: str) -> dict[str, Entry]:
    """The links of the page at `address` that lead one level down, by name."""
    collector = _LinkCollector()
    collector.feed(page)
    base = urlsplit(address)
    base_folder = unquote(base.path).rstrip("/")
    entries = {}
    for link in collector.links:
        try:
            target = urlsplit(urljoin(address, link))
        except ValueError:
            continue
        folder, _, name = unquote(target.path).rstrip("/").rpartition("/")
        if name and target.netloc == base.netloc and folder == base_folder:
            entries[name] = Entry(is_folder=target.path.endswith("/"))
    return entries
