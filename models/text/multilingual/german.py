import re

from num2words import num2words

from models.text.multilingual.language import Around, Gender, Language, Noun, phrases
from models.text.rules import table, word_set

_NEUTER = word_set(
    "jahr jahrhundert jahrtausend jahrzehnt mal kapitel buch kind haus spiel tor reich gebot "
    "stockwerk regiment bataillon korps semester quartal lebensjahr bild lied stück zimmer auto ei "
    "glas konzert rennen album werk heft gesetz geschoss obergeschoss prozent gramm pfund"
)
_DATIVE = word_set("mit von bei nach seit aus zu ab unter vor in an auf neben hinter zwischen")
_ACCUSATIVE = word_set("für gegen durch ohne um bis über")
_GENITIVE = word_set("während wegen trotz anlässlich innerhalb ende anfang beginn mitte")
_EIN = "(?:k?ein|mein|dein|sein|ihr|unser|eu[e]?r)"
# As in "vom 3. bis 5. Juni", where the first article governs both.
_EARLIER_ORDINALS = re.compile(r"(?:[0-9]+\.(?:,| und| oder| bis| ?[-–/]) ?)+$")


class German(Language):
    units = table(
        "km Kilometer, m Meter, cm Zentimeter, mm Millimeter, µm Mikrometer, nm Nanometer, "
        "kg Kilogramm, g Gramm, mg Milligramm, t Tonne*, l Liter, L Liter, hl Hektoliter, "
        "dl Deziliter, cl Zentiliter, ml Milliliter, ha Hektar, qm Quadratmeter, h Stunde*, "
        "Std. Stunde*, min Minute*, Min. Minute*, s Sekunde*, Sek. Sekunde*, ms Millisekunde*, "
        "W Watt, kW Kilowatt, MW Megawatt, kWh Kilowattstunde*, V Volt, mV Millivolt, "
        "A Ampere/Ampere, Hz Hertz, kHz Kilohertz, MHz Megahertz, GHz Gigahertz, "
        "KB Kilobyte/Kilobyte, MB Megabyte/Megabyte, GB Gigabyte/Gigabyte, TB Terabyte/Terabyte, "
        "kcal Kilokalorie*, dB Dezibel, ft Fuß, lb Pfund, Pfd. Pfund, "
        "mph Meile pro Stunde*, % Prozent, ‰ Promille/Promille, ° Grad, °C Grad Celsius, "
        "°F Grad Fahrenheit, °K Kelvin"
    )
    currencies = table(
        "EUR Euro, USD Dollar, CAD kanadischer Dollar/kanadische Dollar, GBP Pfund, JPY Yen, "
        "CHF Franken, DEM Mark*, RM Reichsmark*, RUB Rubel, INR Rupie*, BRL Real, KRW Won, "
        "CNY Yuan, MXN Peso/Pesos"
    )
    cents = table("other Cent, GBP Penny/Pence, CHF Rappen, DEM Pfennig, RM Pfennig, RUB Kopeke*")
    signs = table("DM DEM, Mk. DEM, RM RM, Fr. CHF, Euro EUR")
    symbols = table(
        "& und, + plus, = gleich, × mal, % Prozent, § Paragraf, §§ Paragrafen, © Copyright, "
        "@ at, ± plus minus"
    )
    titles = table(
        "Dr. Doktor, Prof. Professor, Hr. Herr, Hrn. Herrn, Fr. Frau, Frl. Fräulein, St. Sankt, "
        "Hl. Heilige, Mr. Mister, Mrs. Misses, Ms. Miss, Dipl.-Ing. Diplomingenieur"
    )
    before_numbers = table(
        "Nr. Nummer, № Nummer, S. Seite, Bd. Band, Kap. Kapitel, Abs. Absatz, Art. Artikel, "
        "Abb. Abbildung, Tab. Tabelle, Tel. Telefon, Jg. Jahrgang, Z. Zeile"
    )
    mid_sentence = phrases(
        "z._B. zum Beispiel, d._h. das heißt, u._a. unter anderem, z._T. zum Teil, "
        "v._a. vor allem, u._U. unter Umständen, i._d._R. in der Regel, z._Z. zur Zeit, "
        "z._Zt. zur Zeit, bzw. beziehungsweise, ca. circa, vgl. vergleiche, ggf. gegebenenfalls, "
        "evtl. eventuell, inkl. inklusive, exkl. exklusive, zzgl. zuzüglich, bspw. beispielsweise, "
        "sog. sogenannte, geb. geboren, gest. gestorben, Hrsg. Herausgeber, max. maximal, "
        "mind. mindestens, bzgl. bezüglich, insb. insbesondere, eigtl. eigentlich, vs. versus, "
        "Fa. Firma, Anm. Anmerkung"
    )
    anywhere = phrases(
        "usw. und so weiter, u._s._w. und so weiter, usf. und so fort, etc. et cetera, "
        "v._Chr. vor Christus, n._Chr. nach Christus, o._Ä. oder Ähnliches, u._Ä. und Ähnliches, "
        "u._v._m. und vieles mehr, s._o. siehe oben, s._u. siehe unten, a._D. außer Dienst, "
        "Jh. Jahrhundert, Jhd. Jahrhundert, Jahrh. Jahrhundert, Str. Straße, Aufl. Auflage, "
        "Mio. Million/Millionen, Mrd. Milliarde/Milliarden, Tsd. tausend, ff. folgende, "
        "MwSt. Mehrwertsteuer"
    )
    months = (
        *("Januar", "Februar", "März", "April", "Mai", "Juni", "Juli", "August", "September"),
        *("Oktober", "November", "Dezember"),
    )
    short_months = table(
        "jan Januar, feb Februar, febr Februar, mär März, apr April, jun Juni, jul Juli, "
        "aug August, sep September, sept September, okt Oktober, nov November, dez Dezember"
    )
    ordinal_suffixes = dict.fromkeys(
        (stem + ending for stem in ("te", "ste") for ending in ("", "r", "n", "m", "s", "ns")),
        "masculine",
    )
    scales = word_set("million millionen milliarde milliarden billion billionen")
    articles = word_set("der die das den dem des am im vom zum zur beim ins ans fürs aufs")
    small_words = (articles | _DATIVE | _ACCUSATIVE) | word_set(
        "und oder aber er sie es ich du wir ihr man ein eine dann doch da so als wenn wie was wer "
        "danach dort hier nun jetzt auch nur noch sein seine ihre dies diese dieser nicht ist sind"
    )
    labels = word_set(
        "kapitel buch teil akt szene band abschnitt gesang brief artikel anhang tafel abbildung "
        "psalm folge nummer seite aufzug auftritt klasse stufe typ"
    )
    centuries = word_set("jahrhundert jahrhunderts")
    ranked = centuries | word_set(
        "jahrtausend kapitel teil band buch akt szene aufzug auftritt mal auflage klasse stock "
        "etage platz preis liga bundesliga weltkrieg advent geburtstag fc"
    )
    before_years = word_set(
        "jahr jahre jahres jahren seit bis von um ab anno vor nach anfang ende mitte frühjahr "
        "frühling sommer herbst winter und"
    )
    male_rulers = word_set(
        "friedrich wilhelm ludwig karl heinrich otto franz joseph josef leopold maximilian rudolf "
        "ferdinand konrad georg philipp napoleon peter nikolaus alexander paul pius leo benedikt "
        "gregor johannes eduard richard august ramses gustav jakob innozenz clemens"
    )
    female_rulers = word_set("elisabeth katharina maria isabella anna margrethe kleopatra")
    between = word_set("zwischen")
    at_time = word_set("um gegen")
    feminine_endings = "e|ung|heit|keit|schaft|ion|tät|ik|ie|ur|ei|enz|erin"
    feminine = word_set("frau nacht stadt welt zeit hand mark tochter mutter schwester liga person")
    masculine = word_set("junge name kunde gedanke buchstabe käse ei")

    comma, point, minus, conjunction = "Komma", "Punkt", "minus", "und"
    of, to, per, before_cents = "", "bis", "pro", ""
    afternoon = " (?:abends|nachmittags)"
    square, cubic, clock_word = "Quadrat", "Kubik", "Uhr|h"
    ratio, telephone = "zu", "Telefon"
    whole_decimals = 0
    has_dotted_ordinals = True

    def cardinal(self, number: int, gender: Gender | None = None) -> str:
        words = str(num2words(number, lang="de"))
        words = re.sub("eins(?=tausend)", "ein", words).replace("eins ", "eine ")
        return (
            words
            if gender is None
            else re.sub("eins$", "ein" + "e" * (gender == "feminine"), words)
        )

    def ordinal(self, number: int, gender: Gender = "masculine") -> str:
        ending = {"masculine": "r", "feminine": "", "neuter": "s"}[gender]
        return f"{num2words(number, lang='de', to='ordinal')}{ending}"

    def denominator(self, number: int) -> Noun:
        part = f"{self.ordinal(number, 'feminine')}l".capitalize()
        return Noun("halb", "halbe", "neuter") if number == 2 else Noun(part, part, "neuter")

    def plural(self, word: str) -> str:
        return f"{word}n" if word.endswith("e") else word

    def time(self, hour: int, minutes: int, half_of_day: str) -> str:
        part = {"a": " morgens", "p": " abends" if hour % 12 >= 6 else " nachmittags"}
        rest = f" {self.cardinal(minutes)}" if minutes else ""
        return f"{self.cardinal(hour, 'masculine')} Uhr{rest}{part.get(half_of_day, '')}"

    def gender_of(self, word: str) -> Gender | None:
        if word == "Uhr":  # It is "ein Uhr".
            return "masculine"
        if not word[:1].isupper():
            return None
        is_neuter = word.lower() in _NEUTER or word.endswith(("chen", "lein", "ment", "jahr"))
        return "neuter" if is_neuter else super().gender_of(word)

    def count(self, number: int, around: Around, gender: Gender | None = None) -> str:
        gender = gender or self.gender_of(around.following)
        if number != 1 or gender is None or around.following == "Uhr":
            return self.cardinal(number, gender)
        if around.previous in _DATIVE:
            return "einer" if gender == "feminine" else "einem"
        is_accusative = around.previous in _ACCUSATIVE and gender == "masculine"
        return "einen" if is_accusative else self.cardinal(1, gender)

    def year(self, number: int, around: Around) -> str | None:
        is_count = re.fullmatch(r"[A-ZÄÖÜ]\w+(?:e|en|ern?|eln|s)|Mann|Mark|Stück", around.following)
        is_cued = around.previous in self.before_years or around.previous.title() in self.months
        if not 1100 <= number < 2000 or (is_count and (not is_cued or number % 100 == 0)):
            return None
        rest = self.cardinal(number % 100) if number % 100 else ""
        return f"{self.cardinal(number // 100)}hundert{rest}"

    def rank(self, number: int, around: Around) -> str:
        around = Around(_EARLIER_ORDINALS.sub("", around.before), around.after)
        noun = re.search(r"\b[A-ZÄÖÜ]\w+", around.after)
        gender = (noun and self.gender_of(noun[0])) or "masculine"
        return self.ordinal(number, "feminine") + _ending(around, gender)

    def is_dotted_ordinal(self, around: Around) -> bool:
        noun = around.following
        return bool(
            noun.islower()
            or noun.lower() in self.ranked
            or noun.title() in self.months
            or re.match(r",|\)| ?[-–/] ?[0-9]", around.after)
            or _EARLIER_ORDINALS.search(around.before)
            or around.previous in self.articles
            or re.fullmatch(f"{_EIN}(?:e[mnrs]?)?|(?:dies|jed|jen)e[mnrs]?", around.previous)
        )

    def suffixed(self, number: int, suffix: str, around: Around) -> str:
        return self.ordinal(number, "feminine") + suffix.partition("te")[2]

    def day(self, number: int, around: Around) -> str:
        return self.rank(number, Around(around.before, " Tag"))

    def regnal(self, number: int, gender: Gender, around: Around) -> str:
        names = re.search(r"(?:\b[A-ZÄÖÜ][\w-]+ )*$", around.before)
        assert names is not None
        words = [Around(around.before[: names.start()]).previous, *names[0].lower().split()]
        ordinal, is_female = self.ordinal(number, "feminine").capitalize(), gender == "feminine"
        rulers = self.male_rulers | self.female_rulers
        if words[-1] not in rulers and words[-1].removesuffix("s") in rulers:
            return f"{'der' if is_female else 'des'} {ordinal}n"
        if _DATIVE.intersection(words):
            return f"{'der' if is_female else 'dem'} {ordinal}n"
        if _ACCUSATIVE.intersection(words) and not is_female:
            return f"den {ordinal}n"
        return f"{'die' if is_female else 'der'} {ordinal}"

    def labelled(self, label: str, number: int) -> str:
        return self.cardinal(number)

    def half(self, gender: Gender) -> str:
        return "eine halbe" if gender == "feminine" else "ein halber"

    def mixed(self, whole: str, numerator: int, denominator: int, gender: Gender) -> str:
        return f"{re.sub('eine?s?$', 'ein', whole)} {self.fraction(numerator, denominator)}"

    def with_of(self, noun: str) -> str:
        return noun

    def powered(self, unit: Noun, is_cubic: bool) -> Noun:
        prefix = self.cubic if is_cubic else self.square
        return Noun(prefix + unit.one.lower(), prefix + unit.many.lower(), unit.gender)


def _ending(around: Around, gender: Gender) -> str:
    """Return what follows the `e` of an adjective, by the article or preposition before it."""
    previous = around.previous
    if previous == "der":
        earlier = Around(around.before[: -len("der ")]).previous
        return "n" if gender == "feminine" or earlier in _DATIVE | _GENITIVE else ""
    if re.fullmatch(f"die|das|[ia]ns|fürs|aufs|{_EIN}e|(?:dies|jed|jen)e", previous):
        return ""
    if re.fullmatch("(?:dies|jed|jen)e[rs]", previous):
        return "" if gender == ("masculine" if previous[-1] == "r" else "neuter") else "n"
    if re.fullmatch(f"de[nms]|[ai]m|vom|zu[mr]|beim|(?:{_EIN}|dies|jed|jen)e[mnrs]", previous):
        return "n"
    if previous in _DATIVE:
        return "r" if gender == "feminine" else "m"
    if previous in _ACCUSATIVE and gender == "masculine":
        return "n"
    return {"masculine": "r", "feminine": "", "neuter": "s"}[gender]
