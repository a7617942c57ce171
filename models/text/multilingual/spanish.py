import re

from num2words import num2words

from models.text.multilingual.language import (
    Around,
    Gender,
    Language,
    Noun,
    compound_ordinal,
    phrases,
)
from models.text.rules import table, word_set

_ORDINALS = table(
    "1 primero, 2 segundo, 3 tercero, 4 cuarto, 5 quinto, 6 sexto, 7 séptimo, 8 octavo, 9 noveno, "
    "10 décimo, 20 vigésimo, 30 trigésimo, 40 cuadragésimo, 50 quincuagésimo, 60 sexagésimo, "
    "70 septuagésimo, 80 octogésimo, 90 nonagésimo, 100 centésimo, 200 ducentésimo, "
    "300 tricentésimo, 400 cuadringentésimo, 500 quingentésimo, 600 sexcentésimo, "
    "700 septingentésimo, 800 octingentésimo, 900 noningentésimo"
)
_JOINED = {
    "décimo primero": "undécimo",
    "décimo segundo": "duodécimo",
    "décimo o": "decimo",
    "décimo ": "decimo",
    "vigésimo o": "vigesimo",
    "vigésimo ": "vigesimo",
}
_UNACCENTED = str.maketrans("áéíóú", "aeiou", " ")


