"""What a column's name and label say about its role in the outcome.

A name is `is_exact` only if every word of it is in the vocabulary. `death_days` is exact, and
`anaesthesia_time` and `local_recurrence` are not, so a draft never uses them without asking.
"""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from colocast.data.column_words import split_words
from colocast.data.durations import DAYS_IN, TimeUnit

Endpoint = Literal[
    "recurrence", "progression", "death", "cancer_death", "other_death", "dfs", "rfs", "pfs", "efs"
]
COMPOSITE_ENDPOINTS: tuple[Endpoint, ...] = ("dfs", "rfs", "pfs", "efs")

# English, Italian, German, French, Spanish, Portuguese, Dutch, Chinese, Japanese and Korean.
_WORDS_BY_TAG = {
    "death": "death deaths dead died deceased decease mortality mort dth exitus expired decesso "
    "deceduto morte morto deces decede tod todes verstorben sterbe gestorben muerte muerto "
    "fallecido fallecimiento defuncion obito overleden overlijden 死亡 사망",
    "os": "os 总生存 全生存",
    "survival": "survival surv srv sur vital vitale life sopravvivenza survie uberleben uberlebens "
    "ueberleben supervivencia sobrevida overleving 生存 生死 생존",
    "alive": "alive living survived survivor survive vivo vivente vivant lebt lebend 存活",
    "recurrence": "recurrence recurrences recurred recurrent recur recurr rec relapse relapsed "
    "recidiva recidive recidief rezidiv rechute recaida recurrencia ttr rfi dfi "
    "复发 復發 再発 재발",
    "progression": "progression progressed prog progressione progresion progress ttp pfi 进展",
    "dfs": "dfs 无病生存",
    "rfs": "rfs 无复发生存",
    "pfs": "pfs 无进展生存",
    "efs": "efs",
    "dss": "dss css",
    "free": "free",
    "disease": "disease cancer tumor tumour crc colorectal",
    "specific": "specific related",
    "cause": "cause causa ursache cod",
    "other": "other non",
    "or": "or",
    "negation": "no not without",
    "follow_up": "follow followup followed fu fup lfu last latest contact seen visit exit end "
    "observation observed obs ultimo ultima contatto controllo letzter letzte kontakt dernier "
    "derniere dernieres nouvelles suivi contacto seguimiento seguimento nachbeobachtung laatste "
    "随访 末次 最終 追跡 観察 추적",
    "censoring": "censor censored censoring cens censorship censura zensiert 删失",
    "cnsr": "cnsr",
    "event": "event events evt evento ereignis evenement failure fail failed 事件",
    "status": "status stat state outcome indicator ind flag fl yn fstat esito stato statut "
    "etat estado "
    "状态 状態 结局 転帰 是否 상태 여부",
    "time": "time times tt tte stime aval tempo zeit temps tiempo tijd 时间 時間 期間 期 기간",
    "interval": "interval duration length period delay delai durata dauer duree duracion duur",
    "date": "date dt dat data datum fecha adt 日期 年月日 일자",
    "days": "days day dys giorni tage tagen jours dias dagen 天 日数 일수",
    "months": "months month mo mos mon mons mth mths mnths mesi monate monaten mois meses maanden "
    "月 月数 개월",
    "years": "years year yr yrs anni jahre jahren ans annees anos jaren 年",
    "other_unit": "weeks week wk wks hours hour hrs minutes min mins settimane wochen semaines 周",
    "in_hospital": "hospital inhospital inpatient postoperative postop perioperative operative",
    "randomisation": "randomisation randomization randomised randomized rand random start startdt "
    "index baseline",
    "surgery": "surgery surg operation op resection intervento chirurgia chirurgie intervention "
    "cirugia cirurgia intervencion operatie 手术 手術 수술",
    "diagnosis": "diagnosis diag dx diagnosed diagnosi diagnose diagnostic diagnostico incidence "
    "诊断 确诊 診断 진단",
    "entry": "entry enrolment enrollment inclusion registration admission",
    "neutral": "to of at in from since after until till the a is was has had did and any all "
    "overall total patient patients pt subject known current final during within by for up new "
    "primary initial first recode classification study cutoff used seer demographic diagnoses "
    "analysis value calculated code occurred still person di del della de du la le des al en "
    "clinic appointment review bis zum van globale global gesamt 总 日 일",
}
_TAG_BY_WORD = {word: tag for tag, words in _WORDS_BY_TAG.items() for word in words.split()}
# Abbreviations that are too short to be recognised inside a longer word.
_TAGS_BY_ABBREVIATION = {
    "t": ("time",),
    "s": ("neutral",),
    "dod": ("death",),
    "rip": ("death",),
    "dos": ("surgery",),
    "ddn": ("follow_up",),
    **dict.fromkeys(("d", "dd", "m", "mm", "y", "yy"), ("unit_letter",)),
}
_STEM_BY_TAG = {
    "death": r"death|dead|died|deceas|deces|mortal|sterbe|fallec|死亡",
    "survival": r"surviv|生存",
    "recurrence": r"recur|relaps|recid|rezidiv|复发|再発",
    "progression": r"progress",
    "follow_up": r"follow",
    "time": r"time$|zeit$|时间",
}
ORIGIN_TAGS = ("randomisation", "surgery", "diagnosis", "entry")
_LEGEND = re.compile(r"[(\[][^)\]]*[=:][^)\]]*[)\]]?|\b\d\s*=.*")
# Phrases whose words would mislead singly: `death_yes_no`, `all_cause_death`, `t2death`.
_FIXED_PHRASE = re.compile(
    r"\b(yes no|y n|a(ll|ny) causes?|(?<=[a-z] )2(?= d[et]| re[cl]| prog))\b"
)
_CODE_NAME = re.compile(r"(?i)_?([a-z]{1,2}|[a-z]{1,3}_?\d+)")
_MAX_COMPOUND_LENGTH = 30


