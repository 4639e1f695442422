"""A user's browser, which follows redirects: `browser.py [NAME=VALUE] URL`. It puts VALUE in the last one's query."""

import sys
from urllib.parse import parse_qsl, urlencode, urlsplit
from urllib.request import HTTPRedirectHandler, ProxyHandler, build_opener

*changes, address = sys.argv[1:]


class Redirects(HTTPRedirectHandler):
    def redirect_request(self, request, body, code, message, headers, location):
        parts = urlsplit(location)
        query = dict(parse_qsl(parts.query)) | dict(change.split("=") for change in changes)
        location = parts._replace(query=urlencode(query)).geturl()
        return super().redirect_request(request, body, code, message, headers, location)


build_opener(ProxyHandler({}), Redirects).open(address, timeout=60).read()
