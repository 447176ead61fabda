"""Whether a text has a word with which one can turn something down."""

import regex

# It only spares the model texts that cannot rule anything out, so a needless match does no harm.
_WORDS = {
    "en": r"no|not|nor|none|never\w*|nothing|neither|cannot|\w+n['’]t|without|instead|rather|"
    r"(?:do|does|did|is|are|was|wo|ca|need|should|have|has)nt|except|forget|ignore|disregard|"
    r"skip|scratch|stop|leave|avoid|hold off",
    "de": r"nicht|nichts|kein\w*|nein|nie|niemals|ohne|(?:an)?statt|vergiss|vergessen",
    "nl": r"niet|niets|geen|nee|nooit|zonder|in plaats van",
    "fr": r"ne|n['’]\w+|pas|non|aucune?|jamais|rien|sans|au lieu|plutôt|oubliez?",
    "es, pt, it": r"não|nunca|nada|nem|ni|ning[uú]n\w*|nenhum\w*|sin|sem|senza|mai|niente|"
    r"nessun\w*|en (?:vez|lugar)|em vez|invece",
    "sv, da, no, fi": r"inte|ikke|ingen|aldri\w?|utan|ud?ten|uden|ei|älä|älkää|ilman",
    "pl, cs, ro, hu": r"bez|zamiast|ne(?:chci|potřebuji)|místo|nu|fără|nélkül",
    "ru, uk": r"не|нет|ні|без|вместо|замість|никогда",
    "el, tr, id, vi": r"δεν|μην?|όχι|χωρίς|değil|hayır|yok|\w+m[ıiuü]yor\w*|\w+m[ae]y[ıi]n|tidak|"
    r"bukan|jangan|tanpa|không|đừng",
    "ar, he, hi": r"و?لا|ليس\w*|لن|لم|بدون|بدل\w*|ו?לא|אל|בלי|אין|नहीं|मत|बिना",
}
_UNSPACED = "[不别別没沒勿无無]|ない|ません|なく|ずに|않|말고|아니|마세요|없|ไม่|อย่า"
_NEGATION = regex.compile(rf"\b(?:{'|'.join(_WORDS.values())})\b|{_UNSPACED}", regex.IGNORECASE)
_CLAUSE = regex.compile(r"[^\p{Terminal_Punctuation}\n]+")
# In characters. A longer text is a document, which nearly always has a negation somewhere.
_LONGEST = 1000


def has_negation(text: str) -> bool:
    return bool(_NEGATION.search(text))


def may_refuse(text: str) -> bool:
    return len(text) <= _LONGEST and has_negation(text)


def affirmed(text: str) -> str:
    """The clauses that have no negation."""
    return " ".join(one for one in _CLAUSE.findall(text) if not has_negation(one)).strip()