@dataclass(frozen=True)
class Terms:
    """The vocabulary tags of a column. `has_window` marks a fixed period, as in `death_30d`."""

    tags: frozenset[str] = frozenset()
    endpoint: Endpoint | None = None
    unit: TimeUnit | None = None
    has_window: bool = False
    is_exact: bool = False

    def has_any(self, *tags: str) -> bool:
        return not self.tags.isdisjoint(tags)

    @property
    def is_duration(self) -> bool:
        return self.has_any("time", "interval", "other_unit", *DAYS_IN) and not self.has_window


def parse_column_terms(name: str, label: str = "") -> Terms:
    """Combine a name with its label. The label prevails unless only the name has an endpoint."""
    name_terms, label_terms = parse_terms(name), parse_terms(label)
    if not label.strip() or label == name:
        return name_terms
    # A label of one term, such as a unit or a group of columns, only qualifies a meaningful name.
    if (
        len(label_terms.tags - {"neutral"}) == 1
        and label_terms.is_exact
        and not _CODE_NAME.fullmatch(name)
    ):
        return parse_terms(f"{label} {name}")
    units = {name_terms.unit, label_terms.unit} - {None}
    unit = units.pop() if len(units) == 1 and not label_terms.has_any("other_unit") else None
    if name_terms.endpoint and label_terms.endpoint in (None, name_terms.endpoint):
        has_window = name_terms.has_window or label_terms.has_window
        is_exact = name_terms.is_exact or (label_terms.is_exact and bool(label_terms.endpoint))
        tags = name_terms.tags | label_terms.tags
        return Terms(tags, name_terms.endpoint, unit, has_window, is_exact and not has_window)
    direction_tags = name_terms.tags & {"cnsr", "censoring", "alive"}
    return replace(label_terms, unit=unit, tags=label_terms.tags | direction_tags)


@lru_cache(maxsize=4096)
def parse_terms(text: str) -> Terms:
    words = split_words(_LEGEND.sub(" ", text))
    # SEER's STAT_REC is the vital status recode, and no recurrence.
    phrase = "vital status" if words == ["stat", "rec"] else " ".join(words)
    words = _FIXED_PHRASE.sub(" ", re.sub(r"\bf u\b", "fu", phrase)).split()
    tags: set[str] = set()
    is_exact, has_window = bool(words), False
    for index, word in enumerate(words):
        word_tags = _TAGS_BY_ABBREVIATION.get(word) or _split_compound(word)
        if word_tags is None:
            is_exact = False
            tags |= {tag for tag, stem in _STEM_BY_TAG.items() if re.search(stem, word)}
            continue
        tags.update(word_tags)
        neighbours = words[max(index - 1, 0) : index + 2]
        is_unit = word_tags[0] in (*DAYS_IN, "unit_letter", "other_unit")
        has_window |= is_unit and any(neighbour.isdigit() for neighbour in neighbours)
    endpoint, is_single_endpoint = _find_endpoint(tags)
    if endpoint == "death":
        has_window |= "in_hospital" in tags or not {"30", "90"}.isdisjoint(words)
    units = [unit for unit in DAYS_IN if unit in tags]
    unit = units[0] if len(units) == 1 and not has_window and "other_unit" not in tags else None
    is_exact &= (
        is_single_endpoint and not has_window and tags.isdisjoint(("in_hospital", "negation"))
    )
    return Terms(frozenset(tags), endpoint, unit, has_window, is_exact)


@lru_cache(maxsize=4096)
def _split_compound(word: str) -> tuple[str, ...] | None:
    """Return the tags of the vocabulary words that make up `word`, as in `survtime`, or None."""
    if word in _TAG_BY_WORD:
        return (_TAG_BY_WORD[word],)
    if len(word) > _MAX_COMPOUND_LENGTH:
        return None
    for length in range(len(word) - 1, 0, -1):
        head, tail = word[:length], word[length:]
        is_usable = head in _TAG_BY_WORD and not any(map(_is_short_filler, (head, tail)))
        if is_usable and (tail_tags := _split_compound(tail)):
            return (_TAG_BY_WORD[head], *tail_tags)
    return None


def _is_short_filler(word: str) -> bool:
    """Whether `word` would match inside unrelated words, as `al` does in `mortal`."""
    is_filler = _TAG_BY_WORD.get(word) in ("neutral", "or") and word not in ("to", "of", "up")
    return is_filler and word.isascii() and len(word) <= 2


def _find_endpoint(tags: set[str]) -> tuple[Endpoint | None, bool]:
    """Return the endpoint that `tags` name, and whether they name nothing else."""
    for composite in COMPOSITE_ENDPOINTS:
        if composite in tags:
            return composite, True
    if "free" in tags or {"or", "death"} <= tags:
        components: dict[str, Endpoint] = {"progression": "pfs", "recurrence": "rfs"}
        if "free" in tags:
            components |= {"disease": "dfs", "event": "efs"}
        for tag, composite in components.items():
            if tag in tags:
                return composite, True
    is_death = not tags.isdisjoint(("death", "os", "survival", "alive", "dss"))
    for relapse in ("recurrence", "progression"):
        if relapse in tags:
            return relapse, not is_death
    if not is_death:
        return None, tags.isdisjoint(("disease", "free", "other", "specific"))
    if "other" in tags:
        return "other_death", True
    if not tags.isdisjoint(("dss", "specific", "disease")):
        return "cancer_death", True
    return "death", True
