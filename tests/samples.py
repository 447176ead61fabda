"""Text written for the tests."""

FERRY = [
    "Dogs must stay on a lead on every deck. Cats travel in a carrier.",
    "The ticket office opens at 8.30. An adult ticket costs 7.50 euros. Children travel free.",
    "The café sells coffee and sandwiches. It closes on public holidays.",
    "The harbour was built in 1902. The ferry leaves at 9.15 every morning. It has two decks.",
    "Lost items are kept for 60 days.",
]

TEAMS = {
    "billing": "Charges, invoices and refunds",
    "delivery": "Parcels, shipping and tracking",
    "login": "Passwords and account access",
}

_PHRASES = {
    "billing": [
        "I was charged twice for {}",
        "Please refund {}",
        "The invoice for {} is wrong",
        "Why did I pay extra for {}",
    ],
    "delivery": [
        "Where is the parcel with {}",
        "The courier lost {}",
        "When will you ship {}",
        "Tracking for {} has not moved",
    ],
    "login": [
        "I cannot sign in to order {}",
        "Reset my password so I can see {}",
        "My account with {} is locked",
        "The login code for {} never works",
    ],
}
_THINGS = [
    "my lamp",
    "the blue kettle",
    "two chairs",
    "a birthday gift",
    "my boots",
    "the desk",
    "a rug",
    "my books",
    "the tent",
    "a clock",
]


def tickets(things=slice(None)):
    """Texts and their teams: twelve for each thing."""
    rows = [
        (phrase.format(thing), team)
        for thing in _THINGS[things]
        for team, phrases in _PHRASES.items()
        for phrase in phrases
    ]
    return [text for text, _ in rows], [team for _, team in rows]


JOBS = {
    "book_table": "Reserve a table at a restaurant.",
    "convert_currency": "Convert an amount of money into another currency.",
    "create_event": "Add an event to the calendar.",
    "find_route": "Give directions between two places.",
    "get_time": "Tell the current time in a city.",
    "get_weather": "Give the weather forecast.",
    "play_music": "Play a song or an album.",
    "search_flights": "Find flights between two airports.",
    "send_email": "Send an email.",
    "set_alarm": "Set an alarm.",
    "track_parcel": "Say where a parcel is.",
    "translate_text": "Translate text into another language.",
}
