"""An equation of Office or of MathML on one line, so that ½ is 1/2 and not 12."""

from collections.abc import Sequence

import regex

from pickcite.files.archives import Element, child, children, name_of, value_of

# Office names an element's parts, and MathML has them in this order.
_OFFICE = {
    "f": ("{}/{}", "num", "den"),
    "sSup": ("{}^{}", "e", "sup"),
    "sSub": ("{}_{}", "e", "sub"),
    "sSubSup": ("{}_{}^{}", "e", "sub", "sup"),
    "sPre": ("_{}^{} {}", "sub", "sup", "e"),
    "limLow": ("{}_{} ", "e", "lim"),
    "limUpp": ("{}^{} ", "e", "lim"),
}
_MATHML = {
    "mfrac": "{}/{}",
    "msup": "{}^{}",
    "msub": "{}_{}",
    "msubsup": "{}_{}^{}",
    "munder": "{}_{}",
    "mover": "{}^{}",
    "munderover": "{}_{}^{}",
    "mroot": "{0}^(1/{1})",
}
_BETWEEN = {"m": "; ", "mr": ", ", "eqArr": "; ", "oMathPara": "; ", "mtable": "; ", "mtr": ", "}
_LIMITS = (("_", "sub"), ("^", "sup"))
_ATOM = regex.compile(r"[\d.]+|\p{L}+|.?|\([^()]*\)")


def office_equation(element: Element) -> str:
    name = "" if element is None else name_of(element)

    def part(its: str) -> str:
        return office_equation(child(element, its))

    def sign(its: str, usual: str) -> str:
        given = value_of(child(element, f"{name}Pr", its))
        return usual if given is None else given

    if name in _OFFICE:
        return _filled(_OFFICE[name][0], [*map(part, _OFFICE[name][1:])])
    match name:
        case "" | "del":
            return ""
        case "t":
            return str(element.text or "")
        case "rad":
            degree = part("deg")
            return _filled(_MATHML["mroot"] if degree else "√{}", [part("e"), degree])
        case "d":
            inside = sign("sepChr", "|").join(map(office_equation, children(element, "e")))
            return f"{sign('begChr', '(')}{inside}{sign('endChr', ')')}"
        case "nary":
            limits = (mark + _grouped(x) for mark, its in _LIMITS if (x := part(its)))
            return f"{sign('chr', '∫')}{''.join(limits)} {part('e')}"
        case "func":
            return f"{part('fName')} {part('e')}"
        case "acc" | "bar":
            return _grouped(part("e")) + sign("chr", "\u0302" if name == "acc" else "\u0305")
    return _joined(
        name, [office_equation(one) for one in element if not name_of(one).endswith("Pr")]
    )


def mathml_equation(element: Element) -> str:
    name = name_of(element)
    if name.startswith("annotation") or name == "mphantom":
        return ""
    parts = [*map(mathml_equation, element)] or [(element.text or "").strip()]
    if name in _MATHML and len(parts) == _MATHML[name].count("{"):
        return _filled(_MATHML[name], parts)
    if name == "mfenced":
        return f"{element.get('open', '(')}{', '.join(parts)}{element.get('close', ')')}"
    return _filled("√{}", [_joined(name, parts)]) if name == "msqrt" else _joined(name, parts)


def _joined(name: str, parts: Sequence[str]) -> str:
    return _BETWEEN.get(name, "").join(parts)


def _filled(shape: str, parts: Sequence[str]) -> str:
    """With blanks round a fraction and after an index, or 2½ would be 21/2."""
    text = shape.format(*map(_grouped, parts))
    return f" {text} " if shape == "{}/{}" else f"{text} "


def _grouped(text: str) -> str:
    return text.strip() if _ATOM.fullmatch(text.strip()) else f"({text.strip()})"
