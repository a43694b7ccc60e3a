#!/usr/bin/python3
"""Sends five GETs at once with urllib3 to a gateway on loopback, and prints how many were never served.

The system's Python runs it, since that has Debian's urllib3.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor

import urllib3


def is_lost(port: int, method: str, path: str, retries: urllib3.Retry) -> bool:
    with urllib3.HTTPConnectionPool("127.0.0.1", port) as pool:
        try:
            return bool(pool.urlopen(method, path, retries=retries).status >= 400)
        except (urllib3.exceptions.MaxRetryError, urllib3.exceptions.ProtocolError):
            return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    parser.add_argument("path")
    parser.add_argument("--status-forcelist", type=int, action="append")
    parser.add_argument("--post", action="store_true", help="send a POST once the GETs are done")
    options = parser.parse_args()
    retries = urllib3.Retry.DEFAULT.new(status_forcelist=options.status_forcelist)
    with ThreadPoolExecutor(5) as threads:
        lost = sum(threads.map(lambda method: is_lost(options.port, method, options.path, retries), ["GET"] * 5))
    print(lost + (options.post and is_lost(options.port, "POST", options.path, retries)))


if __name__ == "__main__":
    main()
