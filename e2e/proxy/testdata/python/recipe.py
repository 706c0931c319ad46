"""Sends one query twice with the recipe of docs/guides/clients.md, and prints what came of each.

Usage: python recipe.py URL QUERY
"""

import json
import sys

from gql import gql
from gql.transport.exceptions import TransportQueryError
from gql.transport.requests import RequestsHTTPTransport

from retry import execute


def send(url: str, query: str) -> str:
    try:
        execute(RequestsHTTPTransport(url), gql(query))
    except TransportQueryError as refusal:
        extensions = (refusal.errors or [])[0]["extensions"]
        return f"{extensions['code']} until {extensions.get('resetAt')}"
    return "data"


print(json.dumps([send(sys.argv[1], sys.argv[2]) for _ in range(2)]))
