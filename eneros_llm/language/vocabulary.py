"""What operators call things, in English and Chinese."""

import re
from collections.abc import Iterable

from eneros_llm.i18n import Language


def any_of(words: Iterable[str]) -> str:
    """Returns a pattern that matches any of the words, and the longest if it can."""
    return "|".join(map(re.escape, sorted(words, key=lambda word: (-len(word), word))))


_WORDS = {
    "line": "line,ln,lin,l,cable,branch,circuit,线路,线,电缆,支路,联络线",
    "bus": "bus,busbar,node,b,母线,节点",
    "switch": "switch,sw,swt,s,breaker,brk,brkr,bkr,cb,lbs,tie,disconnector,isolator,recloser,"
    "开关,断路器,刀闸,联络开关,隔离开关,负荷开关,分段开关",
    "trafo": "transformer,trafo,xfmr,tx,tr,t,变压器,主变压器,主变,变",
    "trafo3w": "three-winding transformer,trafo3w,三绕组变压器",
    "gen": "generator,gen,g,unit,machine,发电机,发电机组,机组,机",
    "sgen": "static generator,sgen,pv,光伏,风机,风电,分布式电源,静态发电机",
    "storage": "battery,storage,bess,储能,电池",
    "load": "load,customer,consumer,负荷,负载,用户",
    "shunt": "shunt,capacitor,reactor,电容器,电抗器",
    "ext_grid": "infeed,ext_grid,ext grid,external grid,外部电网,电源点",
    "impedance": "impedance,阻抗",
}
KIND_WORDS = {kind: words.split(",") for kind, words in _WORDS.items()}
"""These are the words for each pandapower table. The first is the usual one."""
KIND_OF = {word: kind for kind, words in KIND_WORDS.items() for word in words}
CHINESE_KIND = any_of(word for word in KIND_OF if not word.isascii())

UNITS: dict[str, tuple[str, float]] = {
    word: meaning
    for words, meaning in {
        "mw,megawatt,megawatts,meg,megs,兆瓦,个兆瓦": ("MW", 1.0),
        "kw,kilowatt,kilowatts,千瓦": ("MW", 1e-3),
        "gw": ("MW", 1e3),
        "万千瓦": ("MW", 10.0),
        "mvar,mvars,megavar,megavars,兆乏": ("Mvar", 1.0),
        "kvar,千乏": ("Mvar", 1e-3),
        "pu,p.u.,p.u,per unit,标幺值,标幺": ("pu", 1.0),
        "kv,千伏": ("kV", 1.0),
        "%,percent,per cent,pct": ("%", 1.0),
        "step,steps,notch,notches,taps,档,挡": ("steps", 1.0),
    }.items()
    for word in words.split(",")
}
UNIT = any_of(UNITS)
HOURS_IN = {
    word: hours
    for words, hours in {
        "minutes,minute,mins,min,分钟": 1 / 60,
        "hours,hour,hrs,hr,h,小时,钟头": 1.0,
        "days,day,天": 24.0,
        "weeks,week,周,星期": 168.0,
    }.items()
    for word in words.split(",")
}
SPAN = any_of(HOURS_IN)
_HOUR = r"(?:\d{1,2}|[二两三四五六七八九十]|[二两]?十[一二三四五六七八九]?)"
TIME_WORDS = (
    r"(?:\b(?:at|after|from|by|before|until|around) )?\b(?:\d{1,2}(?:\.\d\d)? ?(?:[ap]m|o'clock)"
    r"|0\d[0-5]\d|(?:1\d|2[0-3])[0-5]\d ?(?:h|hrs|hours)|noon|midday|midnight|dawn|dusk|sunset)\b"
    r"|(?:\b(?:at|after|from|by|before|until|around) )?(?<![\d:])\d{1,2}:\d\d(?!\d)"
    r"|\b(?:yesterday|tomorrow|tmrw?|tonight|overnight|later|shortly|(?:next|night) shift)\b"
    r"|\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|shift change|end of (?:the )?shift)\b"
    r"|\b(?:this|last|next|past|the|every|each) (?:\d+ )?"
    r"(?:morning|afternoon|evening|night|weekend|(?:hour|day|week|month|year|winter|summer)s?)\b"
    rf"|\b(?:in|for|after) (?:half an?|an?|a few|[\d.]+) ?(?:{SPAN})\b|\b\w+ ago\b"
    r"|[昨前明后][天日早晚]|今[晚夜年早]|[去明今]年|[上下本这]个?(?:周|月|星期|班)|[上中下]午|[早晚]上"
    rf"|夜[里间]|凌晨|傍晚|周[一二三四五六日末]|{_HOUR}点(?:钟|半|整|\d+分)?(?![\d.])"
    r"|(?:分钟|小时)[以之]?[前后]|稍后|晚[点些]|[待过等]一?会儿?|一会儿?|到时"
)
"""These words name a time other than now."""
CONDITION_WORDS = (
    r"\b(?:if(?! you (?:can|could|would|please)| possible)|once|when(?:ever)?|after(?! that)|until"
    r"|unless|provided|as soon as|as long as|in case|subject to|on my (?:word|mark|signal|go))\b"
    r"|\bshould(?= {2}| the\b| an?\b| it\b| there\b)|\bin the event\b|\bpending\b"
    r"|\bonly (?:with|on|upon)\b|\b(?:stand by|get ready|prepare) to\b"
    r"|要先|须先|[听等]我?[口指命]令"
    r"|如果|假如|要是|万一|倘若|若(?!干)|一旦|只要|除非|的话|(?<![^ ,先要])[等待](?![于级效机])"
    r"|(?<![然最前随])[以之]?后(?![果面台备])|(?<![小暂临同及瞬实即])时(?![间刻])"
)
"""In a command, these words make it wait for something."""
POINTING_WORDS = r"\b(its?|that|this|them|their|those|these|there|same|again)\b|[它这那该其此]"
GOING_ON = (
    r"^(?:and|n|&|ok|okay|then|now|so|fine|good|great|try)\b|\b(?:(?:what|how) about|instead|too"
    r"|as well|go ahead|make it so)\b|呢|换成|改成|^再|^(?:好|行|可以)|执行|照此"
)
"""These words carry a request on from the one before."""
REASON = (
    r"\b(?:because(?: of)?|due to|owing to|since|reason:?|for(?! (?:me|now|us)\b))\s+([^,;]+)"
    r"|(?:因为?|由于|原因[是:]?|用于)([^,;。]+)"
)
"""The one group of this that matches is the reason that an operator gives."""


def language_of(text: str) -> Language:
    return "zh" if re.search(r"[\u4e00-\u9fff]", text) else "en"
