"""A made-up shop's API: 500 orders in memory, listed 50 to a page. `openapi.yaml` describes it.

Run it with `python examples/shop/server.py [--port 8000]`.
"""

import argparse
import random
from dataclasses import asdict, dataclass
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse
from starlette.routing import Route

from string_runtime.site.serve import listen

DESCRIPTION = Path(__file__).with_name("openapi.yaml")
ORDER_COUNT = 500
PAGE_SIZE = 50


@dataclass
class Order:
    id: int
    state: str
    days_late: int
    price: int


def make_orders() -> dict[int, Order]:
    """The same orders on every run. Most are delivered, and few are very late."""
    chance = random.Random(1)
    orders = {}
    for number in range(1, ORDER_COUNT + 1):
        [state] = chance.choices(["delivered", "open"], weights=[9, 1])
        [days_late] = chance.choices([0, 1, 2, 5, 9], weights=[70, 15, 8, 5, 2])
        [price] = chance.choices(range(5, 200))
        orders[number] = Order(number, state, days_late, price)
    return orders


async def describe(request: Request) -> FileResponse:
    return FileResponse(DESCRIPTION, media_type="application/yaml")


async def list_orders(request: Request) -> JSONResponse:
    page = request.query_params.get("page", "1")
    if not page.isdecimal() or int(page) < 1:
        raise HTTPException(400, "A page is a number from 1 up.")
    orders = list(request.app.state.orders.values())
    state = request.query_params.get("state")
    if state:
        orders = [order for order in orders if order.state == state]

    end = int(page) * PAGE_SIZE
    headers = {}
    if end < len(orders):
        next_page = request.url.include_query_params(page=int(page) + 1)
        headers["Link"] = f'<{next_page}>; rel="next"'
    return JSONResponse([asdict(order) for order in orders[end - PAGE_SIZE : end]], headers=headers)


async def refund(request: Request) -> JSONResponse:
    order = request.app.state.orders.get(request.path_params["id"])
    if order is None:
        raise HTTPException(404, "There is no such order.")
    if order.state != "delivered":
        raise HTTPException(409, f"Only a delivered order is refunded; this one is {order.state}.")
    order.state = "refunded"
    return JSONResponse(asdict(order))


def create_app() -> Starlette:
    app = Starlette(
        routes=[
            Route("/openapi.yaml", describe),
            Route("/orders", list_orders),
            Route("/orders/{id:int}/refund", refund, methods=["POST"]),
        ]
    )
    app.state.orders = make_orders()
    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Serve the example shop's API.")
    parser.add_argument("--port", type=int, default=8000)
    listen(create_app(), "127.0.0.1", parser.parse_args().port)
