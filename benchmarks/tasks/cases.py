"""The tasks, which are model-written. `TUNING` is for trying ideas, and `TEST` for figures."""

# ruff: noqa: E501

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel


@dataclass(frozen=True)
class Task:
    kind: str
    request: str
    tools: str
    """The names of the methods of `World` that the agent has."""
    says: Sequence[str] = ()
    """What the final answer must contain."""
    does: Sequence[tuple[Any, ...]] = ()
    """Exactly the changes that must be made, in any order."""
    returns: BaseModel | None = None


class Weather(BaseModel):
    """The weather in a city."""

    city: str
    celsius: int


class Order(BaseModel):
    """An order's state."""

    order_id: int
    status: str


class Count(BaseModel):
    """A number that was asked for."""

    count: int


class Place(BaseModel):
    """Where something is."""

    location: str


_SHOP = "find_customer list_orders order_status track_parcel"
_DESK = "find_customer list_orders refund_order cancel_order"
_INFO = "get_weather exchange_rate check_stock search_articles"
_OFFICE = "find_room book_room find_phone send_text"
_HOME = "set_light set_thermostat get_weather"
_OPS = "start_export job_status read_log restart_host"
_LIBRARY = "find_book book_details branch_address reserve_book renew_loan"

# fmt: off
TEST = [
    Task("one call", "Find order 412.", _SHOP, ["shipped"]),
    Task("one call", "How many blue mugs are left?", _INFO, ["14"]),
    Task("one call", "Search articles: whales, limit 3.", _INFO, does=[("search_articles", "whales", 3)]),
    Task("one call", "Switch off the kitchen light.", _HOME, does=[("set_light", "kitchen", False)]),

    Task("two calls", "List the orders of customer C-881, then get that order's status.", _SHOP, ["delayed"]),
    Task("two calls", "What is the status of customer C-204's order?", _SHOP, ["packed"]),
    Task("two calls", "Get the tracking code of order 412 and tell me where the parcel is.", _SHOP, ["Hamburg"]),
    Task("two calls", "Look up the order of customer C-577 and refund it.", _DESK, does=[("refund_order", 7743)]),
    Task("two calls", "Customer C-204 has one order. Find it and cancel it.", _DESK, does=[("cancel_order", 6318)]),
    Task("two calls", "Find a room for 4 people and book it.", _OFFICE, does=[("book_room", "r-12")]),
    Task("two calls", "Look up the number of reception and text them that the lift is stuck.", _OFFICE, does=[("send_text", "555-0142")]),
    Task("two calls", "Export the invoices table, then check the job and tell me how many rows it has.", _OPS, ["940"]),
    Task("two calls", "Read the log of the billing service and restart the host that is failing.", _OPS, does=[("restart_host", "node-47")]),
    Task("two calls", "We are 15 people. Get us a meeting room and make the booking.", _OFFICE, does=[("book_room", "r-40")]),

    Task("three calls", "Find the customer kiosk@example.org, list their orders, and get that order's status.", _SHOP, ["delayed"]),
    Task("three calls", "What is the status of the order placed by gym@example.org?", _SHOP, ["delivered"]),
    Task("three calls", "List the orders of customer C-204, get that order's tracking code, and say where the parcel is.", _SHOP, ["Porto"]),
    Task("three calls", "Find the customer cafe@example.org, look up their order and refund it.", _DESK, does=[("refund_order", 6318)]),
    Task("three calls", "The customer with the email kiosk@example.org wants their only order cancelled. Please do that.", _DESK, does=[("cancel_order", 5207)]),

    Task("parallel", "What is the weather in Oslo and Madrid?", _INFO, ["4", "27"]),
    Task("parallel", "Give me the temperature in Lima, Cairo and Dublin.", _INFO, ["19", "35", "11"]),
    Task("parallel", "How many teapots and how many trays are in stock?", _INFO, ["37", "62"]),
    Task("parallel", "What is the status of orders 412 and 7743?", _SHOP, ["shipped", "delivered"]),
    Task("parallel", "Turn the hall light on and the garage light off.", _HOME, does=[("set_light", "hall", True), ("set_light", "garage", False)]),
    Task("parallel", "Cancel order 5207 and refund order 412.", _DESK, does=[("cancel_order", 5207), ("refund_order", 412)]),
    Task("parallel", "Restart the hosts node-11 and node-12.", _OPS, does=[("restart_host", "node-11"), ("restart_host", "node-12")]),

    Task("failure", "What is the exchange rate from EUR to JPY?", _INFO, ["163.2"]),
    Task("failure", "Get the USD to CHF rate. If the service fails, try again.", _INFO, ["0.87"]),
    Task("failure", "Set the thermostat to 21 degrees.", _HOME, does=[("set_thermostat", 21)]),
    Task("failure", "Check job J-77 until it has finished, and tell me its number of rows.", _OPS, ["513"]),
    Task("failure", "How many rows did job J-77 export?", _OPS, ["513"]),

    Task("missing value", "Please refund my order.", _DESK),
    Task("missing value", "I want to cancel an order.", _DESK),
    Task("missing value", "Restart the host.", _OPS),
    Task("missing value", "Where is my parcel?", _SHOP),

    Task("structured", "What is the weather in Oslo?", _INFO, returns=Weather(city="Oslo", celsius=4)),
    Task("structured", "How warm is it in Hanoi?", _HOME, returns=Weather(city="Hanoi", celsius=31)),
    Task("structured", "Get the status of order 6318.", _SHOP, returns=Order(order_id=6318, status="packed")),
    Task("structured", "How many kettles are in stock?", _INFO, returns=Count(count=23)),
    Task("structured", "Get the tracking code of order 5207, then find where the parcel is.", _SHOP, returns=Place(location="Lyon")),
]

TUNING = [
    Task("one call", "Renew loan 311.", _LIBRARY, does=[("renew_loan", 311)]),
    Task("two calls", "Find the book Dracula and reserve it.", _LIBRARY, does=[("reserve_book", "b-19")]),
    Task("two calls", "How many pages does your copy of Emma have?", _LIBRARY, ["474"]),
    Task("two calls", "Look up which branch holds book B-19, and give me its address.", _LIBRARY, ["Mill Lane"]),
    Task("three calls", "Find Ulysses, see which branch holds it, and get that branch's address.", _LIBRARY, ["Quay Road"]),
    Task("parallel", "Renew loans 120 and 121.", _LIBRARY, does=[("renew_loan", 120), ("renew_loan", 121)]),
    Task("parallel", "What are the addresses of branches BR-2 and BR-5?", _LIBRARY, ["Mill Lane", "Quay Road"]),
    Task("failure", "Renew loan 955.", _LIBRARY, does=[("renew_loan", 955)]),
    Task("failure", "Please extend loan 971, and retry if it does not work.", _LIBRARY, does=[("renew_loan", 971)]),
    Task("missing value", "Please renew my loan.", _LIBRARY),
    Task("missing value", "Reserve a book for me.", _LIBRARY),
    Task("structured", "How many pages has book B-72?", _LIBRARY, returns=Count(count=732)),
]
# fmt: on
