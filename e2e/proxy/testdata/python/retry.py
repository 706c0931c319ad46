import random
import time
from typing import Any

from gql import Client, GraphQLRequest
from gql.transport.exceptions import TransportQueryError
from gql.transport.requests import RequestsHTTPTransport

MAX_WAIT_SECONDS = 60


def execute(transport: RequestsHTTPTransport, request: GraphQLRequest) -> dict[str, Any]:
    client = Client(transport=transport)
    for _ in range(3):
        try:
            return client.execute(request)
        except TransportQueryError:
            headers = transport.response_headers
            wait = headers.get("retry-after", "") if headers else ""
            if not wait.isdigit() or int(wait) > MAX_WAIT_SECONDS:
                raise
            time.sleep(int(wait) + random.random())
    return client.execute(request)