class Spanish(Language):
    units = table(
        "km kilómetro, m metro, cm centímetro, mm milímetro, µm micrómetro, nm nanómetro, "
        "kg kilogramo, g gramo, mg miligramo, t tonelada*, l litro, L litro, hl hectolitro, "
        "dl decilitro, cl centilitro, ml mililitro, ha hectárea*, h hora*, min minuto, s segundo, "
        "seg segundo, ms milisegundo, W vatio, kW kilovatio, MW megavatio, kWh kilovatio hora, "
        "V voltio, mV milivoltio, A amperio, Hz hercio, kHz kilohercio, MHz megahercio, "
        "GHz gigahercio, KB kilobyte, MB megabyte, GB gigabyte, TB terabyte, kcal kilocaloría*, "
        "dB decibelio, ft pie, lb libra*, oz onza*, mph milla por hora*, kph kilómetro por hora, "
        "% por ciento/por ciento, ‰ por mil/por mil, ° grado, °C grado Celsius, "
        "°F grado Fahrenheit, °K grado Kelvin, kms kilómetro, mts metro, cms centímetro, "
        "kgs kilogramo, gr gramo, grs gramo, lt litro, lts litro, hs hora*, hrs hora*, "
        "mins minuto, cc centímetro cúbico/centímetros cúbicos"
    )
    currencies = table(
        "EUR euro, USD dólar, CAD dólar canadiense/dólares canadienses, GBP libra*, JPY yen, "
        "CHF franco suizo/francos suizos, FRF franco, ESP peseta*, RUB rublo, INR rupia*, "
        "BRL real, KRW won, CNY yuan, MXN peso mexicano/pesos mexicanos, peso peso, DEM marco, "
        "ARS peso argentino/pesos argentinos, COP peso colombiano/pesos colombianos, "
        "CLP peso chileno/pesos chilenos, UYU peso uruguayo/pesos uruguayos, PEN sol, "
        "CUP peso cubano/pesos cubanos, DOP peso dominicano/pesos dominicanos, BOB boliviano, "
        "VES bolívar, PYG guaraní, GTQ quetzal, HNL lempira, NIO córdoba, PAB balboa, "
        "CRC colón/colones, HKD dólar de Hong Kong, AUD dólar australiano/dólares australianos"
    )
    cents = table("other centavo, EUR céntimo, ESP céntimo, PEN céntimo, GBP penique")
    signs = table(
        "ptas. ESP, ptas ESP, pts. ESP, ₧ ESP, fr FRF, ₡ CRC, ₲ PYG, S/ PEN, Bs. VES, Q GTQ"
    )
    symbols = table(
        "& y, + más, = igual a, × por, % por ciento, § párrafo, §§ párrafos, © copyright, "
        "@ arroba, ± más menos"
    )
    titles = table(
        "Sr. señor, Sra. señora, Srta. señorita, Sres. señores, Sras. señoras, Dr. doctor, "
        "Dra. doctora, D. don, Dña. doña, Dª doña, D.ª doña, Prof. profesor, Profa. profesora, "
        "Lic. licenciado, Ing. ingeniero, Gral. general, Sto. santo, Sta. santa, Fr. fray, "
        "Mons. monseñor, Excmo. excelentísimo, Excma. excelentísima, Mr. míster, "
        "Srtas. señoritas, Dres. doctores, Ilmo. ilustrísimo, Ilma. ilustrísima, Lcdo. licenciado, "
        "Lcda. licenciada, Arq. arquitecto, Tte. teniente, Cnel. coronel, Sgto. sargento, "
        "Cmte. comandante, Pdte. presidente, Rvdo. reverendo, Pbro. presbítero, Hno. hermano, "
        "Hna. hermana, Hnos. hermanos, Mª María, M.ª María, Fco. Francisco"
    )
    before_numbers = table(
        "n.º número, nº número, n° número, núm. número, № número, p. página, pp. páginas, "
        "pág. página, págs. páginas, cap. capítulo, vol. volumen, t. tomo, art. artículo, "
        "fig. figura, tel. teléfono, s. siglo, ss. siglos, nro. número, núms. números, "
        "caps. capítulos, vols. volúmenes, arts. artículos, figs. figuras, tfno. teléfono, "
        "tlf. teléfono, apdo. apartado"
    )
    mid_sentence = phrases(
        "p._ej. por ejemplo, aprox. aproximadamente, av. avenida, avda. avenida, c/ calle, "
        "esq. esquina, cf. confróntese, vs. versus, P._D. posdata, dpto. departamento, "
        "depto. departamento, pza. plaza, ctra. carretera, Pº paseo, P.º paseo, vda. viuda, "
        "v._gr. verbigracia, i._e. es decir, ej. ejemplo, trad. traducción, atte. atentamente"
    )
    anywhere = phrases(
        "etc. etcétera, a._C. antes de Cristo, d._C. después de Cristo, a._de_C. antes de Cristo, "
        "d._de_C. después de Cristo, Ud. usted, Uds. ustedes, Vd. usted, Vds. ustedes, ud. usted, "
        "uds. ustedes, EE._UU. Estados Unidos, Cía. compañía, ed. edición, dcha. derecha, "
        "izq. izquierda, izda. izquierda, EEUU Estados Unidos, JJ._OO. Juegos Olímpicos, "
        "RR._HH. recursos humanos, FF._AA. Fuerzas Armadas, CC._AA. comunidades autónomas, "
        "S._M. Su Majestad, SS._MM. Sus Majestades, y_ss. y siguientes, op._cit. obra citada, "
        "ibid. ibídem, ibíd. ibídem, máx. máximo, mín. mínimo, mill. millón/millones, "
        "q._e._p._d. que en paz descanse"
    )
    months = (
        *("enero", "febrero", "marzo", "abril", "mayo", "junio", "julio", "agosto", "septiembre"),
        *("octubre", "noviembre", "diciembre"),
    )
    short_months = table(
        "ene enero, feb febrero, mar marzo, abr abril, may mayo, jun junio, jul julio, "
        "ago agosto, sep septiembre, sept septiembre, oct octubre, nov noviembre, dic diciembre"
    )
    ordinal_suffixes = table(
        "º masculine, o masculine, ª feminine, er short, os masculine s, as feminine s, "
        + ", ".join(f"{stem}o masculine, {stem}a feminine" for stem in ("r", "er", *"dtmvn"))
    )
    scales = word_set("millón millones billón billones trillón trillones")
    articles = word_set("el la los las del al un una su sus mi nuestro nuestra este esta")
    small_words = articles | word_set(
        "de a en y e o u por para con sin que se es son era fue pero como más menos entre hasta "
        "desde sobre contra no lo le yo él ella cuando luego después había está hacia cada"
    )
    labels = word_set(
        "capítulo libro parte acto escena tomo volumen sección canto carta artículo título anexo "
        "lámina figura año salmo episodio número página jornada siglo siglos"
    )
    centuries = word_set("siglo siglos")
    ranked = word_set("piso planta lugar puesto edición vez grado curso premio aniversario")
    before_years = word_set("en año años desde")
    male_rulers = word_set(
        "carlos felipe fernando alfonso enrique luis juan pedro pablo pío león benedicto clemente "
        "gregorio jorge eduardo guillermo federico nicolás alejandro jaime sancho napoleón ricardo "
        "francisco ramsés inocencio urbano josé moctezuma"
    )
    female_rulers = word_set("isabel juana maría catalina ana margarita cleopatra urraca")
    between = word_set("entre")
    at_time = word_set("las la")
    feminine_endings = "as?|[cs]ión|[cs]iones|[dt]ad(?:es)?|tud(?:es)?|umbres?"
    feminine = word_set(
        "mujer noche vez veces parte calle clase mano flor ley imagen nave muerte tarde madre foto "
        "llave luz luces voz voces red torre serie especie frase fuente carne sinfonía"
    )
    masculine = word_set("día mapa problema tema idioma sistema programa planeta poema clima papa")

    comma, point, minus, conjunction = "coma", "punto", "menos", "y"
    of, to, per, before_cents = "de", "a", "por", "con"
    afternoon = " de la (?:tarde|noche)"
    square, cubic, clock_word = "cuadrado", "cúbico", "h|hs|hrs|horas"
    thousand, telephone = "mil", "teléfono"
    date_format = "{day} de {month} de {year}"

    def cardinal(self, number: int, gender: Gender | None = None) -> str:
        words = re.sub(r"uno(?= (?:mil|\w+llones)\b)", "un", num2words(number, lang="es"))
        if gender == "feminine":  # But the millions that it counts are masculine.
            words = re.sub("uno$", "una", re.sub("ientos(?!.*llones)", "ientas", words))
        elif gender:
            words = re.sub("uno$", "un", words)
        return re.sub(r"veintiun\b", "veintiún", words)

    def ordinal(self, number: int, gender: Gender = "masculine") -> str:
        if not 0 < number <= 10**6:
            return self.cardinal(number)
        thousands = self.cardinal(number // 1000 * 1000).translate(_UNACCENTED)
        parts = [f"{thousands.removeprefix('un')}ésimo"] * (number >= 1000)
        words = " ".join(parts + compound_ordinal(number, _ORDINALS))
        for apart, joined in _JOINED.items():
            words = words.replace(apart, joined)
        return re.sub(r"o\b", "a", words) if gender == "feminine" else words

    def gender_of(self, word: str) -> Gender | None:
        return None if word.endswith(("ó", "aron", "eron")) else super().gender_of(word)  # Verbs.

    def rank(self, number: int, around: Around) -> str:
        return _shortened(super().rank(number, around))

    def suffixed(self, number: int, suffix: str, around: Around) -> str:
        words = super().suffixed(number, suffix, around)
        noun = around.following
        is_before_noun = noun.islower() and self.gender_of(noun) == "masculine"
        return _shortened(words) if suffix == "er" or is_before_noun else words

    def denominator(self, number: int) -> Noun:
        if number <= 10 or number % 100 == 0:
            one = {2: "medio", 3: "tercio"}.get(number) or self.ordinal(number)
        else:
            stem = self.cardinal(number).replace(" y ", "i").translate(_UNACCENTED)
            one = f"{re.sub('a$|(?<=un)o$', '', stem)}avo"
        return Noun(one, f"{one}s", "masculine")

    def fraction(self, numerator: int, denominator: int) -> str:
        if denominator > 100 and not re.fullmatch("[1-9]0+", str(denominator)):
            return f"{self.cardinal(numerator)} sobre {self.cardinal(denominator)}"
        return super().fraction(numerator, denominator)

    def plural(self, word: str) -> str:
        return f"{word}s" if word[-1] in "aeiou" else f"{word}es"

    def time(self, hour: int, minutes: int, half_of_day: str) -> str:
        rest = {0: "", 15: " y cuarto"}.get(minutes, f" y {self.cardinal(minutes)}")
        part = ""
        if half_of_day == "a":
            part = " de la noche" if hour == 12 else " de la mañana"
        elif half_of_day:
            is_late = 8 <= hour < 12 or hour >= 20
            part = " del mediodía" if hour == 12 else " de la noche" if is_late else " de la tarde"
        elif not minutes and not 0 < hour <= 12:
            part = " horas"
        return self.cardinal(hour, "feminine") + rest + part


class MexicanSpanish(Spanish):
    decimal_mark = "."
    signs = dict(Spanish.signs) | table("$ peso")


def _shortened(words: str) -> str:
    return re.sub("(?<=primer|tercer)o$", "", words)
