"""Mock tools. Each is a method of `World`, which holds what they look up and what they changed."""

from dataclasses import dataclass, field
from typing import Any


class ToolFailure(Exception):
    """What the model is told in place of a result."""


def _find(table: dict[Any, Any], key: Any) -> Any:
    found = table.get(key.lower().strip() if isinstance(key, str) else key)
    if found is None:
        raise ToolFailure(f"Nothing was found for {key!r}.")
    return found


_WEATHER = {
    "oslo": (4, "rain"),
    "madrid": (27, "sun"),
    "lima": (19, "fog"),
    "cairo": (35, "sun"),
    "dublin": (11, "wind"),
    "hanoi": (31, "storm"),
}
_ORDERS = {
    412: ("shipped", "TRK-7731"),
    5207: ("delayed", "TRK-2096"),
    6318: ("packed", "TRK-5540"),
    7743: ("delivered", "TRK-8812"),
}
_PARCELS = {"trk-7731": "Hamburg", "trk-2096": "Lyon", "trk-5540": "Porto", "trk-8812": "Ghent"}
_CUSTOMERS = {"kiosk@example.org": "C-881", "cafe@example.org": "C-204", "gym@example.org": "C-577"}


@dataclass
class World:
    done: list[tuple[Any, ...]] = field(default_factory=list)
    """Every change that was made, as the tool's name and its arguments."""
    _attempts: dict[tuple[str, Any], int] = field(default_factory=dict)

    def _attempt(self, *key: Any) -> int:
        self._attempts[key] = self._attempts.get(key, 0) + 1
        return self._attempts[key]

    def _change(self, *change: Any) -> dict[str, Any]:
        self.done.append(tuple(x.lower().strip() if isinstance(x, str) else x for x in change))
        return {"ok": True}

    def get_weather(self, city: str) -> Any:
        """Get the current weather in a city."""
        celsius, sky = _find(_WEATHER, city.split(",")[0])
        return {"city": city, "celsius": celsius, "sky": sky}

    def exchange_rate(self, base: str, quote: str) -> Any:
        """Get the exchange rate between two currencies, given by their codes."""
        if self._attempt("rate", base) == 1:
            raise ToolFailure("The request timed out. Try again.")
        return {"rate": _find({"eurjpy": 163.2, "usdchf": 0.87}, base + quote)}

    def find_customer(self, email: str) -> Any:
        """Find a customer's id by email address."""
        return {"customer_id": _find(_CUSTOMERS, email)}

    def list_orders(self, customer_id: str) -> Any:
        """List the ids of a customer's orders."""
        return {"order_ids": [_find({"c-881": 5207, "c-204": 6318, "c-577": 7743}, customer_id)]}

    def order_status(self, order_id: int) -> Any:
        """Get the status of an order, and its tracking code."""
        status, code = _find(_ORDERS, order_id)
        return {"order_id": order_id, "status": status, "tracking_code": code}

    def track_parcel(self, tracking_code: str) -> Any:
        """Say where the parcel with a tracking code is."""
        return {"location": _find(_PARCELS, tracking_code)}

    def refund_order(self, order_id: int) -> Any:
        """Refund an order."""
        return self._change("refund_order", order_id)

    def cancel_order(self, order_id: int) -> Any:
        """Cancel an order."""
        return self._change("cancel_order", order_id)

    def check_stock(self, product: str) -> Any:
        """Count how many of a product are in stock."""
        left = {"blue mug": 14, "teapot": 37, "tray": 62, "kettle": 23}
        return f"There are {_find(left, product.replace('_', ' ').removesuffix('s'))} left."

    def search_articles(self, query: str, limit: int = 10) -> Any:
        """Search for articles."""
        self._change("search_articles", query, limit)
        return {"titles": [f"Notes on {query}, part {part + 1}" for part in range(min(limit, 3))]}

    def find_room(self, people: int) -> Any:
        """Find a free meeting room for a number of people."""
        return {"room_id": "R-12" if people <= 6 else "R-40"}

    def book_room(self, room_id: str) -> Any:
        """Book a meeting room by its id."""
        return self._change("book_room", room_id)

    def set_light(self, room: str, on: bool) -> Any:
        """Turn the light in a room on or off."""
        return self._change("set_light", room, on)

    def set_thermostat(self, celsius: int) -> Any:
        """Set the thermostat."""
        if self._attempt("thermostat", celsius) == 1:
            raise ToolFailure("The device was busy. Try again.")
        return self._change("set_thermostat", celsius)

    def send_text(self, phone: str, message: str) -> Any:
        """Send a text message to a phone number."""
        return self._change("send_text", phone)

    def find_phone(self, department: str) -> Any:
        """Look up the phone number of a department."""
        return {"phone": _find({"reception": "555-0142", "security": "555-0177"}, department)}

    def start_export(self, table: str) -> Any:
        """Start exporting a table, and return the job's id."""
        return {"job_id": _find({"invoices": "J-31", "visits": "J-58"}, table)}

    def job_status(self, job_id: str) -> Any:
        """Check whether a job has finished."""
        rows = _find({"j-31": 940, "j-58": 286, "j-77": 513}, job_id)
        if job_id == "J-77" and self._attempt("job", job_id) == 1:
            return "Still running. Call again."
        return {"state": "finished", "rows": rows}

    def read_log(self, service: str) -> Any:
        """Read a service's log."""
        host = _find({"billing": "node-47", "search": "node-83"}, service)
        lines = [f"10:{minute:02} INFO health check passed, queue empty" for minute in range(12)]
        return "\n".join([*lines, f"10:12 ERROR host {host} is not responding"])

    def restart_host(self, host: str) -> Any:
        """Restart a host."""
        return self._change("restart_host", host)

    def find_book(self, title: str) -> Any:
        """Find a book's id in the library's catalogue."""
        return {"book_id": _find({"dracula": "B-19", "emma": "B-64", "ulysses": "B-72"}, title)}

    def book_details(self, book_id: str) -> Any:
        """Get the branch that holds a book, and its number of pages."""
        known = {"b-19": ("BR-2", 418), "b-64": ("BR-5", 474), "b-72": ("BR-5", 732)}
        return dict(zip(("branch_id", "pages"), _find(known, book_id), strict=True))

    def branch_address(self, branch_id: str) -> Any:
        """Get the address of a library branch."""
        return {"address": _find({"br-2": "8 Mill Lane", "br-5": "31 Quay Road"}, branch_id)}

    def reserve_book(self, book_id: str) -> Any:
        """Reserve a book by its id."""
        return self._change("reserve_book", book_id)

    def renew_loan(self, loan_id: int) -> Any:
        """Renew a loan."""
        if loan_id > 900 and self._attempt("loan", loan_id) == 1:
            raise ToolFailure("The service is unavailable. Try again.")
        return self._change("renew_loan", loan_id)
